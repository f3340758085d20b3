//! The verifier's probes, through the binary: what they show, what they block, and what they cost.

use foreman::model::{Event, FindingKind, Observed, ProbeFault, ProbeOutcome};
use serde_json::{Value, json};

use crate::support::{
    assert_has, assert_lacks,
    project::{Project, Run, hang_for},
};

const FIX: &str = "echo 'echo $(($1 + $2))' >add.sh";
/// Right but for a second argument of 0, which the old code got right and no test tries.
const BREAKS_ZERO: &str = "echo '[ $2 = 0 ] && echo 0 || echo $(($1 + $2))' >add.sh";

/// `add.sh` subtracts, and its one test does not notice. The verifier gives `verdicts` in turn, and
/// then repeats the last. Its prompts are the notes `review-N`.
fn project(worker: &str, verdicts: &[Value]) -> Project {
    let mut project = Project::with_files(
        "echo 'echo $(($1 - $2))' >add.sh; echo '[ $(sh add.sh 0 0) = 0 ]' >test.sh; seq 60 >other.txt",
    );
    for (index, verdict) in verdicts.iter().enumerate() {
        let file = project.notes.join(format!("verdict-{}", index + 1));
        std::fs::write(file, verdict.to_string()).unwrap();
    }
    let verifier = "echo >>$NOTES/reviews; n=$(wc -l <$NOTES/reviews); cp $NOTES/verifier-$FOREMAN_TURN $NOTES/review-$n
        cat $NOTES/verdict-$n 2>/dev/null || cat $(ls $NOTES/verdict-* | tail -1)";
    project
        .set("job", "Make add.sh add.")
        .agent(&format!("{worker}\necho Done."), verifier);
    project
}

fn adds(a: i32, b: i32) -> String {
    format!(
        "sum=$(sh add.sh {a} {b}); echo \"{a} + {b} gave $sum\"; [ $sum = {} ]",
        a + b
    )
}

fn met(probes: &[impl AsRef<str>]) -> Value {
    let requirements = probes.iter().enumerate().map(|(index, probe)| {
        json!({"requirement": format!("Requirement {index}"), "met": true, "probe": probe.as_ref()})
    });
    json!({"pass": true, "requirements": requirements.collect::<Vec<_>>()})
}

fn rejects(probe: &str) -> Value {
    json!({"pass": false, "findings": [{"path": "add.sh", "line": 1, "message": "Zero is lost.", "probe": probe}]})
}

fn reviews(project: &Project) -> usize {
    project.note("reviews").lines().count()
}

fn observed(run: &Run) -> Observed {
    run.timeline().ending().unwrap().observed.clone().unwrap()
}

#[test]
fn a_probe_proves_work_that_has_no_test_and_outweighs_the_judge() {
    let mut project = project(FIX, &[met(&[adds(1, 2), adds(5, 0)])]);
    project.judge(json!({"tests_sufficient": 0.1}));
    let run = project.run().finishes("proven");
    let requirements = observed(&run).requirements;
    let [shown, kept] = [0, 1].map(|index| requirements[index].probe.clone().unwrap());
    assert_eq!(shown.outcome(), ProbeOutcome::Shown);
    assert_eq!(kept.outcome(), ProbeOutcome::Kept);
    assert_eq!(shown.before.unwrap().output.as_str(), "1 + 2 gave -1");
    assert_eq!(shown.after.unwrap().output.as_str(), "1 + 2 gave 3");
}

#[test]
fn a_probe_that_only_runs_a_new_test_or_reads_the_text_is_no_proof() {
    let worker = format!("{FIX}; mkdir tests; echo '[ $(sh add.sh 5 0) = 5 ]' >tests/test_zero.sh");
    let through_a_program = "perl -0ne 'exit !/ \\+ /' add.sh";
    let verdict = met(&[
        "sh tests/test_zero.sh",
        "grep -q ' + ' add.sh",
        through_a_program,
    ]);
    let project = project(&worker, &[verdict]);
    let run = project.run().finishes("checked");
    let requirements = observed(&run).requirements;
    let faults = requirements
        .iter()
        .map(|it| it.probe.as_ref().unwrap().discarded);
    let reads_text = Some(ProbeFault::ReadsOnlyText);
    assert_eq!(faults.collect::<Vec<_>>(), [None, reads_text, reads_text]);
    assert_eq!(observed(&run).probes[0].outcome(), ProbeOutcome::Kept);
}

#[test]
fn a_regression_goes_back_with_its_output_and_no_review_is_paid_while_it_lasts() {
    let worker = format!(
        "case $FOREMAN_TURN in 1) {BREAKS_ZERO};; 2) echo '# Hm.' >>add.sh;; *) {FIX};; esac"
    );
    let mut first = met(&[adds(1, 2)]);
    first["findings"] =
        json!([{"message": "Zero is lost.", "blocking": false, "probe": adds(5, 0)}]);
    let project = project(&worker, &[first, met(&[adds(1, 2)])]);
    let run = project.run().finishes("proven");

    assert_eq!(
        run.actions(),
        "START START_VERIFIER RESUME RESUME START_VERIFIER FINISH"
    );
    for turn in ["worker-2", "worker-3"] {
        assert_has(
            &project.note(turn),
            &["Zero is lost.", "5 + 0 gave 0", "5 + 0 gave 5", "DISPUTE"],
        );
    }
    let sections = [
        "<last_review>",
        "Zero is lost.",
        "<changes_since_the_last_review>",
        "-[ $2 = 0 ]",
    ];
    assert_has(&project.note("review-2"), &sections);
    assert_eq!(observed(&run).fixed[0].message.as_str(), "Zero is lost.");
}

#[test]
fn a_dispute_gets_one_review_which_may_withdraw_the_probe() {
    let worker = format!("{FIX}; [ $FOREMAN_TURN = 1 ] || echo 'DISPUTE P1: the job says to add.'");
    let subtracts = "[ $(sh add.sh 3 1) = 2 ]";
    let mut withdrawal = met(&[adds(1, 2)]);
    withdrawal["withdrawn"] = json!([{"id": "P1", "reason": "It expects the old fault."}]);
    let withdrawn = project(&worker, &[rejects(subtracts), withdrawal]);
    let run = withdrawn.run().finishes("proven");
    assert_has(
        &withdrawn.note("review-2"),
        &["The agent disputes it: DISPUTE P1", "the job says to add"],
    );
    assert_eq!(
        observed(&run).verifier_remarks[0].kind,
        FindingKind::Withdrawn
    );

    let upheld = project(&worker, &[rejects(subtracts)]);
    upheld.run().escalates("no-progress");
    assert_eq!(reviews(&upheld), 2);
    assert_has(&upheld.note("worker-3"), &["upholds this probe"]);
}

#[test]
fn a_verdict_that_its_probe_contradicts_or_that_cannot_be_read_costs_no_turn() {
    let unreadable =
        json!({"pass": true, "requirements": [{"requirement": "It adds", "met": "mostly"}]});
    let wrong_probe = met(&["[ $(sh add.sh 1 2) = 4 ]"]);
    for (first, told) in [
        (rejects(&adds(5, 0)), "was not reproduced"),
        (wrong_probe, "whose probe fails on the work"),
        (unreadable, "`met` must be true or false"),
    ] {
        let project = project(FIX, &[first, met(&[adds(1, 2)])]);
        let run = project.run().finishes("proven");
        assert_eq!(run.actions(), "START START_VERIFIER START_VERIFIER FINISH");
        assert_has(&project.note("review-2"), &[told]);
    }
}

#[test]
fn a_later_verifier_cannot_block_for_old_lines_without_a_probe() {
    let worker = format!(
        "if [ $FOREMAN_TURN = 1 ]; then {BREAKS_ZERO}; echo 61 >>other.txt; else {FIX}; fi"
    );
    let late = json!({"pass": false, "findings": [{"path": "other.txt", "line": 61, "message": "I dislike it."}]});
    let project = project(&worker, &[rejects(&adds(5, 0)), late]);
    let run = project.run().finishes("checked");
    assert_eq!(
        run.actions(),
        "START START_VERIFIER RESUME START_VERIFIER START_VERIFIER FINISH"
    );
    assert_eq!(
        observed(&run).verifier_remarks[0].kind,
        FindingKind::Unconfirmed
    );
}

#[test]
fn a_probe_that_misbehaves_costs_only_itself() {
    let secret = "sk-ant-api03-Zq9xDummy7SecretVal42Zq9xDummy7SecretVal42";
    let leaves_files = format!(
        "[ ! -e junk ] && mkdir junk && touch junk/a && {}",
        adds(1, 2)
    );
    let cases = [
        (hang_for(40), Some(ProbeFault::Hung)),
        ("yes >&2".into(), Some(ProbeFault::Flooded)),
        (
            "cat $NOTES/key; sh add.sh 1 1".into(),
            Some(ProbeFault::Secret),
        ),
        (format!("echo {secret}"), Some(ProbeFault::Secret)),
        (
            format!("echo 'echo 7' >add.sh; {}", adds(3, 4)),
            Some(ProbeFault::EditedFiles),
        ),
        ("mkdir $NOTES/once".into(), Some(ProbeFault::TwoResults)),
        ("echo 'unclosed".into(), Some(ProbeFault::SyntaxError)),
        (
            "grep -q ' - ' add.sh".into(),
            Some(ProbeFault::ReadsOnlyText),
        ),
        ("no-such-program".into(), Some(ProbeFault::MissingCommand)),
        (format!("#{}", "x".repeat(9000)), Some(ProbeFault::TooLong)),
        (leaves_files.clone(), None),
        (format!("{leaves_files} # Again."), None),
        (format!("touch add.sh; {}", adds(2, 2)), None),
    ];
    let (scripts, expected): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
    let mut project = project(FIX, &[met(&scripts)]);
    project.env("ANTHROPIC_API_KEY", secret);
    std::fs::write(project.notes.join("key"), secret).unwrap();
    let run = project.run().finishes("proven");

    let requirements = observed(&run).requirements;
    let faults = requirements
        .iter()
        .map(|it| it.probe.as_ref().unwrap().discarded);
    assert_eq!(faults.collect::<Vec<_>>(), expected);
    assert_eq!(reviews(&project), 1);
    assert_lacks(&run.file("timeline.jsonl"), &[secret]);
    assert_has(&run.report(), &["it hung", "it edited the project"]);
}

#[test]
fn each_probe_gets_fresh_services_and_starts_no_verify() {
    let uses_the_database = |a| {
        format!(
            "[ ! -s $NOTES/db ] && echo row >$NOTES/db && {}",
            adds(a, 2)
        )
    };
    let mut project = project(FIX, &[met(&[uses_the_database(1), uses_the_database(2)])]);
    project
        .set("reset", ": >$NOTES/db")
        .set("verify", "echo >>$NOTES/starts; sh test.sh");
    let run = project.run().finishes("proven");
    assert!(
        observed(&run)
            .probes
            .iter()
            .all(|it| it.outcome() == ProbeOutcome::Shown)
    );
    assert_eq!(project.note("db"), "");
    let counted = run
        .timeline()
        .records
        .into_iter()
        .map(|record| match record.event {
            Event::BaselineEnded(baseline) => baseline.cost.runs,
            Event::Inspected(inspection) => inspection.cost.runs,
            Event::Proved(proof) => proof.cost.runs,
            _ => 0,
        });
    assert_eq!(project.note("starts").len(), counted.sum::<usize>());
}

#[test]
fn the_verifier_runs_a_command_on_the_old_code_in_one_step() {
    let worker =
        format!("{FIX}; rm other.txt; mkdir -p 'new dir'; echo 1 >'new dir/a b'; echo Done.");
    let verifier = r#"old=$(grep -o '[^`]*/on-old-code' $NOTES/verifier-1 | head -1)
        show='sh add.sh 3 1; ls; exit 7'
        { $old "$show"; echo $?; $old sh add.sh 9 1; sh -c "$show"; git status --short; } >$NOTES/seen 2>&1
        echo '{"pass": true}'"#;
    let mut project = project(FIX, &[]);
    project.agent(&worker, verifier).run().finishes("checked");
    let expected = "2\nadd.sh\nother.txt\ntest.sh\n7\n8\n4\nadd.sh\nnew dir\ntest.sh\n";
    assert_eq!(project.note("seen"), expected);
}

#[test]
fn a_probe_proves_no_move() {
    let worker = "git mv add.sh sum.sh; sed -i s/add.sh/sum.sh/ test.sh";
    let project = project(worker, &[met(&["[ $(sh sum.sh 3 1) = 2 ]"])]);
    let run = project.run().finishes("checked");
    assert_eq!(observed(&run).probes[0].outcome(), ProbeOutcome::Shown);
}

#[test]
fn work_that_makes_an_earlier_probe_flood_does_not_escape_it() {
    let floods = "echo '[ $1 = 5 ] && yes >&2 || echo $(($1 + $2))' >add.sh";
    let worker = format!("if [ $FOREMAN_TURN = 1 ]; then {BREAKS_ZERO}; else {floods}; fi");
    let project = project(&worker, &[rejects(&adds(5, 0)), met(&[adds(1, 2)])]);
    project.run().escalates("no-progress");
    assert_eq!(reviews(&project), 1);
}

#[test]
fn a_draft_does_not_stand_in_for_a_verdict_that_is_not_valid_json() {
    let reply = r#"At first I thought {"pass": true}. {"pass": false, "findings": [{"message": "No \d is matched."}]}"#;
    let mut project = project(FIX, &[]);
    project.agent(
        &format!("{FIX}; echo Done."),
        &format!("cat <<'END'\n{reply}\nEND"),
    );
    project.run().escalates("no-verdict");
    assert_has(
        &project.note("verifier-1"),
        &["is not valid JSON", "is matched."],
    );
}

#[test]
fn a_probe_never_runs_the_program_that_another_tree_has_built() {
    let build = "mkdir -p target/debug && cp add.sh target/debug/sum && chmod +x target/debug/sum";
    let runs = "[ \"$(target/debug/sum 1 2)\" = 3 ]";
    let mut project = project(FIX, &[met(&[runs, &format!("{build} && {runs}")])]);
    project.commit("touch Cargo.toml; echo target >.gitignore");
    project.set("verify", &format!("{build} && sh test.sh"));
    let requirements = observed(&project.run().finishes("proven")).requirements;
    let [stale, built] = [0, 1].map(|index| requirements[index].probe.clone().unwrap());
    assert_eq!(stale.discarded, Some(ProbeFault::MissingCommand));
    assert_eq!(built.outcome(), ProbeOutcome::Shown);
}

#[test]
fn objections_that_never_reproduce_go_to_a_person_whose_one_approval_is_enough() {
    let mut project = project(FIX, &[rejects(&adds(5, 0))]);
    let run = project.set("judge", "rules").run().escalates("no-verdict");
    assert_has(&run.report(), &["Zero is lost.", "5 + 0 gave 5"]);
    project.resume(&["--approve"]).finishes("checked");
}
