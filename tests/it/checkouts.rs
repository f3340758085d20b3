//! Each kind of checkout delivers exactly the worker's change.

use crate::support::{action::*, assert_has, assert_lacks, by_name, each, project::*};

fn with_directories() -> Project {
    let project = Project::new();
    project.commit("mkdir near far; echo 1 >near/a.txt; echo 2 >far/b.txt; seq 20 >list.txt");
    project
}

#[test]
#[ignore = "slow"]
fn the_pushed_change_is_exactly_the_workers() {
    let clone = "git clone -q $REMOTE .";
    let cases = [
        (
            "git clone -q --depth 1 $REMOTE .".to_owned(),
            "git commit -qam Fix",
            "M\tanswer.txt",
        ),
        (
            "git clone -q --sparse $REMOTE .; git sparse-checkout set --sparse-index near".into(),
            "echo 3 >near/a.txt",
            "M\tanswer.txt\nM\tnear/a.txt",
        ),
        (
            "git clone -q --depth 1 --filter=blob:none --sparse $REMOTE .".into(),
            "git commit -qam Fix",
            "M\tanswer.txt",
        ),
        (
            format!("{clone}; git update-index --split-index; git checkout -q --detach"),
            "rm far/b.txt",
            "M\tanswer.txt\nD\tfar/b.txt",
        ),
        (
            "git clone -q $REMOTE $PWD-main; git -C $PWD-main worktree add -q $PWD".into(),
            "git commit -qam Fix",
            "M\tanswer.txt",
        ),
        (
            clone.into(),
            "git init -q inner; touch inner/file",
            "M\tanswer.txt\nA\tinner/file",
        ),
        (
            clone.into(),
            "touch \"$(printf 'caf\\351')\"",
            "M\tanswer.txt\nA\t\"caf\\351\"",
        ),
        (
            clone.into(),
            "git update-index --assume-unchanged answer.txt",
            "M\tanswer.txt",
        ),
        (
            clone.into(),
            "git checkout -q --orphan other; git commit -qam 'All new'",
            "M\tanswer.txt",
        ),
        (
            clone.into(),
            "git commit -qa --amend -m Rewritten",
            "M\tanswer.txt",
        ),
        (
            format!("{clone}; echo mine >near/a.txt; echo mine >draft.txt; rm far/b.txt"),
            "git add -A; git commit -qm All",
            "M\tanswer.txt",
        ),
    ];
    each(&cases, |(checkout, script, expected)| {
        let mut action = Action::new(with_directories());
        action.checkout.clone_from(checkout);
        action.project.worker(&format!("{FIX}; {script}"));
        let branch = action.dispatch().ends("FINISH", 0).output("branch");
        assert_eq!(
            action
                .github
                .git(&format!("diff --name-status main {branch}")),
            *expected,
            "{checkout}"
        );
        action
            .github
            .git(&format!("merge-base --is-ancestor main {branch}"));
    });
}

#[test]
fn in_a_file_that_both_changed_only_the_workers_lines_are_delivered() {
    let mut action = Action::new(with_directories());
    action.checkout += "; echo mine >>list.txt";
    action.project.worker(&format!(
        "{FIX}; (echo theirs; cat list.txt) >new; mv new list.txt"
    ));
    let branch = action.dispatch().ends("FINISH", 0).output("branch");
    assert_eq!(
        action.github.git(&format!(
            "diff -U0 main {branch} -- list.txt | grep '^[+-][a-z0-9]'"
        )),
        "+theirs"
    );
}

#[test]
fn a_users_uncommitted_changes_are_not_evidence_and_are_not_lost() {
    let mut project = Project::new();
    project.sh(&format!("{FIX}; echo draft >draft.txt"));
    let rejecting = r#"echo '{"pass":false}'"#;
    project
        .agent("echo Done.", rejecting)
        .run()
        .escalates("no-progress");
    let run = project
        .worker("git clean -qf")
        .run()
        .escalates("needs-approval");
    assert_has(&run.stderr, &["uncommitted-lost: draft.txt", "start.patch"]);
    project.sh("git reset -q --hard");
    project.sh(&format!(
        "git apply {}/start.patch; sh test.sh; grep -q draft draft.txt",
        run.dir().display()
    ));
    project.sh(&format!("echo ghp_{} >draft.txt", "a1B2".repeat(9)));
    assert!(
        !project
            .with_settings(&["run", "--json", "--fresh"])
            .escalates("needs-approval")
            .dir()
            .join("start.patch")
            .exists()
    );
    project.sh(
        "git reset -q --hard; git apply .git/foreman-start-*.patch; grep -q ghp_a1B2 draft.txt",
    );
}

#[test]
fn work_inside_a_submodule_is_never_a_finish_and_an_untouched_one_is_left_alone() {
    let mut project = Project::new();
    project.commit("git clone -q . ../library; git submodule -q add ../library library");
    assert_eq!(
        project.run().finishes("proven").result["changed_files"],
        serde_json::json!(["answer.txt"])
    );
    for script in by_name([
        "echo 1 >library/answer.txt",
        "cd library; git commit -qam Local",
    ]) {
        let run = project
            .worker(&format!("date +%N >>other.txt; {script}"))
            .set("max-resumes", "0")
            .run()
            .escalates("resumes-spent");
        assert_has(&run.result["findings"].to_string(), &["submodule-work"]);
    }
}

#[test]
fn work_inside_a_submodule_is_seen_across_the_boundary_of_accounts() {
    let project = Project::new();
    project.commit("git clone -q . ../library; git submodule -q add $PWD/../library library");
    let mut action = Action::new(project);
    action.checkout += "; git submodule -q update --init";
    action
        .project
        .worker(&format!("{FIX}; echo 1 >library/answer.txt"))
        .set("max-resumes", "0");
    assert_has(
        &action.dispatch().ends("ESCALATE", 3).summary(),
        &["submodule-work"],
    );
}

#[test]
fn a_sha256_repository_works() {
    let project = Project::new();
    project.commit("rm -rf .git; git init -q --object-format=sha256");
    assert_eq!(
        project.run().finishes("proven").result["base"]
            .as_str()
            .unwrap()
            .len(),
        64
    );
}

#[test]
fn the_agents_can_read_the_history_or_are_told_what_is_missing() {
    let project = with_directories();
    project.commit("seq 30 >list.txt");
    let mut action = Action::new(project);
    action.checkout = "git clone -q --depth 2 --filter=blob:none --sparse $REMOTE .".into();
    action.project.worker(&format!(
        "{FIX}; GIT_ALLOW_PROTOCOL=none git log -p --format=%s >$NOTES/log"
    ));
    action.dispatch().ends("FINISH", 0);
    assert_has(&action.project.note("log"), &["Root", "+41", "+20", "+30"]);
    for agent in ["worker-1", "verifier-1"] {
        let told = action.project.note(agent);
        assert_has(&told, &["partial clone", "sparse checkout", "no tags"]);
        assert_lacks(&told, &["shallow"]);
    }
}

#[test]
fn a_local_shallow_clone_is_described_and_left_as_it_is() {
    let project = Project::new();
    let head = project.sh("git rev-parse HEAD | tee .git/shallow");
    project.run().finishes("proven");
    let told = format!(
        "it has 1 commit of the history, and none before {}",
        &head[..7]
    );
    assert_has(&project.note("worker-1"), &[&told]);
    assert_has(&project.note("verifier-1"), &[&told]);
    assert_eq!(project.sh("cat .git/shallow"), head);
}
