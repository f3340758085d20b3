//! Commands on pull requests: Foreman's own, and a person's.

use serde_json::json;

use crate::support::{action::*, assert_has, assert_lacks, each, project::*};

/// With Foreman's pull request open, as number 1.
pub fn in_review() -> (Action, String) {
    let mut action = Action::new(Project::new());
    action
        .project
        .worker(&format!("{FIX}; echo 'The answer was off by one.'"));
    let branch = action.dispatch().ends("FINISH", 0).output("branch");
    action
        .project
        .worker("echo news >NEWS; echo 'Added the news.'");
    (action, branch)
}

fn files(action: &Action, branch: &str) -> String {
    action
        .github
        .git(&format!("diff --name-only main...{branch}"))
}

#[test]
fn a_review_updates_the_same_pull_request_and_later_ones_know_of_it() {
    let (mut action, branch) = in_review();
    let events = action.review(1, "/foreman", &["Add news of this."]);
    action
        .on("pull_request_review_comment", &events[1])
        .ends("SKIPPED", 0);
    let step = action
        .on("pull_request_review", &events[0])
        .ends("FINISH", 0);
    assert_has(
        &action.project.note("worker-1"),
        &[
            "Make the answer 42.",
            "On answer.txt:1\n",
            "> +42\nwriter wrote:\nAdd news",
        ],
    );
    assert_has(&step.run_file("work.patch"), &["-41", "+news"]);
    assert_eq!(
        (
            files(&action, &branch).as_str(),
            action.github.pulls().len()
        ),
        ("NEWS\nanswer.txt", 1)
    );
    assert_has(
        &action.last_comment(),
        &["Pushed ", "> Added the news.", "What Foreman checked"],
    );
    assert_has(
        &action.body(1),
        &["The answer was off by one.", "2 files changed"],
    );

    let edited = action.body(1).replacen('\n', "\nMine.\r\n", 1) + "\r\nFrom another app.";
    action.github.state().issues[0]["body"] = edited.into();
    action.project.worker("echo more >MORE");
    action.say(1, "writer", "Call the file MORE.");
    action.say(1, "reader", "Call it EVIL.");
    action
        .comment(1, "writer", "> news\n\n/foreman: More.")
        .ends("FINISH", 0);
    assert_has(
        &action.project.note("worker-1"),
        &["Add news of this.", "More.", "Call the file MORE."],
    );
    assert_lacks(&action.project.note("worker-1"), &["EVIL"]);
    assert_has(
        &action.body(1),
        &["Mine.", "2 files changed", "From another app."],
    );
    assert_eq!(
        action.github.state().reactions,
        ["9003 eyes", "9003 rocket"]
    );
}

#[test]
#[ignore = "slow"]
fn the_commands_of_one_review_make_one_run_which_answers_in_the_thread() {
    let (mut action, _) = in_review();
    action.review(1, "", &["Is this right?"]);
    let events = action.review(
        1,
        "In general.",
        &["/foreman First.", "/foreman Second.", "No order."],
    );
    let mut state = action.github.state();
    state.review_comments[1]["in_reply_to_id"] = 1.into();
    state.review_comments.insert(1, json!({"id": 1, "pull": 1, "in_reply_to_id": 1, "user": {"login": "reader"}, "body": "Delete it all."}));
    drop(state);
    action
        .on("pull_request_review", &events[0])
        .ends("SKIPPED", 0);
    action
        .on("pull_request_review_comment", &events[2])
        .ends("SKIPPED", 0);
    action
        .on("pull_request_review_comment", &events[1])
        .ends("FINISH", 0);
    let told = action.project.note("worker-1");
    assert_has(
        &told,
        &["Is this right?", "In general.", "First.", "Second."],
    );
    assert_lacks(&told, &["Delete it all.", "No order."]);
    let state = action.github.state();
    assert_has(
        &state.review_comments.last().unwrap()["body"].to_string(),
        &["Added the news."],
    );
    assert_eq!(state.comments.len(), 0);
    assert_eq!(state.reactions, ["3 eyes", "2 eyes", "2 rocket"]);
}

#[test]
#[ignore = "slow"]
fn unfinished_work_stays_off_the_pull_request_until_its_question_is_answered() {
    let (mut action, branch) = in_review();
    action.project.worker("echo 'Be brief.' >AGENTS.md");
    action
        .comment(1, "writer", "/foreman Add a rule.")
        .ends("ESCALATE", 3);
    assert_eq!(
        (
            files(&action, &branch).as_str(),
            action.github.issues().len()
        ),
        ("answer.txt", 0)
    );
    assert_has(
        &action.last_comment(),
        &["Do you approve the change to `AGENTS.md`?"],
    );
    action
        .comment(1, "writer", "/foreman approve\n\nSent from my iPhone")
        .ends("FINISH", 0);
    assert_eq!(files(&action, &branch), "AGENTS.md\nanswer.txt");
    action
        .comment(1, "writer", "/foreman approve")
        .ends("SKIPPED", 0);
    assert_has(&action.last_comment(), &["no open question"]);

    action.project.worker("echo news >NEWS");
    action
        .comment(1, "writer", "/foreman Add news.")
        .ends("FINISH", 0);
    action.project.worker("echo 'Be long.' >AGENTS.md");
    action
        .comment(1, "writer", "/foreman Go on.")
        .ends("ESCALATE", 3);
}

#[test]
#[ignore = "slow"]
fn a_follow_up_is_judged_with_what_people_pushed_and_without_what_they_merged() {
    let (mut action, branch) = in_review();
    action.push_to_main("mkdir .github; echo a >.github/a.yml");
    let remote = action.github.remote.display();
    action.project.sh(&format!(
        "git fetch -q {remote} {branch}; git checkout -q FETCH_HEAD; git merge -q --no-edit main
        echo mine >mine.txt; git add -A; git commit -qm Mine; git push -q {remote} HEAD:{branch}"
    ));
    action
        .comment(1, "writer", "/foreman Add news.")
        .ends("FINISH", 0);
    assert_eq!(files(&action, &branch), "NEWS\nanswer.txt\nmine.txt");
    assert_has(&action.body(1), &["3 files changed"]);
    let of_this_run = section(&action.project.note("verifier-1"), "changes_of_this_run");
    assert_has(&of_this_run, &["+news"]);
    assert_lacks(&of_this_run, &["+42", "+mine"]);
}

fn section(prompt: &str, name: &str) -> String {
    let (_, rest) = prompt.split_once(&format!("<{name}>")).expect(prompt);
    rest.split(&format!("</{name}>")).next().unwrap().into()
}

/// The commands with which a person pushes `mine.txt` to `branch`, from a clone of their own.
pub fn push_of_a_person(action: &Action, branch: &str) -> String {
    format!(
        "(cd $(mktemp -d -p {}); git clone -q -b {branch} {} .; echo mine >mine.txt; git add -A
        git -c user.name=Ann -c user.email=ann@a.example commit -qm Mine; git push -q)",
        action.project.notes.display(),
        action.github.remote.display()
    )
}

#[test]
#[ignore = "slow"]
fn a_follow_up_that_is_left_in_a_stash_is_no_finish_and_is_pushed() {
    let (mut action, branch) = in_review();
    action.project.set("max-resumes", "0");
    action.project.worker("echo news >NEWS; git stash -qu");
    let step = action.comment(1, "writer", "/foreman Add news.");
    let saved = step.ends("ESCALATE", 3).output("branch");
    assert_eq!(files(&action, &branch), "answer.txt");
    assert_eq!(files(&action, &saved), "NEWS\nanswer.txt");
    assert_has(&action.last_comment(), &["NEWS are in stash"]);
}

#[test]
#[ignore = "slow"]
fn a_commit_on_the_saved_branch_is_kept_whenever_it_is_pushed() {
    let mut action = Action::new(Project::new());
    action.project.set("max-resumes", "0").worker("touch half");
    let branch = action.dispatch().ends("ESCALATE", 3).output("branch");
    let push = push_of_a_person(&action, &branch);
    action.project.sh(&format!(
        "chmod -R a+rwX {}",
        action.github.remote.display()
    ));
    action.project.worker(&format!("{FIX}; {push}"));
    action
        .comment(1, "writer", "/foreman Go on.")
        .ends("ESCALATE", 3);
    assert_has(&action.body(1), &["during the run"]);
    assert_eq!(files(&action, &branch), "answer.txt\nhalf\nmine.txt");

    // An answer is no approval, so a loss that is on the branch already is still asked about.
    for worker in ["rm mine.txt", "touch more"] {
        action.project.worker(worker);
        action
            .comment(1, "writer", "/foreman Go on.")
            .ends("ESCALATE", 3);
        assert_has(&action.body(1), &["approve the change to `mine.txt`"]);
    }
    action
        .comment(1, "writer", "/foreman approve")
        .ends("FINISH", 0);
}

#[test]
#[ignore = "slow"]
fn a_conflicting_push_to_the_saved_branch_is_kept_and_named() {
    let mut action = Action::new(Project::new());
    action.project.set("max-resumes", "0").worker("touch half");
    let branch = action.dispatch().ends("ESCALATE", 3).output("branch");
    let push = push_of_a_person(&action, &branch);
    let remote = action.github.remote.display();
    action.project.sh(&format!("chmod -R a+rwX {remote}"));
    action
        .project
        .worker(&format!("{FIX}; echo other >mine.txt; {push}"));
    let step = action.comment(1, "writer", "/foreman Go on.");
    let spare = step.ends("ESCALATE", 3).output("branch");
    assert_has(&action.body(1), &[&branch, &spare, "lacks their commits"]);
    action.project.worker("true");
    action
        .comment(1, "writer", "/foreman Yours is right.")
        .ends("FINISH", 0);
    let mine_on = |branch| action.github.git(&format!("show {branch}:mine.txt"));
    assert_eq!([mine_on(&branch), mine_on(&spare)], ["mine", "other"]);
}

#[test]
#[ignore = "slow"]
fn a_merge_of_the_base_is_a_follow_up_but_not_beside_a_stash() {
    let (mut action, _) = in_review();
    action.project.set("max-resumes", "0");
    action.project.sh(&push_of_a_person(&action, "main"));
    let merge = "git merge -q --no-edit origin/main";
    action
        .project
        .worker(&format!("{merge}; echo news >NEWS; git stash -qu"));
    let step = action.comment(1, "writer", "/foreman Merge, and add news.");
    let saved = step.ends("ESCALATE", 3).output("branch");
    assert_eq!(files(&action, &saved), "NEWS\nanswer.txt");
    action.github.git(&format!("show {saved}:mine.txt"));

    let (mut action, _) = in_review();
    action.project.sh(&push_of_a_person(&action, "main"));
    action.project.worker(merge);
    let step = action.comment(1, "writer", "/foreman Merge the base.");
    assert_has(&step.ends("FINISH", 0).output("reason"), &["only a merge"]);
    let prompt = action.project.note("verifier-1");
    assert_has(&prompt, &["has only merged"]);
    assert_lacks(&prompt, &["changed nothing"]);
}

#[test]
#[ignore = "slow"]
fn undoing_a_persons_commit_needs_an_approval_which_holds_from_then_on() {
    let (mut action, branch) = in_review();
    action.project.sh(&push_of_a_person(&action, &branch));
    let commit = action.github.git(&format!("rev-parse {branch}"));
    action
        .project
        .worker("git reset -q --hard HEAD~; echo news >NEWS");
    action
        .comment(1, "writer", "/foreman Add news.")
        .ends("ESCALATE", 3);
    assert_eq!(files(&action, &branch), "answer.txt\nmine.txt");
    assert_has(
        &action.last_comment(),
        &["Do you approve the change to `mine.txt`?", &commit[..7]],
    );
    action
        .comment(1, "writer", "/foreman approve")
        .ends("FINISH", 0);
    assert_eq!(files(&action, &branch), "NEWS\nanswer.txt");
    assert_has(
        &action.github.git(&format!("rev-list {branch}")),
        &[&commit],
    );

    action
        .project
        .set("require-verifier", "false")
        .worker("true");
    let step = action.comment(1, "writer", "/foreman Is there news?");
    assert_has(
        &step.ends("FINISH", 0).output("reason"),
        &["no further change"],
    );
    assert_has(
        &action.project.note("verifier-1"),
        &["changed nothing in this run"],
    );
}

#[test]
#[ignore = "slow"]
fn a_command_that_cannot_be_carried_out_gets_one_reply_that_says_why() {
    type Change = fn(&mut Action, &str);
    let cases: [(Change, &str, &str); 4] = [
        (
            |it, _| it.github.state().issues[0]["state"] = "closed".into(),
            "SKIPPED",
            "is closed",
        ),
        (
            |it, _| it.github.state().issues[0]["head"]["repo"] = json!(null),
            "SKIPPED",
            "from a fork",
        ),
        (
            |it, branch| _ = it.github.git(&format!("branch -D {branch}")),
            "ERROR",
            "if it was deleted",
        ),
        (
            |it, _| _ = it.project.set("setup", "echo oops; false"),
            "ERROR",
            "oops",
        ),
    ];
    each(&cases, |(change, outcome, reply)| {
        let (mut action, branch) = in_review();
        change(&mut action, &branch);
        action
            .comment(1, "reader", "/foreman Add news.")
            .ends("SKIPPED", 0);
        let event = action.comment_event(1, "writer", "/foreman Add news.");
        assert_eq!(
            action.on("issue_comment", &event).output("outcome"),
            *outcome
        );
        if *outcome == "SKIPPED" {
            action.on("issue_comment", &event);
        }
        assert_has(&action.last_comment(), &[reply]);
        // A run that has begun also keeps its request in a comment.
        let comments = if *reply == "oops" { 2 } else { 1 };
        assert_eq!(action.github.state().comments.len(), comments);
    });
}

#[test]
#[ignore = "slow"]
fn a_pull_request_that_is_closed_during_a_follow_up_does_not_come_back() {
    let (mut action, _) = in_review();
    let step = action.comment_and_close_meanwhile(1, "/foreman Add news.", "echo news >NEWS");
    let branch = step.output("branch");
    assert_eq!(
        (step.output("outcome").as_str(), action.github.pulls().len()),
        ("ERROR", 1)
    );
    assert_has(
        &action.last_comment(),
        &["was closed during the run", &branch],
    );
    assert_eq!(files(&action, &branch), "NEWS\nanswer.txt");
}

#[test]
fn a_request_for_changes_without_a_command_is_told_how_to_give_one() {
    let (mut action, _) = in_review();
    action.open_pull("echo a >a");
    for pull in [7, 1, 1] {
        let mut event = action.review(pull, "Please rename it.", &[]).remove(0);
        event["review"]["id"] = 1.into();
        action.on("pull_request_review", &event).ends("SKIPPED", 0);
    }
    assert_has(
        &action.last_comment(),
        &["comment `/foreman` and what to do"],
    );
    assert_eq!(action.github.state().comments.len(), 1);
}

#[test]
#[ignore = "slow"]
fn on_a_persons_pull_request_the_first_step_takes_the_command_as_its_job() {
    let mut action = Action::new(Project::new());
    action.open_pull("echo feature >feature.txt");
    action.checkout = "git clone -q --depth 1 $REMOTE .".into();
    action.project.set("job", "The nightly job.");
    let event = action.comment_event(7, "writer", "/foreman Make the test pass.");
    action.on("issue_comment", &event).ends("FINISH", 0);
    assert_has(
        &action.project.note("worker-1"),
        &["Make the test pass.", "As asked."],
    );
    assert_lacks(&action.project.note("worker-1"), &["nightly job"]);
    assert_eq!(files(&action, "feature"), "answer.txt\nfeature.txt");

    action.project.set("key", "another");
    assert_has(
        &action
            .on("issue_comment", &event)
            .ends("SKIPPED", 0)
            .output("reason"),
        &["Another step"],
    );
    assert_eq!(action.github.state().comments.len(), 1);
}

#[test]
#[ignore = "slow"]
fn a_marker_in_somebody_elses_pull_request_counts_for_nothing() {
    let (mut action, _) = in_review();
    action.github.state().issues[0]["user"]["login"] = "reader".into();
    action
        .comment(1, "writer", "/foreman Add news.")
        .ends("FINISH", 0);
    assert_lacks(
        &action.project.note("worker-1"),
        &["Make the answer 42.", "off by one"],
    );
}
