//! The git database API, for the fake GitHub. Its commits have GitHub as their committer.

use std::path::Path;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{
    github::{PUSH_TOKEN, error},
    http::{Reply, Request},
    sh,
};

const PEOPLE: &str = "GIT_AUTHOR_NAME='github-actions[bot]' GIT_AUTHOR_EMAIL='41898282+github-actions[bot]@users.noreply.github.com' \
    GIT_COMMITTER_NAME=GitHub GIT_COMMITTER_EMAIL=noreply@github.com";

pub(super) fn answer(request: &Request, parts: &[&str], remote: &Path) -> Reply {
    let body = request.json();
    let holds =
        |command: String| sh(remote, &format!("{command} >/dev/null && echo yes || true")) == "yes";
    let is_a_person = request.header("authorization").contains(PUSH_TOKEN);
    let sha = match parts {
        ["blobs"] => blob(remote, &STANDARD.decode(text(&body["content"])).unwrap()),
        ["trees"] if !is_a_person && body.to_string().contains(".github/workflows/") => {
            return error(403, "Resource not accessible by integration");
        }
        ["commits"] if is_a_person => return error(422, "A person's commit is not signed"),
        ["trees"] => tree(remote, &body),
        ["commits"] => {
            std::fs::write(remote.join("input"), text(&body["message"])).unwrap();
            let parents = body["parents"].as_array().unwrap().iter();
            let parents: String = parents.map(|parent| format!(" -p {parent}")).collect();
            sh(
                remote,
                &format!("{PEOPLE} git commit-tree {}{parents} <input", body["tree"]),
            )
        }
        ["refs"] if holds(format!("git rev-parse -q --verify {}", body["ref"])) => {
            return error(422, "Reference already exists");
        }
        ["refs"] => sh(
            remote,
            &format!("git update-ref {} {}", body["ref"], body["sha"]),
        ),
        ["refs", name @ ..] => {
            let name = format!("refs/{}", name.join("/"));
            if !holds(format!(
                "git merge-base --is-ancestor {name} {}",
                body["sha"]
            )) {
                return error(422, "Update is not a fast forward");
            }
            sh(remote, &format!("git update-ref {name} {}", body["sha"]))
        }
        _ => return error(404, "Not Found"),
    };
    Reply::json(201, json!({"sha": sha}))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn blob(remote: &Path, content: &[u8]) -> String {
    std::fs::write(remote.join("input"), content).unwrap();
    sh(remote, "git hash-object -w --no-filters input")
}

fn tree(remote: &Path, body: &Value) -> String {
    let mut entries = String::new();
    for entry in body["tree"].as_array().unwrap() {
        let (mode, sha) = match (entry["content"].as_str(), entry["sha"].as_str()) {
            (Some(content), _) => (text(&entry["mode"]), blob(remote, content.as_bytes())),
            (_, Some(sha)) => (text(&entry["mode"]), sha.to_owned()),
            _ => ("0", "0".repeat(40)),
        };
        entries += &format!("{mode} {sha}\t{}\n", text(&entry["path"]));
    }
    std::fs::write(remote.join("input"), entries).unwrap();
    let base = &body["base_tree"];
    sh(
        remote,
        &format!("git read-tree {base}; git update-index --index-info <input; git write-tree"),
    )
}
