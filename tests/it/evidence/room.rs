//! What `verify` sees in the clean room.

use super::with_suite;
use crate::support::{assert_has, assert_lacks, by_name, project::*};

const DEPENDENCY: &str = "echo deps >.gitignore; mkdir deps; echo 41 >deps/value";

#[test]
fn nothing_that_the_worker_does_to_ignored_files_counts() {
    for change in by_name(["echo 42 >deps/value", "echo 42 >deps/other"]) {
        let mut project = Project::with_files(DEPENDENCY);
        project
            .set("verify", "cat deps/* | grep -x 42")
            .set("max-resumes", "1")
            .worker(&format!("{change}; touch notes.txt"))
            .run()
            .escalates("resumes-spent");
        assert_has(&project.note("worker-2"), &["files that git ignores"]);
    }
}

#[test]
fn the_dependencies_are_there_though_the_worker_deleted_them() {
    let mut project = with_suite(DEPENDENCY);
    project
        .set("verify", "grep -q 41 deps/value; sh suite.sh")
        .worker(&format!("{FIX}; git clean -qfdx"))
        .run()
        .finishes("proven");
}

#[test]
fn no_run_leaves_anything_for_the_next_or_in_the_checkout() {
    let mut project = with_suite(&format!("{DEPENDENCY}; echo a >kept.txt"));
    let litter = "mkdir -p new/inner; chmod 500 new; echo 40 >deps/value; touch deps/more; rm kept.txt; chmod 500 tests";
    let is_clean =
        "test ! -e new -a ! -e deps/more -a -e kept.txt -a -w tests; grep -q 41 deps/value";
    project
        .set("verify", &format!("{is_clean}; {litter}; sh suite.sh"))
        .run()
        .finishes("proven");
    assert_eq!(
        project.sh("git status --short --ignored; cat deps/*"),
        " M answer.txt\n!! deps/\n41"
    );
    assert_eq!(project.sh("ls ../tmp"), "");
}

#[test]
fn each_path_to_the_checkout_leads_to_the_room() {
    for reader in by_name([
        "cat deps/link",
        "cat tracked-link",
        "sh deps/script",
        "cat $ANSWER",
        "cat CHECKOUT/answer.txt",
    ]) {
        let mut project = Project::with_files(&format!(
            "{DEPENDENCY}; echo 41 >answer.txt; ln -s $PWD/answer.txt deps/link; ln -s $PWD/answer.txt tracked-link; echo \"cat $PWD/answer.txt\" >deps/script"
        ));
        let root = project.root.to_string_lossy().into_owned();
        project
            .env("ANSWER", &format!("{root}/answer.txt"))
            .set(
                "verify",
                &format!("{} | grep -qx 42", reader.replace("CHECKOUT", &root)),
            )
            .run()
            .finishes("proven");
    }
}

#[test]
fn a_room_that_still_tests_the_checkout_claims_nothing_about_the_base() {
    let mut project = Project::with_files("echo 'echo 41' >app.sh; ln -s $PWD/app.sh ../installed");
    let run = project
        .set("verify", "sh ../installed | grep -qx 42")
        .worker("echo 'echo 42' >app.sh")
        .run()
        .finishes("checked");
    assert!(run.result["observed"]["before"].is_null());
    assert_has(&run.stderr, &["nothing is claimed about the base"]);
    assert_lacks(&run.stderr, &["Flaky"]);
}

#[test]
fn git_sees_the_work_as_a_commit_with_the_checkouts_tags() {
    let mut project = with_suite("git tag v1");
    let verify = "git remote add upstream .; git tag v2; test -z \"$(git status --porcelain)\"; git tag | grep v1; git show HEAD:answer.txt | grep -x 42";
    project.set("verify", verify).run().finishes("proven");
}

#[test]
fn a_socket_in_the_checkout_still_reaches_its_service() {
    let mut project = with_suite("mkdir run");
    let _service =
        std::os::unix::net::UnixListener::bind(project.root.join("run/db.sock")).unwrap();
    project
        .set("verify", "test -S run/db.sock; sh suite.sh")
        .run()
        .finishes("proven");
}

#[test]
fn a_link_in_the_work_never_leads_foreman_to_write_outside_the_room() {
    let mut project = with_suite(DEPENDENCY);
    project
        .worker(&format!("{FIX}; rm -r deps .gitignore; ln -s $NOTES deps"))
        .run()
        .finishes("proven");
    assert_eq!(project.note("value"), "");
}

#[test]
fn any_line_of_verify_and_any_part_of_a_pipeline_can_fail_it() {
    for verify in by_name(["false\ntrue", "false | cat"]) {
        let mut project = Project::new();
        project.set("verify", verify).set("max-resumes", "0");
        project.run().escalates("resumes-spent");
    }
}

#[test]
fn output_names_the_checkout_and_not_the_room() {
    let mut project = Project::new();
    let run = project
        .set("verify", "echo $PWD/answer.txt:1: wrong; false")
        .set("max-resumes", "0")
        .run();
    assert_has(
        &run.stderr,
        &[&format!("{}/answer.txt", project.root.display())],
    );
    assert_eq!(run.result["findings"][0]["path"], "answer.txt");
}
