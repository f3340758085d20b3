//! The open points and the pages, for endings that are made by hand and put in a stored run.

use pulldown_cmark::{Options, Parser, Tag};

use super::{
    html, markdown,
    open_points::{OpenPointKind as Kind, open_points},
    pull_request::{self, PullText},
    question, status, terminal,
};
use crate::{
    model::{
        Event, Exit, Finding, FindingKind, Gate, GateState, Observed, Outcome, PackageChange,
        Probe, ProbeFault, ProbeRun, Requirement, RunSummary, UnrunFiles,
    },
    secrets::{Redacted, Redactor},
    timeline::Timeline,
};

const STORED_RUN: &str =
    include_str!("../../tests/formats/runs-2/finish-after-a-rejection/timeline.jsonl");

fn text(text: &str) -> Redacted {
    Redactor::new([]).redact(text)
}

/// A FINISH with one requirement that was shown, after `edit` has changed its ending.
fn run(edit: impl FnOnce(&mut RunSummary, &mut Observed)) -> Timeline {
    let mut timeline = Timeline::read(STORED_RUN.as_bytes()).unwrap();
    let Event::Ended(ending) = &mut timeline.records.last_mut().unwrap().event else {
        panic!("the stored run has no ending");
    };
    let mut observed = ending.observed.take().unwrap();
    observed.requirements = vec![probed(1, 0)];
    edit(ending, &mut observed);
    ending.observed = Some(observed);
    timeline
}

/// A probe that exits with `before` on the old code, and with `after` on the work.
fn probe(before: i32, after: i32) -> Probe {
    let run = |code| ProbeRun {
        exit: Exit::Code(code),
        output: text(if code == 0 {
            "sum 3\n"
        } else {
            "sum -1\r\nAssertionError\r\n"
        }),
    };
    Probe {
        claim: text("add() adds"),
        script: text("python3 try_add.py 1 2"),
        before: Some(run(before)),
        after: Some(run(after)),
        is_proof: before != 0 && after == 0,
        ..Probe::default()
    }
}

fn read_only() -> Requirement {
    Requirement {
        text: text("add() adds"),
        met: true,
        ..Requirement::default()
    }
}

fn probed(before: i32, after: i32) -> Requirement {
    Requirement {
        probe: Some(probe(before, after)),
        ..read_only()
    }
}

fn tested() -> Requirement {
    Requirement {
        test: Some(text("test_add")),
        test_passed: true,
        ..read_only()
    }
}

fn discarded(fault: ProbeFault) -> Requirement {
    let mut requirement = probed(1, 0);
    requirement.probe.as_mut().unwrap().discarded = Some(fault);
    requirement
}

fn finding(kind: FindingKind, probe: Option<Probe>) -> Finding {
    let mut finding = Finding::new(kind, text("app.py"), 2, text("add(5, 0) gives 0."));
    finding.probe = probe.map(Box::new);
    finding
}

fn package(name: &str, before: Option<&str>, after: &str) -> PackageChange {
    PackageChange {
        name: text(name),
        path: text("package.json"),
        before: before.map(text),
        after: Some(text(after)),
        is_direct: true,
        is_older: before > Some(after),
    }
}

fn set_gate(ending: &mut RunSummary, gate: Gate, state: GateState) {
    let report = &mut ending.gates[gate as usize];
    report.state = state;
    report.detail = "Approved by ann.".into();
}

fn kinds(timeline: &Timeline) -> Vec<Kind> {
    open_points(timeline).iter().map(|it| it.kind).collect()
}

fn pull(timeline: &Timeline, limit: usize) -> String {
    let text = PullText {
        description: "`add()` subtracted. It now adds.",
        ..PullText::default()
    };
    pull_request::render(timeline, text, limit)
}

/// A FINISH with every kind of point that one can have, in no order.
fn with_everything_open() -> Timeline {
    run(|ending, observed| {
        let reason = text("The job asks for it.");
        ending.findings = vec![
            finding(FindingKind::AssertionChanged, None).with_clearance(Some(&reason)),
            finding(FindingKind::ProtectedPath, None),
        ];
        set_gate(ending, Gate::ProtectedPaths, GateState::Waived);
        observed.verifier_remarks = vec![
            finding(FindingKind::NeedlessChange, None),
            finding(FindingKind::FaultNearby, Some(probe(1, 1))),
            finding(FindingKind::Unconfirmed, None),
            finding(FindingKind::Withdrawn, Some(probe(0, 1))).with_clearance(Some(&reason)),
        ];
        let mut long = probed(0, 0);
        long.probe.as_mut().unwrap().script = text(&"python3 try_add.py\n".repeat(7));
        let others = [long, tested(), discarded(ProbeFault::Hung)];
        observed.requirements.extend(others);
        observed.fixed = vec![finding(FindingKind::Verifier, Some(probe(0, 0)))];
        observed.notes = vec![finding(FindingKind::AssertionChanged, None)];
        let proof = observed.proof.as_mut().unwrap();
        proof.unrun_source = vec![text("add.c"), text("sub.c")];
        proof.new_tests = vec![text("test_add")];
        observed.dependencies.packages = vec![
            package("left-pad", None, "1.3.0"),
            package("react", Some("19.0.0"), "18.3.1"),
            package("vite", Some("6.0.0"), "7.0.0"),
        ];
        observed.dependencies.count = 3;
        observed.dependencies.install = Some(text("npm ci"));
    })
}

#[test]
fn the_first_line_claims_no_more_than_was_run() {
    let (shown, kept) = (|| probed(1, 0), || probed(0, 0));
    for (requirements, line) in [
        (
            vec![shown()],
            "The job's one requirement was shown by running it",
        ),
        (
            vec![shown(); 3],
            "All 3 requirements were shown by running them",
        ),
        (vec![kept(); 2], "Both requirements hold as they did before"),
        (vec![tested(); 2], "Both requirements have a passing test"),
        (
            vec![tested(), shown(), shown()],
            "All 3 requirements hold when run: 2 shown, 1 tested",
        ),
        (vec![shown(), read_only()], "1 point to check"),
        (
            vec![probed(0, 1), discarded(ProbeFault::Flooded)],
            "2 points to check",
        ),
        (vec![], "1 point to check"),
    ] {
        let timeline = run(|_, observed| observed.requirements = requirements);
        assert_eq!(status::conclusion(&timeline), line);
    }
}

#[test]
fn a_passing_test_does_not_outweigh_a_failing_probe() {
    let requirement = Requirement {
        probe: Some(probe(1, 1)),
        ..tested()
    };
    let timeline = run(|_, observed| observed.requirements = vec![requirement]);
    assert_eq!(kinds(&timeline), [Kind::RequirementNotMet]);
}

#[test]
fn a_run_that_did_not_finish_always_has_a_point() {
    let mut timeline = run(|ending, _| ending.outcome = Outcome::Cancelled);
    assert_eq!(kinds(&timeline), [Kind::Unfinished]);
    timeline.records.pop();
    assert_eq!(kinds(&timeline), [Kind::Unfinished]);
}

#[test]
fn a_failing_probe_is_one_point_wherever_it_is_recorded() {
    for findings in [
        vec![],
        vec![finding(FindingKind::Verifier, Some(probe(0, 1)))],
    ] {
        let timeline = run(|ending, observed| {
            set_gate(ending, Gate::Verifier, GateState::Failed);
            ending.findings = findings;
            observed.requirements.clear();
            ending.outcome = Outcome::Escalate;
            observed.probes = vec![probe(0, 1), probe(1, 0)];
        });
        assert_eq!(kinds(&timeline), [Kind::Finding]);
    }
}

#[test]
fn an_earlier_probe_that_now_hangs_is_open() {
    let timeline = run(|_, observed| {
        observed.requirements = vec![tested()];
        observed.probes.extend(discarded(ProbeFault::Hung).probe);
    });
    assert_eq!(kinds(&timeline), [Kind::Unconfirmed]);
    assert!(pull(&timeline, usize::MAX).contains("because it hung"));
}

#[test]
fn work_that_only_a_probe_proves_is_not_called_unproven() {
    let timeline = run(|_, observed| {
        let proof = observed.proof.as_mut().unwrap();
        proof.proven = false;
        proof.detail = "Not proven by `verify`: no test is new.".into();
    });
    let page = pull(&timeline, usize::MAX);
    assert!(page.contains("**Proof:** Proven by 1 probe") && page.contains("no test is new."));
}

#[test]
fn a_verify_that_fails_is_open_even_if_that_is_allowed_or_waived() {
    for (state, kind) in [
        (GateState::Failed, Kind::VerifyFails),
        (GateState::Passed, Kind::OldFailures),
        (GateState::Waived, Kind::Waived),
    ] {
        let timeline = run(|ending, observed| {
            set_gate(ending, Gate::Verify, state);
            observed.after.as_mut().unwrap().exit = Exit::Code(1);
        });
        assert_eq!(kinds(&timeline), [kind], "{state}");
    }
}

#[test]
fn unrun_source_is_named_once_from_either_field() {
    let timeline = run(|_, observed| {
        let proof = observed.proof.as_mut().unwrap();
        proof.unrun_source = vec![text("a.c")];
        proof.unrun = Some(UnrunFiles {
            paths: vec![text("a.c"), text("b.c")],
            are_migrations: false,
        });
    });
    assert_eq!(open_points(&timeline)[0].names, ["a.c", "b.c"]);
}

#[test]
fn two_lines_of_verify_stay_two_lines() {
    let mut timeline = run(|_, _| {});
    timeline.start.settings.verify = Some(text("echo lint\r\nsh check.sh\n"));
    assert!(pull(&timeline, usize::MAX).contains("  echo lint\n  sh check.sh\n"));
    assert!(terminal::after_the_headline(&timeline).contains("| echo lint\n        | sh check.sh"));
    let page = html(&timeline, &[]).unwrap();
    assert!(page.contains(">echo lint\nsh check.sh</pre>"));
}

#[test]
fn a_probe_stays_text_in_every_format() {
    let hostile =
        "```\n</details><img src=x>\n\n# @ann Fixes #1\r::error::x\n<!-- foreman:1 x -->\n";
    let timeline = run(|_, observed| {
        let probe = observed.requirements[0].probe.as_mut().unwrap();
        probe.script = text(&hostile.repeat(2));
        probe.before.as_mut().unwrap().output = text(hostile);
        probe.after.as_mut().unwrap().output = text("` <img src=x>");
    });
    let page = pull(&timeline, usize::MAX);
    let mut is_in_a_block = false;
    for event in Parser::new_ext(&page, Options::all()) {
        match event {
            pulldown_cmark::Event::Start(tag) => is_in_a_block = matches!(tag, Tag::CodeBlock(_)),
            pulldown_cmark::Event::Code(_) => {}
            other => assert!(
                is_in_a_block || !format!("{other:?}").contains("img"),
                "{page}"
            ),
        }
    }
    for active in ["@ann", "Fixes #1", "<!--"] {
        assert!(!page.contains(active), "{active}");
    }
    assert!(!html(&timeline, &[]).unwrap().contains("<img"));
    let summary = terminal::after_the_headline(&timeline);
    assert!(summary.lines().all(|it| !it.trim_start().starts_with("::")));
}

#[test]
fn a_page_that_must_be_short_keeps_the_worst_points_and_closes_its_blocks() {
    let mut flood = probe(0, 1);
    flood.script = text(&"a long line of a script\n".repeat(400));
    flood.after.as_mut().unwrap().output = text(&"é".repeat(4000));
    let timeline = run(|ending, observed| {
        set_gate(ending, Gate::Verifier, GateState::Failed);
        ending.findings = vec![finding(FindingKind::Verifier, Some(flood.clone()))];
        observed.verifier_remarks = vec![finding(FindingKind::FaultNearby, Some(flood)); 200];
    });
    for limit in [60_000, 20_000, 3000] {
        let issue = question::render(&timeline, timeline.ending().unwrap(), "", limit);
        for page in [pull(&timeline, limit), issue] {
            assert!(page.len() <= limit);
            assert!(page.contains("**Regression:**"), "{page}");
            assert_eq!(page.matches("```").count() % 2, 0);
            assert_eq!(
                page.matches("<details>").count(),
                page.matches("</details>").count()
            );
        }
    }
}

#[test]
fn pages() {
    let (settled, open) = (run(|_, _| {}), with_everything_open());
    let report = html(&open, &[]).unwrap();
    let (body, gates) = (report.find("<body>"), report.find("<h2>Gates"));
    let pages = [
        markdown::title(&settled),
        pull(&settled, usize::MAX),
        pull(&open, usize::MAX),
        status::headline(&open) + &terminal::after_the_headline(&open),
        report[body.unwrap()..gates.unwrap()].to_owned(),
        serde_json::to_string(&open_points(&open))
            .unwrap()
            .replace(",{", ",\n{"),
    ];
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true, filters => vec![(r"(?m) +$", "")]}, {
        insta::assert_snapshot!("pages", pages.join("\n\n=====\n\n"));
    });
}
