//! A stateful GitHub on loopback: the REST API with its size limits, git, and the artifact service.

use std::{
    collections::BTreeSet,
    io::Write,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{
    git_server, github_git, github_pulls, github_workflows,
    http::{Reply, Request, Server, serve},
    sh,
};

pub const TOKEN: &str = "workflow-token-0123456789";
pub const PUSH_TOKEN: &str = "push-token-9876543210";
pub const BOT: &str = "github-actions[bot]";

/// A way for one request to fail. "After" means that it took effect all the same.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    ErrorBefore,
    RateLimit,
    ErrorAfter,
    DroppedAfter,
}

/// What the fake holds, and how a test wants it to misbehave.
#[derive(Default)]
pub struct State {
    pub checks: Vec<Value>,
    /// Pull requests too, as on GitHub.
    pub issues: Vec<Value>,
    pub comments: Vec<Value>,
    pub artifacts: Vec<Vec<u8>>,
    pub requests: Vec<Request>,
    /// For the request with this index.
    pub fault: Option<(usize, Fault)>,
    /// For every request that has not been made before, so that each succeeds only when retried.
    pub fault_at_first_try: Option<Fault>,
    /// For every request whose path holds the text.
    pub outage: Option<(&'static str, Fault)>,
    /// A request whose path and query hold this text is never answered.
    pub never_answer: Option<&'static str>,
    /// A write to a path that holds the first text gets this status and message.
    pub refusals: Vec<(&'static str, u16, &'static str)>,
    /// A push waits until this file exists.
    pub hold_push: Option<PathBuf>,
    /// The account of the token, if it is not the workflow's own.
    pub app: Option<&'static str>,
    /// A person's pull request.
    pub pull_7: Value,
    /// The list of collaborators. With none, the server lacks that route.
    pub listed_writers: Vec<&'static str>,
    pub reviews: Vec<Value>,
    pub review_comments: Vec<Value>,
    /// Each as `ID CONTENT`.
    pub reactions: Vec<String>,
    /// The same by kind of comment, because a comment on an issue and one on a line may share an id.
    reacted: BTreeSet<String>,
    /// Each with the start of the names of its branches.
    pub rules: Vec<(&'static str, Value)>,
    /// The old and the new name of each branch that was renamed.
    pub renamed: Vec<(&'static str, &'static str)>,
    /// The runs of other workflows, oldest first. Each has its `jobs`, and each of those its `log`.
    pub workflow_runs: Vec<Value>,
    /// Whether the token lacks the permission `actions: read`.
    pub hides_workflows: bool,
    labels: Vec<Value>,
}

/// A running fake, which stops when it is dropped.
pub struct FakeGitHub {
    pub url: String,
    pub remote: PathBuf,
    state: Arc<Mutex<State>>,
    _server: Server,
}

impl FakeGitHub {
    /// Serves a copy of `repo` as `octo/demo`, from `dir`.
    pub fn new(dir: &Path, repo: &Path) -> Self {
        let remote = dir.join("octo/demo.git");
        sh(repo, &format!("git clone -q --bare . {}", remote.display()));
        std::fs::write(remote.join("hooks/pre-receive"), git_server::PRE_RECEIVE).unwrap();
        sh(
            &remote,
            "chmod +x hooks/pre-receive; git config uploadpack.allowAnySHA1InWant true; git config uploadpack.allowFilter true",
        );
        let state = Arc::new(Mutex::new(State::default()));
        let (shared, dir) = (state.clone(), dir.to_owned());
        let server = serve(move |request| answer(&shared, &dir, &request));
        Self {
            url: server.url.clone(),
            remote,
            state,
            _server: server,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    pub fn git(&self, args: &str) -> String {
        sh(&self.remote, &format!("git {args}"))
    }

    pub fn branches(&self) -> Vec<String> {
        self.git("for-each-ref --format='%(refname:short)' refs/heads/foreman")
            .lines()
            .map(String::from)
            .collect()
    }

    pub fn issues(&self) -> Vec<Value> {
        self.state()
            .issues
            .iter()
            .filter(|issue| issue["pull_request"].is_null())
            .cloned()
            .collect()
    }

    pub fn pulls(&self) -> Vec<Value> {
        self.state()
            .issues
            .iter()
            .filter(|issue| !issue["pull_request"].is_null())
            .cloned()
            .collect()
    }

    pub fn conclusions(&self) -> Vec<String> {
        self.state()
            .checks
            .iter()
            .map(|check| check["conclusion"].as_str().unwrap_or("open").into())
            .collect()
    }

    /// How many requests had a path that ends so.
    pub fn count_requests(&self, path_end: &str) -> usize {
        let requests = &self.state().requests;
        requests
            .iter()
            .filter(|request| request.path.ends_with(path_end))
            .count()
    }

    /// The requests that could have changed something, apart from the artifact's upload. git
    /// fetches with a POST.
    pub fn writes(&self) -> Vec<String> {
        self.state()
            .requests
            .iter()
            .filter(|request| request.method != "GET" && !request.path.ends_with("git-upload-pack"))
            .filter(|request| !request.path.starts_with("/twirp") && request.path != "/blob")
            .map(|request| format!("{} {}", request.method, request.path))
            .collect()
    }

    /// Everything that was sent to the REST API.
    pub fn bodies(&self) -> String {
        self.state()
            .requests
            .iter()
            .filter(|request| request.path.starts_with("/api"))
            .map(|request| String::from_utf8_lossy(&request.body).into_owned())
            .collect()
    }
}

impl Drop for FakeGitHub {
    fn drop(&mut self) {
        self.state().never_answer = None;
        // For `tests/real/openapi.py`.
        let Some(log) = std::env::var_os("FOREMAN_TEST_REQUEST_LOG") else {
            return;
        };
        let line = |request: &Request| {
            Some(format!(
                "{}\n",
                json!({"method": request.method, "path": request.path.strip_prefix("/api/v3")?, "query": request.query, "body": request.json()})
            ))
        };
        let lines: String = self.state().requests.iter().filter_map(line).collect();
        std::fs::File::options()
            .append(true)
            .create(true)
            .open(log)
            .unwrap()
            .write_all(lines.as_bytes())
            .unwrap();
    }
}

fn answer(state: &Mutex<State>, dir: &Path, request: &Request) -> Reply {
    let fault = {
        let mut state = state.lock().unwrap();
        let is_first_try = !state
            .requests
            .iter()
            .any(|earlier| earlier.is_same_as(request));
        state.requests.push(request.clone());
        match (state.fault, state.outage) {
            (Some((index, fault)), _) if index + 1 == state.requests.len() => Some(fault),
            (_, Some((part, fault))) if request.path.contains(part) => Some(fault),
            _ if is_first_try => state.fault_at_first_try,
            _ => None,
        }
    };
    let target = format!("{}?{}", request.path, request.query);
    while state
        .lock()
        .unwrap()
        .never_answer
        .is_some_and(|part| target.contains(part))
    {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    let reply = match fault {
        Some(Fault::ErrorBefore) => return Reply::text(502, "Bad gateway"),
        Some(Fault::RateLimit) => {
            return error(429, "You have exceeded a secondary rate limit").with("retry-after", "0");
        }
        _ => route(state, dir, request),
    };
    match fault {
        Some(Fault::ErrorAfter) => Reply::text(502, "Bad gateway"),
        Some(_) => Reply::default(),
        None => reply,
    }
}

pub(super) fn error(status: u16, message: &str) -> Reply {
    Reply::json(status, json!({"message": message}))
}

fn route(state: &Mutex<State>, dir: &Path, request: &Request) -> Reply {
    let site = format!("http://{}", request.header("host"));
    if request.json()["version"] == 7 && request.json()["mime_type"] != "application/zip" {
        return error(
            400,
            "a valid mime_type is required for this artifact version",
        );
    } else if request.path.starts_with("/twirp") {
        return Reply::json(
            200,
            json!({"ok": true, "signed_upload_url": format!("{site}/blob?sig=secret"), "artifact_id": "1"}),
        );
    } else if let Some(job) = request.path.strip_prefix("/logs/") {
        return github_workflows::log(&state.lock().unwrap(), job);
    } else if request.path == "/blob" {
        state
            .lock()
            .unwrap()
            .artifacts
            .extend(request.parameter("blockid").map(|_| request.body.clone()));
        return Reply::text(201, "");
    }
    let user = if has_only_token(request, TOKEN) {
        "workflow"
    } else if has_only_token(request, PUSH_TOKEN) {
        "person"
    } else {
        return error(401, "Bad credentials");
    };
    let target = format!("{}?{}", request.path, request.query);
    let is_write = request.method != "GET" || target.contains("receive-pack");
    if let Some((_, status, message)) = state
        .lock()
        .unwrap()
        .refusals
        .iter()
        .find(|(part, ..)| is_write && target.contains(part))
    {
        return error(*status, message);
    }
    if request.path == "/api/graphql" {
        return Reply::json(
            200,
            json!({"data": {"viewer": {"login": state.lock().unwrap().app.unwrap_or(BOT)}}}),
        );
    }
    let Some(path) = request.path.strip_prefix("/api/v3") else {
        let hold = state
            .lock()
            .unwrap()
            .hold_push
            .clone()
            .filter(|_| request.path.ends_with("git-receive-pack"));
        hold.inspect(|file| super::wait_until("the push is let go", || file.exists()));
        return git_server::answer(dir, user, request);
    };
    if let Some(field) = too_large(&request.json()) {
        return error(422, &format!("Validation Failed: {field} is too long"));
    }
    let parts: Vec<_> = path
        .trim_start_matches("/repos/octo/demo")
        .split('/')
        .skip(1)
        .collect();
    state.lock().unwrap().rest(
        request,
        &parts,
        &format!("{site}/octo/demo"),
        &dir.join("octo/demo.git"),
    )
}

/// As the API takes it, or as git sends it. GitHub refuses a request with two.
fn has_only_token(request: &Request, token: &str) -> bool {
    let given: Vec<_> = request
        .headers
        .get_all("authorization")
        .iter()
        .filter_map(|value| value.to_str().ok()?.split(' ').nth(1))
        .collect();
    given == [token] || given == [STANDARD.encode(format!("x-access-token:{token}"))]
}

fn too_large(body: &Value) -> Option<&'static str> {
    let size = |field: &str| {
        body.pointer(field).map_or(0, |value| {
            value
                .as_str()
                .map_or_else(|| value.as_array().map_or(0, Vec::len), str::len)
        })
    };
    let limits = [
        ("/output/summary", 65_535),
        ("/output/text", 65_535),
        ("/output/annotations", 50),
        ("/body", 65_536),
        ("/title", 256),
    ];
    limits
        .into_iter()
        .find(|(field, limit)| size(field) > *limit)
        .map(|(field, _)| field)
}

impl State {
    pub fn add_issue(&mut self, author: &str, mut issue: Value, site: &str) -> Value {
        let number = self.issues.len() + 1;
        merge(
            &mut issue,
            json!({"number": number, "state": "open", "user": {"login": author}, "html_url": format!("{site}/issues/{number}")}),
        );
        self.issues.push(issue.clone());
        issue
    }

    /// `parts` is the path below the repository.
    fn rest(&mut self, request: &Request, parts: &[&str], site: &str, remote: &Path) -> Reply {
        match (request.method.as_str(), parts) {
            ("GET", ["user"]) => error(403, "Resource not accessible by integration"),
            ("GET", []) => Reply::json(200, json!({"owner": {"type": "Organization"}})),
            ("GET", ["collaborators"]) if !self.listed_writers.is_empty() => {
                let entry = |login| json!({"login": login, "permissions": {"push": true}});
                let entries: Vec<_> = self.listed_writers.iter().map(entry).collect();
                page(request, entries.iter().collect())
            }
            ("GET", ["collaborators", "stranger", "permission"]) => error(404, "Not Found"),
            ("GET", ["collaborators", user, "permission"]) => Reply::json(
                200,
                json!({"permission": if user.starts_with("reader") { "read" } else { "write" }}),
            ),
            ("GET", ["compare", range]) => {
                let range = range.replace("...", " ").replace("%2F", "/");
                match sh(remote, &format!("git merge-base {range} || true")).as_str() {
                    "" => error(404, "Not Found"),
                    sha => Reply::json(200, json!({"merge_base_commit": {"sha": sha}})),
                }
            }
            ("GET", ["branches", name]) => match self.renamed.iter().find(|it| it.0 == *name) {
                Some((_, new)) => Reply::text(301, "").with(
                    "location",
                    &format!("/api/v3/repos/octo/demo/branches/{new}"),
                ),
                None if self.renamed.iter().any(|it| it.1 == *name) => {
                    Reply::json(200, json!({"name": name}))
                }
                None => error(404, "Branch not found"),
            },
            ("GET", ["rules", "branches", name @ ..]) => {
                let rules = self
                    .rules
                    .iter()
                    .filter(|(start, _)| name.join("/").starts_with(start));
                page(request, rules.map(|(_, rule)| rule).collect())
            }
            ("POST", [kind, "comments", id, "reactions"]) => {
                let reaction = format!("{id} {}", request.json()["content"].as_str().unwrap());
                let is_new = self.reacted.insert(format!("{kind} {reaction}"));
                self.reactions.extend(is_new.then_some(reaction));
                Reply::json(if is_new { 201 } else { 200 }, request.json())
            }
            (_, ["git", rest @ ..]) => github_git::answer(request, rest, remote),
            ("POST", ["labels"]) if self.labels.contains(&request.json()) => {
                error(422, "Validation Failed")
            }
            ("POST", ["labels"]) => {
                self.labels.push(request.json());
                Reply::json(201, request.json())
            }
            (_, ["check-runs" | "commits", ..]) => self.checks_api(request, parts, site, remote),
            ("GET", ["actions", rest @ ..]) => github_workflows::answer(self, request, rest),
            (_, ["issues", ..]) => self.issues_api(request, parts, site),
            (_, ["pulls", ..]) => github_pulls::answer(self, request, parts, site, remote),
            _ => error(404, "Not Found"),
        }
    }

    fn checks_api(
        &mut self,
        request: &Request,
        parts: &[&str],
        site: &str,
        remote: &Path,
    ) -> Reply {
        let mut body = request.json();
        match (request.method.as_str(), parts) {
            ("POST", ["check-runs"]) => {
                sh(remote, &format!("git cat-file -e {}", body["head_sha"]));
                let id = self.checks.len() + 1;
                merge(
                    &mut body,
                    json!({"id": id, "html_url": format!("{site}/runs/{id}"), "annotations": []}),
                );
                self.checks.push(body.clone());
                Reply::json(201, body)
            }
            (_, ["check-runs", id]) => {
                let check = &mut self.checks[index(id)];
                let added = body
                    .pointer_mut("/output/annotations")
                    .map(Value::take)
                    .unwrap_or_default();
                check["annotations"].as_array_mut().unwrap().extend(
                    added
                        .as_array()
                        .into_iter()
                        .flatten()
                        .map(stored_annotation),
                );
                merge(check, body);
                check["output"]["annotations_count"] =
                    check["annotations"].as_array().unwrap().len().into();
                Reply::json(200, check.clone())
            }
            ("GET", ["commits", sha, "check-runs"]) => {
                let runs: Vec<_> = self
                    .checks
                    .iter()
                    .filter(|check| {
                        check["head_sha"] == *sha && passes(request, "check_name", &check["name"])
                    })
                    .collect();
                let reply =
                    Reply::json(200, json!({"total_count": runs.len(), "check_runs": runs}));
                // A check that is under way gets the status in its `then`, once it has been seen so.
                for check in self.checks.iter_mut().filter(|it| it["then"].is_string()) {
                    check["status"] = check["then"].take();
                }
                reply
            }
            _ => error(404, "Not Found"),
        }
    }

    fn issues_api(&mut self, request: &Request, parts: &[&str], site: &str) -> Reply {
        let mut body = request.json();
        match (request.method.as_str(), parts) {
            ("GET", ["issues"]) => {
                let issues = self.issues.iter().filter(|issue| {
                    passes(request, "state", &issue["state"])
                        && passes(request, "creator", &issue["user"]["login"])
                });
                page(request, issues.collect())
            }
            ("POST", ["issues"]) if body["assignees"] == json!(["stranger"]) => {
                error(422, "Validation Failed: assignees")
            }
            ("POST", ["issues"]) => {
                Reply::json(201, self.add_issue(self.app.unwrap_or(BOT), body, site))
            }
            (_, ["issues", number] | ["issues", number, "labels"]) => {
                merge(&mut self.issues[index(number)], body);
                Reply::json(200, self.issues[index(number)].clone())
            }
            ("GET", ["issues", number, "events"]) => {
                let events = self.issues[index(number)]["events"].as_array();
                page(request, events.into_iter().flatten().collect())
            }
            ("GET", ["issues", number, "comments"]) => {
                let comments = self
                    .comments
                    .iter()
                    .filter(|comment| comment["issue"] == index(number) + 1);
                page(request, comments.collect())
            }
            ("POST", ["issues", number, "comments"]) => {
                let id = self.comments.len() + 1;
                merge(
                    &mut body,
                    json!({"id": id, "issue": index(number) + 1, "user": {"login": BOT}, "html_url": format!("{site}/issues/{number}#issuecomment-{id}")}),
                );
                self.comments.push(body.clone());
                Reply::json(201, body)
            }
            _ => error(404, "Not Found"),
        }
    }
}

/// Numbers and ids count from 1.
pub(super) fn index(number: &str) -> usize {
    number.parse::<usize>().unwrap() - 1
}

/// Whether `value` passes the request's `filter`, if it has that one.
pub(super) fn passes(request: &Request, filter: &str, value: &Value) -> bool {
    request
        .parameter(filter)
        .is_none_or(|wanted| value == wanted.trim_start_matches("octo:"))
}

/// The page of `items` that the request asks for, with a link to the next one.
pub(super) fn page(request: &Request, items: Vec<&Value>) -> Reply {
    let size = request
        .parameter("per_page")
        .map_or(30, |size| size.parse().unwrap());
    let index = request.parameter("page").map_or(0, |number| index(&number));
    let reply = Reply::json(
        200,
        json!(items.chunks(size).nth(index).unwrap_or_default()),
    );
    if items.len() <= (index + 1) * size {
        return reply;
    }
    let filters: Vec<_> = request
        .query
        .split('&')
        .filter(|pair| !pair.starts_with("page="))
        .collect();
    let url = format!(
        "http://{}{}?{}",
        request.header("host"),
        request.path,
        filters.join("&")
    );
    let last = items.len().div_ceil(size);
    reply.with(
        "link",
        &format!(
            r#"<{url}&page={}>; rel="next", <{url}&page={last}>; rel="last""#,
            index + 2
        ),
    )
}

/// The fields in GitHub's order, whatever their order in the request.
fn stored_annotation(sent: &Value) -> Value {
    [
        "path",
        "start_line",
        "end_line",
        "annotation_level",
        "title",
        "message",
    ]
    .into_iter()
    .map(|field| (field, sent[field].clone()))
    .collect()
}

pub(super) fn merge(object: &mut Value, fields: Value) {
    object
        .as_object_mut()
        .unwrap()
        .extend(fields.as_object().cloned().unwrap_or_default());
}
