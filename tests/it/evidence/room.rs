//! What `verify` sees in the clean room.

use std::collections::HashSet;

use serde_json::json;

use super::with_suite;
use crate::support::{assert_has, assert_lacks, by_name, hooks::with_its_judge, project::*};

const DEPENDENCY: &str = "echo deps >.gitignore; mkdir deps; echo 41 >deps/value";
const NEW_TEST: &str = "echo 'grep -qx 42 answer.txt' >tests/answer.sh";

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
    // On a base that passes, nothing runs in the checkout.
    project.sh("git rm -q tests/answer.sh; git commit -qm green");
    project
        .set("verify", &format!("{is_clean}; {litter}; sh suite.sh"))
        .worker(&format!("{FIX}; {NEW_TEST}"))
        .run()
        .finishes("proven");
    assert_eq!(
        project.sh("git status --short --ignored; cat deps/*"),
        " M answer.txt\n?? tests/answer.sh\n!! deps/\n41"
    );
    assert_eq!(project.sh("ls ../tmp"), "");
}

#[test]
#[ignore = "slow"]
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
fn the_checkouts_other_names_lead_to_the_room_and_paths_out_of_it_lead_where_they_did() {
    let mut project = with_suite(&format!(
        "{DEPENDENCY}; ln -s $PWD ../alias; echo \"cat $(dirname $PWD)/alias/answer.txt\" >deps/script
        echo 42 >../neighbour; echo 'sh deps/script | grep -qx 42' >tests/answer.sh"
    ));
    let far = "cat ../../$(basename $(dirname $PWD))/neighbour | grep -qx 42";
    let fresh = "test ! -e ../built -o ! -L ../neighbour; touch ../built";
    project
        .set("verify", &format!("{far}; {fresh}; sh suite.sh"))
        .run()
        .finishes("proven");
}

#[test]
fn a_package_that_both_verify_and_the_worker_change_is_put_back() {
    let mut project = with_suite(
        "echo node_modules >.gitignore; mkdir -p node_modules/a; echo 41 >node_modules/a/value
        git rm -q --ignore-unmatch tests/answer.sh; rm -f tests/answer.sh",
    );
    let spoil = "echo 40 >node_modules/a/value";
    project
        .set(
            "verify",
            &format!("grep -qx 41 node_modules/a/value; {spoil}; sh suite.sh"),
        )
        .worker(&format!("{FIX}; {NEW_TEST}; {spoil}"))
        .run()
        .finishes("proven");
}

/// So many files that Foreman watches their directories, and does not look at each.
const MANY_PACKAGES: &str = "echo node_modules >.gitignore
    for name in a b c; do mkdir -p node_modules/$name/lib; (cd node_modules/$name/lib; seq 400 | xargs touch); done
    echo 41 >node_modules/a/lib/1";
/// Fails if an earlier run has left its mark on those, and leaves one of each kind.
const MARK_THE_PACKAGES: &str = "grep -qx 41 node_modules/a/lib/1
    test -e node_modules/b/lib/2 -a ! -e node_modules/c/lib/new
    echo 40 >node_modules/a/lib/1; mv node_modules/b/lib node_modules/b/old; mkdir node_modules/c/lib/new";

#[test]
fn each_change_among_many_packages_is_undone() {
    let mut project = with_suite(&format!("{MANY_PACKAGES}; rm tests/answer.sh"));
    project
        .set("verify", &format!("{MARK_THE_PACKAGES}; sh suite.sh"))
        .worker(&format!("{FIX}; {NEW_TEST}"))
        .run()
        .finishes("proven");
}

#[test]
fn a_plugin_keeps_its_room_up_to_date_with_the_checkout_until_the_session_ends() {
    let project = Project::with_files(&format!("{MANY_PACKAGES}; mkdir .github"));
    let look = "cat node_modules/c/lib/3 >$NOTES/seen; ls -i node_modules/c/lib/4 >>$NOTES/inodes";
    let settings = json!({"verify": format!("{MARK_THE_PACKAGES}; {look}")});
    std::fs::write(
        project.root.join(".github/foreman.yml"),
        settings.to_string(),
    )
    .unwrap();
    project.commit("");
    project.foreman(&["trust"]).exits(0);
    let agent = with_its_judge(&project);
    for version in ["1", "2"] {
        // The kernel's clock for files is coarse, so a new file could pass for the agent's.
        project.sh(&format!("echo {version} >node_modules/c/lib/3; sleep 0.02"));
        agent.request("Write notes.").work("echo a >>notes.md");
        assert_has(&agent.stop("Done.").to_string(), &["passed"]);
        assert_eq!(project.note("seen").trim(), version);
    }
    let inodes = project.note("inodes");
    assert_eq!(inodes.lines().collect::<HashSet<_>>().len(), 1);
    agent.send("SessionEnd", json!({}));
    assert_eq!(project.sh("find ../home ../tmp -name node_modules"), "");
}

#[test]
fn a_large_ignored_file_that_a_worker_changed_is_still_there_after_a_resume() {
    let mut project = with_suite("echo test.db >.gitignore; head -c 2000000 /dev/zero >test.db");
    project
        .set("verify", "test -s test.db; sh suite.sh")
        .set("max-resumes", "0")
        .worker(&format!(
            "echo row >>test.db; if [ -e notes.txt ]; then {FIX}; fi; touch notes.txt"
        ))
        .run()
        .escalates("resumes-spent");
    let run = project.resume(&["--answer", "Go on."]).finishes("proven");
    assert_has(&run.result["unchecked"].to_string(), &["test.db"]);
}

#[test]
fn a_room_that_still_tests_the_checkout_checks_nothing() {
    let mut project = Project::with_files("echo 'echo 41' >app.sh; ln -s $PWD/app.sh ../installed");
    let run = project
        .set("verify", "sh ../installed | grep -qx 42")
        .set("check-paths", "!app.sh")
        .worker("echo 'echo 42' >app.sh")
        .run()
        .finishes("reviewed");
    assert_has(&run.stderr, &["did not see `verify` run `app.sh`"]);
    assert_lacks(&run.stderr, &["Flaky"]);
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
