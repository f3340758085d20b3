//! What `git` says and does in the clean room.
//!
//! `verify` passes on the base in each test, so that it never runs in the checkout.

use std::fs;

use crate::support::{action::Action, each, project::*};

/// What a build may ask git. The answers must not depend on where the repository is.
const QUESTIONS: &str = "git status --porcelain --branch; git diff-index HEAD; git ls-files -v
git describe --tags --always --dirty; git log --format='%H %D %N'; git for-each-ref
git diff --stat origin/main...HEAD; git ls-remote origin; git config my.setting
git check-ignore mine.txt theirs.txt; git check-attr --all answer.txt
git rev-parse --is-shallow-repository";
/// What a worker or a check may do to the repository.
const MEDDLING: &str = "git config my.setting other; git tag -f v9; git notes add -fm Other
echo theirs.txt >>$(git rev-parse --git-path info/exclude)
git update-index --assume-unchanged answer.txt";
/// Gives the repository an `origin` beside it, a tag and a note.
const ORIGIN: &str = "git tag -am One v1; git notes add -m Noted; git clone -q --bare . ../up.git
git -C ../up.git config uploadpack.allowFilter true
git remote add origin ../up.git; git fetch -q origin; git remote set-head origin main";
/// Adds the submodule `vendor/lib`, which has another name, a tag, a setting and a submodule.
const SUBMODULES: &str = "for name in inner lib; do
  git init -q ../$name; (cd ../$name; echo 1 >v; git add v; git commit -qm One; git tag $name-1)
done
(cd ../lib; git submodule -q add ../inner; git commit -qm Inner)
git submodule -q add --name library ../lib vendor/lib; git submodule -q add ../inner unused
git commit -qm Libraries; git submodule -q deinit -f unused
git submodule -q update --init --recursive vendor/lib; git -C vendor/lib config my.setting lib";
const ABOUT_SUBMODULES: &str = "git submodule status --recursive; ls -d unused
git submodule foreach --recursive 'git log --format=%H; git tag; git status -s; git config my.setting || :'
git submodule update --init --recursive vendor; cat vendor/lib/.git vendor/lib/v";

/// A project whose `verify` passes if git gives the same answers in the room as it gave the worker
/// in the checkout, after `work` and a commit. Each run of `verify` ends with `then`.
fn comparing(setup: &str, work: &str, questions: &str, then: &str) -> Project {
    let mut project = Project::new();
    project.commit("mkdir near far; echo 1 >near/a; echo 2 >far/b");
    project.sh(&format!("{ORIGIN}\n{setup}"));
    let script = format!("{{ {QUESTIONS}\n{questions}\n}} 2>&1 | grep -v '^warning'");
    fs::write(project.notes.join("ask"), script).unwrap();
    let verify = "if grep -qx 42 answer.txt; then sh $NOTES/ask | diff $NOTES/answers -; fi";
    project
        .set("verify", &format!("{verify}\n{MEDDLING}\n{then}"))
        .set("max-resumes", "0")
        .worker(&format!(
            "{FIX}; {work}; git commit -qam Fix; sh $NOTES/ask >$NOTES/answers\n{MEDDLING}"
        ));
    project
}

/// Replaces the checkout with a clone of `origin`.
fn cloned(options: &str) -> String {
    format!("cd ..; rm -rf repo; git clone -q {options} file://$PWD/up.git repo; cd repo")
}

#[test]
#[ignore = "slow"]
fn git_answers_in_the_room_as_it_did_in_the_checkout() {
    let local = r#"git checkout -qb topic --track origin/main; git config my.setting ' a "b" \ #c'
        echo mine.txt >../ignore; git config core.excludesFile $PWD/../ignore; touch mine.txt
        echo 'answer.txt eol=lf' >.git/info/attributes"#;
    let worktree = "cd ..; mv repo main; git -C main worktree add -q --detach ../repo; cd repo
        echo mine.txt >>../main/.git/info/exclude; git sparse-checkout set --sparse-index near";
    let filter = "mkdir .git/crypt; echo a-z n-za-m >.git/crypt/key
        turn='tr $(cat $(git rev-parse --git-dir)/crypt/key)'; git config filter.crypt.required true
        git config filter.crypt.clean \"$turn\"; git config filter.crypt.smudge \"$turn\"
        echo 'secret filter=crypt' >.gitattributes; echo hello >secret; git add -A; git commit -qm Hide";
    let sha256 = format!(
        "rm -rf .git ../up.git; git init -q --object-format=sha256; git add -A; git commit -qm Anew\n{ORIGIN}"
    );
    let cases = [
        (local.to_owned(), ""),
        (worktree.into(), "git sparse-checkout list; ls"),
        (
            cloned("--depth 1 --filter=blob:none --sparse"),
            "git show HEAD:far/b",
        ),
        (filter.into(), "git cat-file --filters HEAD:secret"),
        (sha256, ""),
    ];
    each(&cases, |(setup, questions)| {
        comparing(setup, ":", questions, "").run().exits(0);
    });
}

#[test]
#[ignore = "slow"]
fn submodules_have_their_history_also_where_the_work_moves_or_adds_one() {
    let moved = "(cd ../lib; echo 2 >v; git commit -qam Two; git tag lib-2)
        git submodule -q update --remote vendor/lib; git submodule -q add ../inner vendor/new";
    each(&[":", moved], |work| {
        let meddling = "cd vendor/lib; git tag -f lib-9; git config my.setting other";
        let project = comparing(SUBMODULES, work, ABOUT_SUBMODULES, meddling);
        project.run().exits(0);
        assert_eq!(project.sh("git -C vendor/lib config my.setting"), "lib");
    });
}

#[test]
fn nothing_that_a_check_does_with_git_reaches_the_user() {
    let mut project = Project::new();
    project.sh(&format!(
        "{ORIGIN}\ngit config core.hooksPath $PWD/../hooks; mkdir ../hooks ../outside"
    ));
    let listing = "git for-each-ref; git -C ../up.git for-each-ref; ls ../hooks ../outside
        cat .git/config; find .git/objects ../up.git/objects -type f | sort";
    let before = project.sh(listing);
    let verify = "git commit -q --allow-empty -m Check; git push -q origin HEAD:main HEAD:refs/heads/new
        git fetch -q origin; git gc -q --prune=now; git remote add other .
        touch $(git rev-parse --git-path hooks)/pre-commit
        rm -r .git/info .git/config; ln -s $NOTES/../outside .git/info; ln -s $NOTES/../outside/config .git";
    project.set("verify", verify).run().exits(0);
    assert_eq!(project.sh(listing), before);
}

#[test]
fn uncommitted_work_is_a_clean_commit_that_stays_the_same() {
    let mut project = Project::new();
    project.sh("mkdir node_modules; touch node_modules/unignored; ln -s $PWD/answer.txt link");
    let look = "git status -s; git log -1 --format='%H %s'; stat -c %y .git/HEAD";
    let verify = format!("if grep -qx 42 answer.txt; then ({look}) >$NOTES/verify; fi");
    project
        .set("verify", &verify)
        .agent(FIX, &format!("({look}) >$NOTES/verifier; {PASS}"))
        .run()
        .exits(0);
    let seen = project.note("verify");
    assert_eq!(seen.lines().count(), 2, "{seen}");
    assert_eq!(seen, project.note("verifier"));
}

#[test]
fn the_room_has_no_credential() {
    let mut project = Project::new();
    project.sh(&format!(
        "{SUBMODULES}\nprintf '[my]\\nsetting = kept\\n[http]\\nextraheader = HIDDEN' >.git/more
        git config include.path more; git config filter.other.clean cat
        git config credential.helper 'store --file .git/logins'; echo HIDDEN >.git/logins
        git config url.https://HIDDEN@host.invalid/.insteadOf https://host.invalid/
        git -C vendor/lib remote set-url origin https://me:HIDDEN@host.invalid/lib"
    ));
    let verify = "test $(git config my.setting) = kept
        test $(git -C vendor/lib remote get-url origin) = https://host.invalid/lib
        if grep -r HIDDEN .git; then false; fi";
    project.set("verify", verify).run().exits(0);
}

#[test]
fn a_resumed_run_has_none_of_the_earlier_workers_tags_and_settings() {
    let mut project = Project::new();
    let verify = "test -z \"$(git tag; git config my.setting)\"";
    let worker = format!("{FIX}; test -e $NOTES/again || {{ {MEDDLING}; }}");
    let verifier =
        format!("if test -e $NOTES/again; then {PASS}; else echo '{{\"pass\":false}}'; fi");
    project
        .set("verify", verify)
        .set("max-resumes", "0")
        .agent(&worker, &verifier)
        .run()
        .exits(3);
    project.sh("touch ../notes/again");
    project.resume(&["--answer", "Go on."]).exits(0);
}

#[test]
#[ignore = "slow"]
fn in_the_action_the_workers_account_can_use_the_repository() {
    let mut project = Project::new();
    project.commit("git clone -q . ../library; git submodule -q add $PWD/../library library");
    project.set(
        "verify",
        "test -z \"$(git status -s)\"; test $(git branch --show-current) = main
        git submodule update --init; git -C library tag v1; git commit -q --allow-empty -m Check
        git log --oneline; git gc -q",
    );
    let mut action = Action::new(project);
    action.checkout += "; git submodule -q update --init";
    action.dispatch().ends("FINISH", 0);
}
