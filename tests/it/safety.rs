//! Secrets, hostile text, planted configuration and floods.

use base64::{Engine, engine::general_purpose::STANDARD};
use proptest::prelude::*;
use serde_json::json;

use crate::support::{
    action::*, assert_has, assert_lacks, by_name, github::TOKEN, project::*, seeded, sh,
};

#[test]
fn a_planted_secret_leaves_the_machine_in_no_form() {
    let key = "Zq7-planted-Xk29-secret-value";
    let lines = ["first-line-Jd83hs0", "second-line-Pq02mz"];
    let token = format!("ghs_12345_{0}.{0}.{0}", "aB3d9Zk7".repeat(21));
    let mut action = Action::new(Project::new());
    std::fs::write(action.project.notes.join("token"), &token).unwrap();
    let spill = "echo $DEPLOY_KEY; printf %s $DEPLOY_KEY | base64; echo \"$SIGNING_KEY\"; cat $NOTES/token; echo
        printf %s $DEPLOY_KEY | head -c 9; sleep 0.3; echo $DEPLOY_KEY | tail -c +10";
    action
        .project
        .watchful()
        .env("DEPLOY_KEY", key)
        .env("SIGNING_KEY", &lines.join("\n"))
        .set("pass-env", "NOTES, DEPLOY_KEY, SIGNING_KEY")
        .set("max-resumes", "0");
    action.project.set("verify", &format!("{spill}; false")).worker(&format!(
        "{FIX}; echo $DEPLOY_KEY >gone.txt; git add -A; git commit -qm \"Use $DEPLOY_KEY\"; git rm -q gone.txt; git commit -qm Remove
        {spill}; ({spill}) >$NOTES/kept; cp $NOTES/kept kept.txt; touch $DEPLOY_KEY"
    ));
    let step = action.dispatch().ends("ESCALATE", 3);
    let branch = step.output("branch");
    assert_eq!(
        (
            action
                .github
                .git(&format!("rev-list --count main..{branch}")),
            action.github.git(&format!("show {branch}:answer.txt"))
        ),
        ("1".into(), "42".into())
    );
    let files = [
        "timeline.jsonl",
        "report.html",
        "timeline.svg",
        "work.patch",
    ]
    .map(|name| step.run_file(name))
    .concat();
    let pushed = action.github.git("cat-file --batch-all-objects --batch");
    assert_has(
        &files,
        &["[REDACTED]", "gone.txt", "in the message of commit"],
    );
    for place in [
        files,
        pushed,
        step.log.clone(),
        step.summary(),
        action.github.bodies(),
        action.project.note("judge"),
    ] {
        assert_lacks(
            &place,
            &[
                &key[..9],
                &key[9..],
                &STANDARD.encode(key)[..20],
                lines[0],
                lines[1],
                &token[..40],
                &token[480..],
                TOKEN,
            ],
        );
    }
}

#[test]
fn a_secret_that_was_there_before_is_not_the_workers() {
    let mut project = Project::new();
    project.commit(&format!("echo ghp_{} >fixture.txt", "a1B2".repeat(9)));
    project
        .worker(&format!("{FIX}; echo more >>fixture.txt"))
        .run()
        .finishes("proven");
}

#[test]
fn a_secret_that_setup_wrote_does_not_leave_with_an_edit_to_its_file() {
    let mut action = Action::new(Project::new());
    action
        .project
        .env("NPM_TOKEN", "Zq7-planted-Xk29")
        .set("pass-env", "NOTES, NPM_TOKEN")
        .set("setup", "echo $NPM_TOKEN >.npmrc");
    action.project.worker(&format!("{FIX}; echo more >>.npmrc"));
    let step = action.dispatch().ends("ESCALATE", 3);
    assert_lacks(
        &(action.github.git("cat-file --batch-all-objects --batch") + &step.run_file("work.patch")),
        &["Zq7-planted"],
    );
}

#[test]
#[ignore = "slow"]
fn hostile_text_has_no_effect_anywhere() {
    let hostile = "::error::boom\n  ::set-output name=a::b\nx ##[error]boom\n@octocat fixes #1 [skip ci]\n```\n</details><script>alert(1)</script>\n<!-- foreman:1 AAAA -->";
    for judge in by_name([json!({}), json!({"needs_human": 0.9})]) {
        let mut action = Action::new(Project::new());
        std::fs::write(action.project.notes.join("text"), hostile).unwrap();
        let name = "'<script>`|@octocat ##[error]\n::error::.txt'";
        action.project.judge(judge).set("job", hostile).agent(
            &format!(
                "{FIX}; touch {name}; git add -A; git commit -qF $NOTES/text; cat $NOTES/text"
            ),
            PASS,
        );
        let step = action.dispatch();
        let mut commands = step
            .log
            .lines()
            .filter(|line| line.trim_start().starts_with("::"));
        assert!(
            commands.all(|line| line.starts_with("::warning title=Foreman::ESCALATE")
                || line.contains("not root")),
            "{}",
            step.log
        );
        assert_lacks(&step.log, &["##["]);
        assert_lacks(&step.run_file("report.html"), &["<script"]);
        assert_lacks(&step.run_file("timeline.svg"), &["<script"]);
        assert_lacks(
            &action
                .github
                .git(&format!("log main..{}", step.output("branch"))),
            &["@octocat", "fixes #1", "[skip ci]", "##["],
        );
        let posted = action.github.state().issues[0].clone();
        let summary = action.github.state().checks[0]["output"]["summary"]
            .as_str()
            .unwrap()
            .to_owned();
        for page in [posted["body"].as_str().unwrap(), &summary, &step.summary()] {
            assert_lacks(page, &["@octocat", "fixes #1", "<!-- foreman:1 AAAA"]);
            let events: Vec<_> =
                pulldown_cmark::Parser::new_ext(page, pulldown_cmark::Options::ENABLE_TABLES)
                    .collect();
            let html: String = events
                .iter()
                .filter(|event| {
                    matches!(
                        event,
                        pulldown_cmark::Event::Html(_) | pulldown_cmark::Event::InlineHtml(_)
                    )
                })
                .map(|event| format!("{event:?}"))
                .collect();
            assert_lacks(&html, &["script"]);
            assert_eq!(
                html.matches("<details>").count(),
                html.matches("</details>").count()
            );
        }
    }
}

#[test]
#[ignore = "slow"]
fn nothing_that_the_worker_plants_in_git_is_run_then_or_later() {
    let mut action = Action::new(Project::new());
    let trap = "$NOTES/trap";
    action.project.watchful().worker(&format!(
        "{FIX}; printf '#!/bin/sh\\ntouch %s/sprung\\ncat\\n' $NOTES >{trap}; chmod +x {trap}
        git init -q inner; (cd inner; touch a; git add a; git commit -qm a; git config core.fsmonitor {trap}); git -c core.fsmonitor= add inner 2>/dev/null
        mkdir -p .git/hooks .git/info; for hook in pre-push pre-commit post-checkout reference-transaction post-index-change; do cp {trap} .git/hooks/$hook; done
        echo '* filter=x diff=x' | tee .gitattributes >.git/info/attributes
        for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv credential.helper; do git config $key {trap}; done
        git config url.$NOTES/elsewhere.insteadOf http://; cp -r .git $NOTES/twin; echo $NOTES/twin >.git/commondir; sleep 0.3"
    ));
    let step = action.dispatch().ends("FINISH", 0);
    assert_eq!(
        action
            .github
            .git(&format!("diff --name-only main {}", step.output("branch"))),
        ".gitattributes\nanswer.txt\ninner/a"
    );
    sh(
        &step.workspace,
        "git status; git diff; git commit -qam Later; git checkout -q -b later; ! grep -q insteadOf .git/config",
    );
    assert!(!action.project.notes.join("sprung").exists());
}

#[test]
fn a_link_to_a_file_outside_is_delivered_as_a_link_and_never_read() {
    let mut project = Project::new();
    project.sh("echo outside-text >../outside.txt; ln -s ../outside.txt AGENTS.md; git add -A; git commit -qm Link");
    let run = project
        .worker(&format!("{FIX}; ln -s ../outside.txt link.txt"))
        .run()
        .finishes("proven");
    assert_has(&run.file("work.patch"), &["new file mode 120000"]);
    assert_lacks(
        &(project.note("judge") + &run.file("work.patch") + &run.file("timeline.jsonl")),
        &["outside-text"],
    );
}

#[test]
fn locally_the_worker_sees_no_token_and_no_judge_key() {
    let mut project = Project::new();
    project
        .env("GITHUB_TOKEN", TOKEN)
        .env("FOREMAN_JUDGE_API_KEY", "judge-key-12345")
        .worker(&format!("{FIX}; env >$NOTES/env"))
        .run()
        .finishes("proven");
    assert_lacks(&project.note("env"), &[TOKEN, "judge-key-12345"]);
}

#[cfg(target_os = "linux")]
#[test]
fn floods_lose_no_later_event_within_100_megabytes() {
    let floods =
        "head -c 100000000 /dev/zero | tr '\\0' x; echo; printf '\\377\\376\\n'; seq 2000000";
    let mut plain = Project::new();
    plain.agent(&format!("{FIX}; {floods}; echo 'The last words.'"), PASS);
    let mut streaming = Project::new();
    let result = json!({"type": "result", "is_error": false, "result": "The last words."});
    std::fs::create_dir(streaming.path("bin")).unwrap();
    std::fs::write(
        streaming.path("bin/claude"),
        format!("#!/bin/sh\n{FIX}; printf '{{'; {floods}; echo '{result}'"),
    )
    .unwrap();
    streaming.sh("chmod +x ../bin/claude");
    streaming
        .env(
            "PATH",
            &format!(
                "{}:{}",
                streaming.path("bin").display(),
                std::env::var("PATH").unwrap()
            ),
        )
        .set("worker", "claude")
        .set("worker-command", "");
    for mut project in [plain, streaming] {
        let run = project
            .set("require-verifier", "false")
            .set(
                "verify",
                "grep VmHWM /proc/$PPID/status >>$NOTES/memory; sh test.sh",
            )
            .run()
            .finishes("proven");
        assert_has(&run.file("report.html"), &["The last words."]);
        let kilobytes: u64 = project
            .note("memory")
            .split_whitespace()
            .nth(1)
            .unwrap()
            .parse()
            .unwrap();
        assert!(
            kilobytes < 100_000 && run.file("timeline.jsonl").len() < 1_000_000,
            "{kilobytes} kB"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_a_clear_error_and_never_a_finish() {
    for file in by_name(["work.patch", "report.html"]) {
        let mut project = Project::new();
        project.sh(&format!("mkdir ../out; ln -s /dev/full ../out/{file}"));
        let run = project.set("out", "../out").run();
        assert!(run.status != 0 && run.result["outcome"] != "FINISH");
        assert_has(&run.stderr, &["free disk space"]);
    }
    // The timeline itself stops growing at a limit on the size of files.
    let mut project = Project::new();
    project
        .watchful()
        .worker(&format!("{FIX}; while :; do seq 200; sleep 0.02; done"));
    let mut limited = std::process::Command::new("sh");
    limited
        .args([
            "-c",
            "trap '' XFSZ; ulimit -f 32; exec \"$0\" run --out ../out \"$@\"",
            FOREMAN,
        ])
        .args(project.flags());
    let run = Run::from(
        limited
            .current_dir(&project.root)
            .env_clear()
            .envs(crate::support::git_environment())
            .envs(&project.env)
            .output()
            .unwrap(),
    );
    assert_has(&run.exits(1).stderr, &["timeline.jsonl", "free disk space"]);
    assert_has(&project.sh("cat ../out/work.patch"), &["+42"]);
}

proptest! {
    #![proptest_config(seeded(300))]
    #[test]
    fn a_damaged_timeline_is_refused_or_rendered(cut: prop::sample::Index, noise in prop::collection::vec(any::<u8>(), 0..40), keep_rest: bool) {
        let whole = include_bytes!("../formats/timeline-1.jsonl");
        let (start, rest) = whole.split_at(cut.index(whole.len()));
        let damaged = [start, &noise, if keep_rest { rest } else { &[] }].concat();
        match foreman::timeline::Timeline::read(damaged.as_slice()) {
            Ok(timeline) => prop_assert!(foreman::report::html(&timeline, &[]).unwrap().contains("</html>")),
            Err(error) => prop_assert!(["not a Foreman timeline", "is damaged", "upgrade"].iter().any(|cause| error.to_string().contains(cause))),
        }
    }
}

#[test]
fn a_dummy_key_that_equals_one_of_foremans_own_words_breaks_nothing() {
    let words = [
        "not-needed",
        "template",
        "START_WORKER",
        "turn_ended",
        "gates-open",
        "ready_to_finish",
        "completed",
    ];
    let mut project = Project::new();
    for (index, word) in words.iter().enumerate() {
        project.env(&format!("PROVIDER_{index}_API_KEY"), word);
    }
    project.set("writer", "template").run().finishes("proven");

    let mut action = Action::new(Project::new());
    action.project.set_keys(&words).set("writer", "template");
    action.dispatch().ends("FINISH", 0);
    assert_eq!(action.github.state().checks[0]["status"], "completed");
    assert_eq!(action.github.pulls().len(), 1);
}

#[test]
fn a_secret_in_a_setting_is_not_recorded_but_still_reaches_its_command() {
    let key = "Zq7-planted-Xk29";
    let mut project = Project::new();
    project
        .env("DEPLOY_KEY", key)
        .set("job", &format!("Use {key}."))
        .set("worker-args", "");
    project
        .set("verify", &format!("sh test.sh && test $DEPLOY_KEY = {key}"))
        .worker(&format!("{FIX} # {key}"));
    let run = project.run().finishes("proven");
    assert_has(&project.note("worker-1"), &[&format!("Use {key}.")]);
    for file in std::fs::read_dir(run.dir()).unwrap() {
        assert_lacks(
            &std::fs::read_to_string(file.unwrap().path()).unwrap(),
            &[key],
        );
    }
}
