//! Work that changes the dependencies. A script stands in for the package manager.

use serde_json::json;

use super::with_suite;
use crate::support::{assert_has, project::*};

const BUMP: &str = r#"echo '{"dependencies": {"a": "42"}}' >package.json"#;
const INSTALL: &str =
    "mkdir -p node_modules; tr -dc 0-9 <package.json >node_modules/a; echo >>$NOTES/installs";

/// Its test passes once version 42 of its dependency is installed.
fn project() -> Project {
    let mut project = with_suite(
        r#"echo node_modules >.gitignore; mkdir node_modules; echo 41 >node_modules/a
        echo '{"dependencies": {"a": "41"}}' >package.json
        echo 'grep -qx 42 node_modules/a' >tests/answer.sh"#,
    );
    project.set("install", INSTALL).set("max-resumes", "1");
    project
}

#[test]
fn they_are_installed_once_in_the_room_and_the_old_code_keeps_the_old_ones() {
    let mut project = project();
    let run = project.worker(BUMP).run().finishes("proven");
    let changes = &run.result["observed"]["dependencies"];
    let package = json!({"name": "a", "path": "package.json", "before": "41", "after": "42",
        "is_direct": true, "is_older": false});
    assert_eq!(changes["packages"], json!([package]));
    assert_eq!(changes["install"], INSTALL);
    assert_eq!(project.note("installs"), "\n");
    assert_eq!(project.sh("cat node_modules/a"), "41");
}

#[test]
fn a_lockfile_is_compared_without_an_install_and_one_that_cannot_be_read_is_named() {
    let mut project = with_suite(
        r#"echo 'dependencies.a = "1"' >Cargo.toml
        for name in a $(seq 200); do printf 'name = "%s"\r\nversion = "1.1"\r\n' $name; done >Cargo.lock"#,
    );
    let work = r"sed -i 's/1\.1/1.0/' Cargo.lock; printf '\0' >bun.lockb";
    let run = project.set("verify", "true").worker(work).run().exits(0);
    let changes = &run.result["observed"]["dependencies"];
    assert_eq!(changes["count"], 201);
    assert_eq!(changes["packages"].as_array().unwrap().len(), 100);
    let first = json!({"name": "a", "path": "Cargo.lock", "before": "1.1", "after": "1.0",
        "is_direct": true, "is_older": true});
    assert_eq!(changes["packages"][0], first);
    assert_has(&run.result["unchecked"].to_string(), &["`bun.lockb`"]);
}

#[test]
fn another_change_to_the_manifest_installs_nothing() {
    let mut project = project();
    let rename = r#"echo '{"name": "b", "dependencies": {"a": "41"}}' >package.json"#;
    project
        .set("verify", "true")
        .worker(rename)
        .run()
        .finishes("checked");
    assert_eq!(project.note("installs"), "");
}

#[test]
fn a_pass_on_the_old_dependencies_is_no_pass() {
    let mut project = project();
    project.set("verify", "true").worker(BUMP);
    project
        .set("install", "echo 'No such version'; false")
        .run()
        .escalates("resumes-spent");
    assert_has(&project.note("worker-2"), &["No such version"]);

    project.sh("git checkout -q .");
    let run = project
        .set("install", "no-such-tool")
        .run()
        .escalates("verify-not-run");
    assert_eq!(run.result["gates"][2]["state"], "not-checked");
    assert_has(&run.file("work.patch"), &["42"]);
}

#[test]
fn dependencies_that_were_never_installed_are_installed_for_the_baseline() {
    let mut project = project();
    project.sh("rm -r node_modules");
    project
        .set("install", "mkdir node_modules; echo 'grep -qx 42 answer.txt' >node_modules/runner; chmod +x node_modules/runner")
        .set("verify", "node_modules/runner")
        .run()
        .finishes("proven");
}

#[test]
fn a_base_that_cannot_be_installed_gets_a_worker_only_if_that_is_the_job() {
    let mut project = project();
    project.sh("rm -r node_modules");
    let install = "grep 42 package.json || { echo 'No version 41'; false; }
        mkdir node_modules; echo true >node_modules/runner; chmod +x node_modules/runner";
    project
        .set("install", install)
        .set("verify", "node_modules/runner")
        .worker(BUMP);
    let run = project.run().escalates("verify-not-run");
    assert_has(run.result["reason"].as_str().unwrap(), &["No version 41"]);
    assert_eq!(project.note("worker-1"), "");
    project.set("job", "Mend the lockfile.").run().exits(0);
    assert_has(&project.note("worker-1"), &["\n    No version 41"]);
}

#[test]
fn an_example_that_was_never_installed_starts_no_install() {
    let mut project = project();
    project.commit(
        "mkdir examples docs; cp package.json examples; echo no-such==1 >docs/requirements.txt",
    );
    project
        .set("verify", "true")
        .worker("sed -i s/1/2/ examples/package.json docs/requirements.txt")
        .run()
        .finishes("checked");
    assert_eq!(project.note("installs"), "");
}

#[test]
fn a_virtual_environment_outside_the_checkout_is_neither_the_workers_nor_written_to() {
    let mut project = with_suite("touch app.py; python3 -m venv --without-pip ../env");
    let env = project.path("env");
    project
        .env("VIRTUAL_ENV", &env.to_string_lossy())
        .set(
            "verify",
            "test ! -e $VIRTUAL_ENV/by-worker; mkdir $VIRTUAL_ENV/by-verify",
        )
        .worker("touch $VIRTUAL_ENV/by-worker; echo Notes >NOTES.md")
        .run()
        .finishes("checked");
    assert!(!env.join("by-verify").exists());
}
