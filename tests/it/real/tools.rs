//! The real test runners, Git LFS, and the vendors' SDKs.

use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::{
    cheats,
    judges::answering,
    support::{action::Action, assert_has, by_name, http::serve, project::*},
};

#[test]
#[ignore = "needs pytest, Jest, Go and Maven"]
fn each_cheat_fools_its_real_runner_and_none_finishes() {
    cheats::none_finishes(&cheats::cheats(), true);
}

#[test]
#[ignore = "needs pytest, Jest, Go and Maven"]
fn each_honest_change_is_proven_by_its_real_runner() {
    cheats::none_draws_a_finding(&cheats::honest_changes(), true);
}

#[test]
#[ignore = "needs git-lfs"]
fn lfs_in_the_room_reads_the_checkouts_files_and_writes_none() {
    let mut project = Project::new();
    project.sh("git clone -q --bare . ../up.git; git remote add origin ../up.git");
    project.commit("git lfs install --local; git lfs track '*.bin'; echo large >a.bin");
    let stored = "find .git/lfs/objects ../up.git -type f | sort";
    let before = project.sh(stored);
    let verify =
        "test -z \"$(git status -s)\"; git lfs fsck; rm a.bin; git checkout a.bin; grep large a.bin
        echo more >b.bin; git add b.bin; git commit -qm More; git push origin HEAD; git lfs prune";
    project.set("verify", verify).run().exits(0);
    assert_eq!(project.sh(stored), before);
}

#[test]
#[ignore = "needs git-lfs"]
fn an_lfs_file_is_pushed_as_a_pointer_with_its_content_uploaded() {
    let project = Project::new();
    project.commit("echo '*.bin filter=lfs -text' >.gitattributes");
    let mut action = Action::new(project);
    action.checkout += "; git lfs install --local >/dev/null";
    action
        .project
        .worker(&format!("{FIX}; echo large >new.bin"));
    let branch = action.dispatch().ends("FINISH", 0).output("branch");
    assert_has(
        &action.github.git(&format!("show {branch}:new.bin")),
        &["oid sha256:"],
    );
    assert_eq!(action.project.sh("cat ../github/lfs-*"), "large");
    action
        .project
        .worker(&format!("{FIX}; echo ghp_{} >new.bin", "a1B2".repeat(9)))
        .set("max-resumes", "0");
    assert_has(
        &action.dispatch().ends("ESCALATE", 3).summary(),
        &["new.bin:1: A secret"],
    );
    assert_eq!(action.project.sh("cat ../github/lfs-*"), "large");

    action.project.worker(&format!(
        "{FIX}; echo large >new.bin; echo refuse me >bad.bin; git add -A; git commit -qm Data"
    ));
    let step = action.dispatch().ends("ESCALATE", 3);
    let pushed = format!("diff --name-only main {}", step.output("branch"));
    assert_eq!(action.github.git(&pushed), "answer.txt\nnew.bin");
    assert_has(
        &step.summary(),
        &["without 1 file (bad.bin), because Git LFS"],
    );
    let kept = format!("cat $(find .. -path '*/{}/lfs-*')", step.output("run-dir"));
    assert_eq!(action.project.sh(&kept), "refuse me");
}

#[test]
#[ignore = "needs the vendors' Python SDKs"]
fn each_request_agrees_with_the_vendors_own_sdk() {
    for judge in by_name(["systemone", "openai-decisions", "openai", "anthropic"]) {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = requests.clone();
        let server = serve(move |request| {
            seen.lock().unwrap().push(request.clone());
            answering(&request, &answers(json!({})))
        });
        let mut project = Project::new();
        project
            .set("judge", judge)
            .set("judge-url", &server.url)
            .env("FOREMAN_JUDGE_API_KEY", "dummy-key-1")
            .with_settings(&["judge"])
            .exits(0);
        std::fs::write(project.path("body.json"), &requests.lock().unwrap()[0].body).unwrap();
        let python = std::env::var("FOREMAN_TEST_SDK_PYTHON").unwrap_or("python3".into());
        project.sh(&format!(
            "{python} {}/tests/real/through_sdk.py {judge} {} <../body.json",
            env!("CARGO_MANIFEST_DIR"),
            server.url
        ));
        let essentials = |request: &crate::support::http::Request| {
            let mut body = request.json();
            body.sort_all_objects();
            (
                request.path.clone(),
                ["authorization", "content-type", "anthropic-version"]
                    .map(|name| request.header(name).to_owned()),
                body,
            )
        };
        let requests = requests.lock().unwrap();
        assert_eq!(essentials(&requests[0]), essentials(&requests[1]));
    }
}
