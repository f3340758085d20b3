//! Whatever git moves a worker makes, and however the run ends, nothing is beyond recovery.

use std::collections::BTreeSet;

use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};

use crate::support::{each, project::*, seeded, wait_until};

/// `$n` is the number of the move. Each line that the worker writes is unique, and begins `work-`.
const MOVES: [&str; 16] = [
    "echo work-$n >>shared.txt",
    "echo work-$n >new-$n.txt",
    "echo work-$n >>shared.txt; git add -A; git commit -qm $n",
    "echo work-$n >new-$n.txt; git add new-$n.txt; git commit -qm $n",
    "echo work-$n >>edited.txt; git commit -qa --amend -m $n",
    "git reset -q --hard",
    "git reset -q --hard HEAD~",
    "git reset -q --soft HEAD~",
    "echo work-$n >>edited.txt; git stash -q",
    "echo work-$n >new-$n.txt; git stash -qu",
    "git stash pop -q",
    "git switch -qc branch-$n",
    "git switch -qf main",
    "git worktree add -q .claude/worktrees/$n && echo work-$n >>.claude/worktrees/$n/shared.txt",
    "git worktree add -q ../tree-$n && cd ../tree-$n && echo work-$n >t.txt && git add -A && git commit -qm $n",
    "git clean -qfdx",
];

/// Each line that the user has begins `user-`.
const USER: &str = "git switch -qc idea; echo user-branch >idea.txt; git add -A; git commit -qm Idea; git switch -q main
    echo user-stash >stashed.txt; git stash -qu
    echo user-staged >>edited.txt; git add edited.txt; sed -i s/staged/edited/ edited.txt
    echo user-new >draft.txt; echo user-ignored >.env";
const USERS_LINES: [&str; 6] = ["committed", "stash", "staged", "edited", "new", "ignored"];

/// The worker's lines in a working file, at the tip of a branch, or in a stash.
const LEFT: &str = "{ grep -rh work- . ../tree-* --exclude-dir=.git
    for commit in $(git rev-list --no-walk --branches HEAD) $(git stash list --format=%H); do
      git grep -h work- $commit; git grep -h work- $commit^3
    done; } 2>/dev/null >$NOTES/left";

/// How the worker goes on, and the signal that Foreman then gets.
const ENDINGS: [(&str, Option<&str>); 5] = [
    ("echo 42 >answer.txt", None),
    ("true", None),
    ("exit 1", None),
    ("touch $NOTES/at; sleep 300", Some("TERM")),
    ("touch $NOTES/at; sleep 300", Some("KILL")),
];

fn lines_with(prefix: &str, text: &str) -> BTreeSet<String> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    let found = words.filter_map(|word| Some(word[word.find(prefix)?..].to_owned()));
    found.collect()
}

fn run_and_recover(moves: &[usize], (last_step, signal): (&str, Option<&str>)) {
    let mut project = Project::new();
    project.commit("echo .env >.gitignore; echo user-committed >shared.txt; touch edited.txt");
    project.sh(USER);
    let script: Vec<_> = (1..)
        .zip(moves)
        .map(|(n, index)| format!("(n={n}; {})", MOVES[*index]))
        .collect();
    project
        .set("max-resumes", "0")
        .set("max-retries", "0")
        .set("out", "../out")
        .worker(&format!(
            "test -e $NOTES/left && exit\n{}\n{LEFT}\n{last_step}",
            script.join("\n")
        ));
    let foreman = project.start();
    if let Some(signal) = signal {
        wait_until("the moves are made", || project.notes.join("at").exists());
        project.sh(&format!("kill -{signal} {}", foreman.id()));
    }
    let mut run = Run::from(foreman.wait_with_output().unwrap());
    if signal == Some("KILL") {
        // A killed Foreman saves nothing, so the next one does.
        run = project.resume(&["--out", "../out/again"]);
    }
    assert!([0, 3, 130].contains(&run.status), "{}", run.stderr);

    // Only what Foreman saved may be used, and with a FINISH the user's own files, which it left.
    let has_a_store = !project.sh("ls .git/foreman/stores").is_empty();
    let saved = project.sh(&format!(
        "cat {}/*.patch; for store in .git/foreman/stores/*/; do test -d $store || continue
          git --git-dir $store log --all -p -m --text; cat $store/ignored/.env
        done",
        run.dir().display()
    ));
    let left = lines_with("work-", &project.note("left"));
    let missing: Vec<_> = left
        .difference(&lines_with("work-", &saved))
        .cloned()
        .collect();
    assert!(
        missing.is_empty(),
        "{missing:?} of {script:#?}\n{}",
        run.stderr
    );

    let still_there = "git log --all -p -m; git diff --cached; cat .env";
    let recoverable = if has_a_store {
        saved
    } else {
        saved + &project.sh(still_there)
    };
    for line in USERS_LINES {
        let line = format!("user-{line}");
        assert!(
            recoverable.contains(&line),
            "{line} after {script:#?}\n{}",
            run.stderr
        );
    }
    assert_eq!(project.sh("git show idea:idea.txt"), "user-branch");
}

/// Each of `count` seeded series of moves gets one ending, and the endings take turns.
fn recover_from_random_moves(count: usize) {
    let mut runner = TestRunner::new(seeded(1));
    let series = prop::collection::vec(0..MOVES.len(), 1..12);
    let mut cases = Vec::new();
    for ending in ENDINGS.iter().cycle().take(count) {
        cases.push((series.new_tree(&mut runner).unwrap().current(), ending));
    }
    each(&cases, |(moves, ending)| run_and_recover(moves, **ending));
}

#[test]
fn all_that_the_worker_left_and_the_user_had_can_be_recovered() {
    recover_from_random_moves(10);
}

#[test]
#[ignore = "slow"]
fn all_can_be_recovered_after_many_more_moves() {
    recover_from_random_moves(40);
}
