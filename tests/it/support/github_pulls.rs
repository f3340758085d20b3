//! Pull requests and their reviews, for the fake GitHub.

use std::path::Path;

use serde_json::{Value, json};

use super::{
    github::{BOT, State, error, index, merge, page, passes},
    http::{Reply, Request},
    sh,
};

pub(super) fn answer(
    state: &mut State,
    request: &Request,
    parts: &[&str],
    site: &str,
    remote: &Path,
) -> Reply {
    let mut body = request.json();
    for pull in state.issues.iter_mut().chain([&mut state.pull_7]) {
        follow_its_branch(pull, remote);
    }
    let on = |number: &str| {
        let number = index(number) + 1;
        move |item: &&Value| item["pull"] == number
    };
    match (request.method.as_str(), parts) {
        ("GET", ["pulls", "7"]) if state.pull_7.is_object() => {
            Reply::json(200, state.pull_7.clone())
        }
        ("GET" | "PATCH", ["pulls", number]) => {
            merge(&mut state.issues[index(number)], body);
            Reply::json(200, state.issues[index(number)].clone())
        }
        ("GET", ["pulls"]) => {
            let pulls = state.issues.iter().filter(|pull| {
                pull["head"].is_object()
                    && passes(request, "state", &pull["state"])
                    && passes(request, "head", &pull["head"]["ref"])
            });
            page(request, pulls.collect())
        }
        ("POST", ["pulls"]) => create(state, request, site, remote),
        ("GET", ["pulls", number, "reviews"]) => {
            page(request, state.reviews.iter().filter(on(number)).collect())
        }
        ("GET", ["pulls", number, "comments"]) => page(
            request,
            state.review_comments.iter().filter(on(number)).collect(),
        ),
        ("POST", ["pulls", number, "comments", thread, "replies"]) => {
            let id = state.review_comments.len() + 1;
            let fields = json!({"id": id, "pull": index(number) + 1, "in_reply_to_id": index(thread) + 1, "user": {"login": BOT}});
            merge(&mut body, fields);
            state.review_comments.push(body.clone());
            Reply::json(201, body)
        }
        ("POST", ["pulls", _, "requested_reviewers"])
            if body["reviewers"] == json!(["stranger"]) =>
        {
            error(422, "Reviews may only be requested from collaborators.")
        }
        ("POST", ["pulls", number, "requested_reviewers"]) => {
            merge(&mut state.issues[index(number)], body);
            Reply::json(201, state.issues[index(number)].clone())
        }
        _ => error(404, "Not Found"),
    }
}

fn follow_its_branch(pull: &mut Value, remote: &Path) {
    if pull["state"] == "open" && pull["head"].is_object() {
        let tip = sh(
            remote,
            &format!("git rev-parse -q --verify {} || true", pull["head"]["ref"]),
        );
        if !tip.is_empty() {
            pull["head"]["sha"] = tip.into();
        }
    }
}

fn create(state: &mut State, request: &Request, site: &str, remote: &Path) -> Reply {
    let mut body = request.json();
    if state
        .issues
        .iter()
        .any(|pull| pull["head"]["ref"] == body["head"] && pull["state"] == "open")
    {
        let errors = json!([{"message": "A pull request already exists"}]);
        return Reply::json(
            422,
            json!({"message": "Validation Failed", "errors": errors}),
        );
    }
    for side in ["head", "base"] {
        let sha = sh(
            remote,
            &format!("git rev-parse --verify refs/heads/{}", body[side]),
        );
        body[side] = json!({"ref": body[side], "sha": sha, "repo": {"full_name": "octo/demo"}});
    }
    body["pull_request"] = json!({});
    Reply::json(201, state.add_issue(BOT, body, site))
}
