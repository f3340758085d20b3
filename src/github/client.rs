//! The client for one repository, with its calls about accounts, commits, check runs and issues.
//!
//! The GitHub Action makes one client, and uses it from reading the event to posting the result. It
//! holds up to two tokens: the workflow's own, and the optional input `push-token`. `pulls.rs` has
//! the calls about pull requests, and `git_data.rs` those that make commits.

use std::collections::HashSet;

use octocrab::{
    FromResponse,
    models::{CheckRunId, IssueState, issues::IssueStateReason},
    params::checks::CheckRunOutputAnnotation,
};
use secrecy::SecretString;
use serde::{Serialize, de::IgnoredAny};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::{
    error::ApiError,
    models::{
        Access, AccessLevel, BranchRule, CheckRun, CheckRunList, Collaborator, Comment,
        CommitComparison, GitHubUser, Issue, IssueEvent, IssueNumber, NamedBranch, Ownership,
        ViewerReply,
    },
    requests::{
        CheckState, CheckText, IssueText, NewCheckRun, NewIssue, NewLabel, NewReaction, Query,
        Reactable, Reaction, StateChange, TextBody,
    },
    transport::{ApiRequest, IsNew, Transport},
};
use crate::model::CommitId;

/// The account of a workflow's own token.
const WORKFLOW_LOGIN: &str = "github-actions[bot]";
/// The page size that every list asks for.
pub(super) const PER_PAGE: usize = 100;
/// A commit that stays a branch's tip gains check runs from every scheduled workflow, without end.
const MAX_CHECK_RUNS: usize = 500;
/// The most that one request may add (REST API, "Update a check run").
const ANNOTATIONS_PER_REQUEST: usize = 50;

/// The result of a call to GitHub's API.
pub(super) type Result<T> = std::result::Result<T, ApiError>;

/// The addresses of a GitHub installation, as the runner gives them. None ends in `/`.
#[derive(Clone, Debug, Default)]
pub struct Server {
    /// The address for people and for git, such as `https://github.com`.
    pub web_url: String,
    /// The base of the REST API. On GitHub Enterprise Server it ends in `/api/v3`.
    pub api_url: String,
    /// The GraphQL endpoint, which is only asked whose token this is.
    pub graphql_url: Option<String>,
}

/// The tokens that the step was given.
#[derive(Clone, Default)]
pub struct Tokens {
    /// The input `github-token`, which is used wherever `push` is not.
    pub workflow: Option<SecretString>,
    /// The input `push-token`, for git and for opening pull requests.
    ///
    /// An app's token expires after an hour (GitHub docs, "Authenticating as a GitHub App
    /// installation"), and a run may last longer. So the workflow's token is used whenever this one
    /// is rejected.
    pub push: Option<SecretString>,
}

/// GitHub's API for one repository. Calls are retried, and no retry creates anything twice.
pub struct GitHubClient {
    /// The repository, as `owner/name`.
    pub(super) repository: String,
    /// The REST API, with the workflow's token.
    pub(super) rest: Transport,
    rest_with_push_token: Option<Transport>,
    /// On GitHub Enterprise Server, GraphQL is not under the REST API's base URL.
    graphql: Option<Transport>,
    graphql_with_push_token: Option<Transport>,
    /// The account of the workflow's token, once GitHub has been asked.
    login: OnceCell<String>,
}

impl GitHubClient {
    /// Sets up a connection for each API and token. Nothing is sent yet.
    pub fn new(
        http: &reqwest::Client,
        server: &Server,
        repository: &str,
        tokens: &Tokens,
        cancel: &CancellationToken,
    ) -> anyhow::Result<Self> {
        // A transport takes a base URL, to which the request adds `/graphql` again.
        let graphql_url = server
            .graphql_url
            .as_deref()
            .and_then(|url| url.strip_suffix("/graphql"));
        let connect = |url, token| Transport::new(http, url, token, cancel);
        let mut client = Self {
            repository: repository.to_owned(),
            rest: connect(&server.api_url, tokens.workflow.as_ref())?,
            rest_with_push_token: None,
            graphql: None,
            graphql_with_push_token: None,
            login: OnceCell::new(),
        };
        if let Some(url) = graphql_url {
            client.graphql = Some(connect(url, tokens.workflow.as_ref())?);
        }
        if let Some(token) = &tokens.push {
            client.rest_with_push_token = Some(connect(&server.api_url, Some(token))?);
            if let Some(url) = graphql_url {
                client.graphql_with_push_token = Some(connect(url, Some(token))?);
            }
        }
        Ok(client)
    }

    /// The repository, as `owner/name`.
    pub fn repository(&self) -> &str {
        &self.repository
    }

    /// Makes the client refuse every request but a GET, for a dry run. This cannot be undone.
    pub fn make_read_only(&self) {
        self.rest.make_read_only();
        let others = [
            &self.rest_with_push_token,
            &self.graphql,
            &self.graphql_with_push_token,
        ];
        for transport in others.into_iter().flatten() {
            transport.make_read_only();
        }
    }

    pub fn is_read_only(&self) -> bool {
        self.rest.is_read_only()
    }

    /// How many of the hour's requests the workflow's token had left at the last reply.
    pub fn requests_left(&self) -> u64 {
        self.rest.requests_left()
    }

    /// The API's path for this repository, followed by `rest`, such as `issues/12`.
    pub(super) fn path(&self, rest: &str) -> String {
        format!("/repos/{}/{rest}", self.repository)
    }

    /// Sends `request` with `push-token`, or with the workflow's token if that is absent or
    /// rejected.
    ///
    /// This is for what should start the repository's own workflows, which the workflow's token
    /// does not do unaided (GitHub docs, "`GITHUB_TOKEN`"). `find_effect` looks for what a try made
    /// if its reply was lost.
    pub(super) async fn send_with_push_token<Reply: FromResponse>(
        &self,
        request: &ApiRequest<impl Serialize>,
        find_effect: impl AsyncFn() -> Result<Option<Reply>>,
    ) -> Result<Reply> {
        if let Some(preferred) = &self.rest_with_push_token {
            match preferred.send_at_most_once(request, &find_effect).await {
                Err(ApiError::TokenRejected(_)) => {}
                result => return result,
            }
        }
        self.rest.send_at_most_once(request, &find_effect).await
    }

    // Accounts

    /// The account that this client posts as. GitHub is asked only once.
    pub async fn login(&self) -> Result<&str> {
        let find = async || {
            let login = login_of(&self.rest, self.graphql.as_ref()).await?;
            // A token that may not ask whose it is counts as the workflow's own.
            Ok::<_, ApiError>(login.unwrap_or(WORKFLOW_LOGIN.into()))
        };
        Ok(self.login.get_or_try_init(find).await?)
    }

    /// Whether `login` is the account that Foreman posts as, or that of `push-token`, which opens
    /// its pull requests.
    pub async fn is_own_account(&self, login: &str) -> Result<bool> {
        if login == self.login().await? {
            return Ok(true);
        }
        let Some(rest) = &self.rest_with_push_token else {
            return Ok(false);
        };
        let own = login_of(rest, self.graphql_with_push_token.as_ref()).await?;
        Ok(own.as_deref() == Some(login))
    }

    /// Whether the only token is the one that GitHub gives the workflow, which cannot be allowed to
    /// bypass a ruleset.
    pub async fn has_only_the_workflows_token(&self) -> Result<bool> {
        Ok(self.rest_with_push_token.is_none() && self.login().await? == WORKFLOW_LOGIN)
    }

    /// Whether `login` may push to the repository.
    ///
    /// A comment's `author_association` names a relationship and not a permission, so GitHub is
    /// asked (REST API, "Get repository permissions for a user").
    pub async fn has_write_access(&self, login: &str) -> Result<bool> {
        let path = self.path(&format!("collaborators/{}/permission", encode(login)));
        match self.rest.send(&ApiRequest::get(path)).await {
            Ok(Access { permission }) => Ok(matches!(
                permission,
                AccessLevel::Admin | AccessLevel::Write
            )),
            Err(ApiError::NotFound(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// The logins of those who may push, as far as the token can see them (REST API, "List
    /// repository collaborators"). Like the call above, it takes only the permission for metadata,
    /// which every workflow's token has.
    pub async fn list_writers(&self) -> Result<HashSet<String>> {
        let path = self.path(&format!(
            "collaborators?permission=push&per_page={PER_PAGE}"
        ));
        let collaborators: Vec<Collaborator> = self.rest.list(path).await?;
        let writers = collaborators.into_iter().filter(|it| it.permissions.push);
        Ok(writers.map(|it| it.login).collect())
    }

    /// Whether an organisation owns the repository, and not a person.
    pub async fn is_an_organizations(&self) -> Result<bool> {
        let request = ApiRequest::get(format!("/repos/{}", self.repository));
        let Ownership { owner } = self.rest.send(&request).await?;
        Ok(owner.is_an_organization())
    }

    // Commits

    /// The merge base of `head` and `base`, which is a branch or a commit.
    ///
    /// GitHub is asked, because a shallow checkout lacks the history.
    pub async fn merge_base(&self, base: &str, head: &CommitId) -> Result<CommitId> {
        // The reply also lists the commits between the two, which are not needed.
        let path = self.path(&format!("compare/{}...{head}?per_page=1", encode(base)));
        let comparison: CommitComparison = self.rest.send(&ApiRequest::get(path)).await?;
        Ok(comparison.merge_base_commit.sha)
    }

    /// The name that `branch` has now. GitHub redirects from the old name of one that was renamed
    /// (REST API, "Get a branch").
    pub async fn current_name_of_branch(&self, branch: &str) -> Result<String> {
        let path = self.path(&format!("branches/{}", encode(branch)));
        let branch: NamedBranch = self.rest.send(&ApiRequest::get(path)).await?;
        Ok(branch.name)
    }

    /// The active rules of all rulesets for a branch of this name, which need not exist (REST API,
    /// "Get rules for a branch").
    pub async fn list_branch_rules(&self, branch: &str) -> Result<Vec<BranchRule>> {
        let path = format!("rules/branches/{}?per_page={PER_PAGE}", encode_ref(branch));
        self.rest.list(self.path(&path)).await
    }

    // Check runs

    /// The check runs called `name` on `commit`. With no name, the first 500 of any name.
    pub async fn list_check_runs(
        &self,
        commit: &CommitId,
        name: Option<&str>,
    ) -> Result<Vec<CheckRun>> {
        let (named, limit) = match name {
            Some(name) => (format!("check_name={}&", encode(name)), usize::MAX),
            None => (String::new(), MAX_CHECK_RUNS),
        };
        // By default only the latest would be listed (REST API, "List check runs for a Git
        // reference").
        let query = format!("{named}filter=all&per_page={PER_PAGE}");
        let path = self.path(&format!("commits/{commit}/check-runs?{query}"));
        let first: CheckRunList = self.rest.send(&ApiRequest::get(path.clone())).await?;
        let mut runs = first.check_runs;
        for page in 2..=first.total_count.min(limit).div_ceil(PER_PAGE) {
            let request = ApiRequest::get(format!("{path}&page={page}"));
            let next: CheckRunList = self.rest.send(&request).await?;
            runs.extend(next.check_runs);
        }
        Ok(runs)
    }

    /// The check run called `name` on `commit` to which its creator gave `external_id`.
    pub async fn find_check_run(
        &self,
        commit: &CommitId,
        name: &str,
        external_id: &str,
    ) -> Result<Option<CheckRun>> {
        let runs = self.list_check_runs(commit, Some(name)).await?;
        Ok(runs.into_iter().find(|run| run.external_id == external_id))
    }

    /// Creates a check run. If the reply is lost, it is found by its external id.
    pub async fn create_check_run(&self, new: &NewCheckRun<'_>) -> Result<CheckRun> {
        let request = ApiRequest::post(self.path("check-runs"), new);
        let find = async || {
            self.find_check_run(new.head_sha, new.name, new.external_id)
                .await
        };
        self.rest.send_at_most_once(&request, find).await
    }

    /// Replaces a check run's status and text.
    pub async fn update_check_run(&self, id: CheckRunId, state: &CheckState) -> Result<CheckRun> {
        let request = ApiRequest::patch(self.path(&format!("check-runs/{id}")), state);
        self.rest.send(&request).await
    }

    /// Changes the text of a running check. It is tried only once, since a later call says more.
    pub async fn show_progress(&self, id: CheckRunId, text: &CheckText) -> Result<()> {
        let state = CheckState::with_output_only(text.to_output());
        let request = ApiRequest::patch(self.path(&format!("check-runs/{id}")), state);
        self.rest.send_without_retry::<IgnoredAny>(&request).await?;
        Ok(())
    }

    /// Adds `annotations` in batches, to a check run that has none yet.
    ///
    /// `text` is the check run's current text, which GitHub requires again with each batch (REST
    /// API, "Update a check run").
    pub async fn add_annotations(
        &self,
        id: CheckRunId,
        text: &CheckText,
        annotations: Vec<CheckRunOutputAnnotation>,
    ) -> Result<()> {
        let path = self.path(&format!("check-runs/{id}"));
        let mut unsent = annotations.into_iter().peekable();
        // How many annotations the check run has once the current batch has arrived.
        let mut expected = 0;
        while unsent.peek().is_some() {
            let mut output = text.to_output();
            output.annotations = unsent.by_ref().take(ANNOTATIONS_PER_REQUEST).collect();
            expected += output.annotations.len();
            let request = ApiRequest::patch(path.clone(), CheckState::with_output_only(output));
            // Each update adds its annotations, so a blind retry would show them twice.
            let find = async || {
                let run: CheckRun = self.rest.send(&ApiRequest::get(path.clone())).await?;
                Ok((run.annotation_count() >= expected).then_some(run))
            };
            self.rest.send_at_most_once(&request, find).await?;
        }
        Ok(())
    }

    // Issues

    pub async fn get_issue(&self, number: IssueNumber) -> Result<Issue> {
        let path = self.path(&format!("issues/{number}"));
        let issue: Issue = self.rest.send(&ApiRequest::get(path)).await?;
        // GitHub redirects to an issue that was transferred (REST API, "Get an issue").
        if issue.number != number || issue.is_outside(&self.repository) {
            let message = format!("the issue was transferred to {}", issue.html_url);
            return Err(ApiError::IssueGone(message));
        }
        Ok(issue)
    }

    /// What has happened to an issue or a pull request, oldest first.
    pub async fn list_events(&self, issue: IssueNumber) -> Result<Vec<IssueEvent>> {
        let path = self.path(&format!("issues/{issue}/events?per_page={PER_PAGE}"));
        self.rest.list(path).await
    }

    /// The open issues that `creator` opened, without pull requests.
    ///
    /// This lists and does not search, because search can lag by minutes (tomcounsell/ai#2300).
    pub async fn list_open_issues(&self, creator: &str) -> Result<Vec<Issue>> {
        let query = format!("state=open&creator={}&per_page={PER_PAGE}", encode(creator));
        let mut issues: Vec<Issue> = self
            .rest
            .list(self.path(&format!("issues?{query}")))
            .await?;
        issues.retain(|issue| !issue.is_pull_request());
        Ok(issues)
    }

    /// Opens an issue. `find` looks for it when it is unclear whether a try created it.
    pub async fn create_issue(
        &self,
        new: &NewIssue<'_>,
        find: impl AsyncFn() -> Result<Option<Issue>>,
    ) -> Result<Issue> {
        let request = ApiRequest::post(self.path("issues"), new);
        self.rest.send_at_most_once(&request, find).await
    }

    /// Replaces an issue's description, and its title if one is given.
    pub async fn edit_issue(
        &self,
        number: IssueNumber,
        title: Option<&str>,
        body: &str,
    ) -> Result<()> {
        let request = ApiRequest::patch(
            self.path(&format!("issues/{number}")),
            IssueText { title, body },
        );
        self.rest.send::<IgnoredAny>(&request).await?;
        Ok(())
    }

    pub async fn close_issue(&self, number: IssueNumber, reason: IssueStateReason) -> Result<()> {
        let change = StateChange {
            state: IssueState::Closed,
            state_reason: reason,
        };
        let request = ApiRequest::patch(self.path(&format!("issues/{number}")), change);
        self.rest.send::<IgnoredAny>(&request).await?;
        Ok(())
    }

    /// The comments on an issue or a pull request, oldest first. Those on lines of code are not
    /// among them.
    pub async fn list_comments(&self, issue: IssueNumber) -> Result<Vec<Comment>> {
        let path = self.path(&format!("issues/{issue}/comments?per_page={PER_PAGE}"));
        self.rest.list(path).await
    }

    /// Posts a comment on an issue or a pull request.
    ///
    /// `tag` becomes its first line. It must be unique, so that the comment can be found if the
    /// reply is lost.
    pub async fn create_comment(
        &self,
        issue: IssueNumber,
        tag: &str,
        text: &str,
    ) -> Result<Comment> {
        let body = &format!("{tag}\n{text}");
        let request = ApiRequest::post(
            self.path(&format!("issues/{issue}/comments")),
            TextBody { body },
        );
        let find = async || {
            let comments = self.list_comments(issue).await?;
            Ok(comments.into_iter().find(|it| it.body.contains(tag)))
        };
        self.rest.send_at_most_once(&request, find).await
    }

    /// Adds a reaction to a comment, and returns whether this account had not added it before.
    ///
    /// GitHub answers 201 for a new reaction and 200 for a repeated one (REST API, "Create reaction
    /// for an issue comment").
    pub async fn react(&self, comment: Reactable, content: Reaction) -> Result<bool> {
        let path = match comment {
            Reactable::Comment(id) => format!("issues/comments/{id}/reactions"),
            Reactable::ReviewComment(id) => format!("pulls/comments/{id}/reactions"),
        };
        let request = ApiRequest::post(self.path(&path), NewReaction { content });
        // After a lost reply the request is sent again. A reaction that exists by then may be this
        // call's own, so it counts as new.
        let again = async || {
            let _: IsNew = self.rest.send(&request).await?;
            Ok(Some(IsNew(true)))
        };
        let IsNew(is_new) = self.rest.send_at_most_once(&request, again).await?;
        Ok(is_new)
    }

    /// Creates a label, unless the repository has it already. `color` is six hex digits, with no
    /// `#`.
    pub async fn create_label(&self, name: &str, color: &str) -> Result<()> {
        let request = ApiRequest::post(self.path("labels"), NewLabel { name, color });
        match self.rest.send(&request).await {
            // A name that is taken is refused as invalid.
            Ok(IgnoredAny) | Err(ApiError::Invalid(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

/// The account whose token these transports hold. `None` if the token may not ask.
async fn login_of(rest: &Transport, graphql: Option<&Transport>) -> Result<Option<String>> {
    let user = rest
        .send::<GitHubUser>(&ApiRequest::get("/user".into()))
        .await;
    if let Some(user) = none_if_denied(user)? {
        return Ok(Some(user.login));
    }
    // An app's token has no user, and only GraphQL tells which app it is.
    let Some(graphql) = graphql else {
        return Ok(None);
    };
    let query = "{viewer{login}}";
    let request = ApiRequest::post("/graphql".into(), Query { query });
    let reply = none_if_denied(graphql.send::<ViewerReply>(&request).await)?;
    let app = reply.and_then(|reply| reply.data?.viewer);
    // An app's posts carry its name with `[bot]`, whether or not this reply has the suffix.
    Ok(app.map(|app| format!("{}[bot]", app.login.trim_end_matches("[bot]"))))
}

/// Turns a refusal into `None`. An outage stays an error, since it says nothing of the token.
fn none_if_denied<T>(reply: Result<T>) -> Result<Option<T>> {
    match reply {
        Ok(reply) => Ok(Some(reply)),
        // GraphQL queries are POST requests, which a read-only client does not send.
        Err(
            ApiError::TokenRejected(_)
            | ApiError::Forbidden(_)
            | ApiError::NotFound(_)
            | ApiError::ReadOnly,
        ) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Encodes a branch's name for the path of a URL, where it keeps its slashes.
pub fn encode_ref(name: &str) -> String {
    encode(name).replace("%2F", "/")
}

/// Encodes `value` for a query, or for one segment of a path.
pub(super) fn encode(value: &str) -> String {
    url::form_urlencoded::byte_serialize(value.as_bytes()).collect()
}
