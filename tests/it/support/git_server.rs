//! git and Git LFS over HTTP, for the fake GitHub.

use std::{
    io::Write,
    path::Path,
    process::{Command, Stdio},
};

use bstr::ByteSlice;
use serde_json::json;

use super::{
    git_environment,
    http::{Reply, Request},
};

/// GitHub's rule that the workflow's own token cannot change a workflow, and a ruleset that a file
/// named `refused` turns on. As on GitHub, the ruleset quotes the branch and the commit.
pub const PRE_RECEIVE: &str = r#"#!/bin/sh
while read -r _ new ref; do
  if [ -e "refused-${ref##*/}" ] || [ -e refused ]; then
    echo "error: GH013: Repository rule violations found for $ref." >&2
    git log -1 --format='- Found in: %s' "$new" >&2; exit 1
  fi
  if [ -e signed-only ]; then echo '- Commits must have verified signatures.' >&2; exit 1; fi
  if [ "$REMOTE_USER" = workflow ] && [ -n "$(git rev-list "$new" --not --all -- .github/workflows)" ]; then
    echo 'refusing to allow a GitHub App to create or update workflow without `workflows` permission' >&2; exit 1
  fi
done
"#;

pub fn answer(dir: &Path, user: &str, request: &Request) -> Reply {
    if let Some((repository, route)) = request.path.split_once("/info/lfs/") {
        return lfs(
            dir,
            &format!("http://{}{repository}/info/lfs", request.header("host")),
            route,
            request,
        );
    }
    let mut backend = Command::new("git");
    backend
        .arg("http-backend")
        .env_clear()
        .envs(git_environment())
        .env("GIT_PROJECT_ROOT", dir)
        .envs([
            ("GIT_HTTP_EXPORT_ALL", "1"),
            ("REMOTE_USER", user),
            ("REQUEST_METHOD", &request.method),
            ("PATH_INFO", &request.path),
            ("QUERY_STRING", &request.query),
            ("CONTENT_TYPE", request.header("content-type")),
            ("HTTP_CONTENT_ENCODING", request.header("content-encoding")),
            ("GIT_PROTOCOL", request.header("git-protocol")),
        ]);
    let mut child = backend
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let (mut stdin, body) = (child.stdin.take().unwrap(), request.body.clone());
    std::thread::spawn(move || stdin.write_all(&body));
    let output = child.wait_with_output().unwrap().stdout;
    let (head, body) = output.split_once_str("\r\n\r\n").unwrap();
    let headers: Vec<(String, String)> = head
        .to_str()
        .unwrap()
        .lines()
        .filter_map(|line| line.split_once(": "))
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    let status = headers
        .iter()
        .find(|(name, _)| name == "Status")
        .map_or(200, |(_, status)| status[..3].parse().unwrap());
    Reply {
        status,
        headers,
        body: body.into(),
    }
}

fn lfs(dir: &Path, url: &str, route: &str, request: &Request) -> Reply {
    if request.body.starts_with(b"refuse") {
        return Reply::text(403, "");
    }
    if route != "objects/batch" {
        std::fs::write(dir.join(format!("lfs-{route}")), &request.body).unwrap();
        return Reply::text(200, "");
    }
    let mut objects = request.json()["objects"].take();
    for object in objects.as_array_mut().unwrap() {
        object["actions"] =
            json!({"upload": {"href": format!("{url}/{}", object["oid"].as_str().unwrap())}});
    }
    Reply::text(200, &json!({"objects": objects}).to_string())
        .with("content-type", "application/vnd.git-lfs+json")
}
