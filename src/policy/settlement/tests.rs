//! Tests each row of the table of probes, on the first try and on the last.

use super::*;
use crate::model::{Exit, ProbeFault, ProbeId, ProbeRun, Requirement, Withdrawal};

const PASSES: i32 = 0;
const FAILS: i32 = 1;

fn probe(id: u32, before: i32, after: i32) -> Probe {
    let run = |code| ProbeRun {
        exit: Exit::Code(code),
        output: Redacted::default(),
    };
    Probe {
        id: ProbeId(id),
        before: Some(run(before)),
        after: Some(run(after)),
        ..Probe::default()
    }
}

fn finding(kind: FindingKind, probe: Option<Probe>) -> Finding {
    let mut finding = Finding::new(kind, Redacted::default(), 1, Redacted::default());
    finding.probe = probe.map(Box::new);
    finding
}

fn met(probe: Probe) -> VerifierVerdict {
    let requirement = Requirement {
        met: true,
        probe: Some(probe),
        ..Requirement::default()
    };
    VerifierVerdict {
        pass: true,
        requirements: vec![requirement],
        ..VerifierVerdict::default()
    }
}

fn rejects(probes: &[Option<Probe>]) -> VerifierVerdict {
    let findings = probes
        .iter()
        .map(|it| finding(FindingKind::Verifier, it.clone()));
    VerifierVerdict {
        findings: findings.collect(),
        ..VerifierVerdict::default()
    }
}

fn remarks(pass: bool, kind: FindingKind, probe: Option<Probe>) -> VerifierVerdict {
    VerifierVerdict {
        pass,
        remarks: vec![finding(kind, probe)],
        ..VerifierVerdict::default()
    }
}

/// The flaws of a refused verdict, or else `pass` or `reject` with the kinds of its findings and remarks.
fn in_short(settlement: &Settlement) -> String {
    match settlement {
        Settlement::Refused(flaws) => format!("{flaws:?}"),
        Settlement::Accepted(verdict) => {
            let all = verdict.findings.iter().chain(&verdict.remarks);
            let word = if verdict.pass { "pass" } else { "reject" };
            all.fold(word.into(), |text, it| format!("{text} {}", it.kind))
        }
    }
}

fn on_both_tries(stated: &VerifierVerdict, standing: &StandingProbes) -> [String; 2] {
    [false, true].map(|is_last| in_short(&settle(stated, standing, None, is_last)))
}

#[track_caller]
fn assert_settles(stated: &VerifierVerdict, first: &str, last: &str) {
    assert_eq!(
        on_both_tries(stated, &StandingProbes::default()),
        [first, last]
    );
}

fn hung() -> Probe {
    Probe {
        discarded: Some(ProbeFault::Hung),
        ..probe(9, FAILS, FAILS)
    }
}

#[test]
fn a_requirement_is_met_unless_its_probe_fails() {
    assert_settles(&met(probe(1, FAILS, PASSES)), "pass", "pass");
    assert_settles(&met(probe(1, PASSES, PASSES)), "pass", "pass");
    assert_settles(&met(hung()), "pass", "pass");
    assert_settles(
        &met(probe(1, FAILS, FAILS)),
        "{MetButFails}",
        "reject verifier",
    );
}

#[test]
fn a_rejection_counts_unless_its_probes_pass() {
    let [passes, fails] = [probe(1, PASSES, PASSES), probe(2, FAILS, FAILS)].map(Some);
    assert_settles(&rejects(&[]), "reject", "reject");
    for probe in [None, Some(hung()), fails.clone()] {
        assert_settles(&rejects(&[probe]), "reject verifier", "reject verifier");
    }
    let (again, in_part) = ("{NotReproduced}", "reject verifier unconfirmed");
    assert_settles(&rejects(std::slice::from_ref(&passes)), again, again);
    assert_settles(&rejects(&[passes.clone(), None]), again, in_part);
    assert_settles(&rejects(&[passes, fails]), in_part, in_part);
}

#[test]
fn a_finding_under_a_pass_blocks_only_if_its_probe_fails() {
    let under_a_pass = |probe| VerifierVerdict {
        pass: true,
        ..rejects(&[Some(probe)])
    };
    let (blocks, is_told) = ("reject verifier", "pass fault-nearby");
    assert_settles(&under_a_pass(probe(1, FAILS, FAILS)), blocks, blocks);
    assert_settles(&under_a_pass(hung()), is_told, is_told);
}

#[test]
fn a_remark_blocks_only_as_a_regression() {
    let nearby = |before, after| {
        remarks(
            true,
            FindingKind::FaultNearby,
            Some(probe(1, before, after)),
        )
    };
    let (blocks, is_told) = ("reject verifier", "pass fault-nearby");
    assert_settles(&nearby(PASSES, FAILS), blocks, blocks);
    assert_settles(&nearby(FAILS, FAILS), is_told, is_told);
    assert_settles(
        &nearby(PASSES, PASSES),
        "{NotReproduced}",
        "pass unconfirmed",
    );
    let mut rejection = remarks(false, FindingKind::FaultNearby, None);
    assert_settles(&rejection, "{NothingBlocks}", "{NothingBlocks}");
    rejection.requirements = met(probe(1, FAILS, PASSES)).requirements;
    assert_settles(&rejection, "{NothingBlocks}", is_told);
    assert_settles(
        &remarks(false, FindingKind::Unconfirmed, None),
        "{RaisedLate}",
        "pass unconfirmed",
    );
}

#[test]
fn an_earlier_probe_that_fails_blocks_until_it_is_withdrawn() {
    let mut standing = StandingProbes::default();
    standing.adopt(&rejects(&[Some(probe(1, PASSES, FAILS))]));
    let mut stated = met(probe(2, FAILS, PASSES));
    assert_eq!(
        on_both_tries(&stated, &standing),
        ["{IgnoresAProbe}", "reject verifier"]
    );

    stated.withdrawn.push(Withdrawal {
        id: ProbeId(1),
        reason: Redacted::literal("The job asks for that."),
    });
    assert_eq!(on_both_tries(&stated, &standing), ["pass", "pass"]);
    standing.adopt(&stated);
    assert_eq!(standing.failing(), []);
    assert_eq!(standing.withdrawn()[0].kind, FindingKind::Withdrawn);
}

#[test]
fn a_failing_probe_that_is_dropped_and_not_replaced_is_a_remark() {
    let refused = met(probe(1, FAILS, FAILS));
    let settled = |stated| {
        in_short(&settle(
            &stated,
            &StandingProbes::default(),
            Some(&refused),
            true,
        ))
    };
    assert_eq!(settled(met(probe(2, FAILS, PASSES))), "pass");
    let mut without = refused.clone();
    without.requirements[0].probe = None;
    assert_eq!(settled(without), "pass unconfirmed");
}

#[test]
fn an_unmet_requirement_that_a_later_pass_leaves_out_is_a_remark() {
    let later = met(probe(1, FAILS, PASSES));
    let mut earlier = later.clone();
    earlier.requirements.push(Requirement {
        text: Redacted::literal("It is documented"),
        ..Requirement::default()
    });
    assert_eq!(dropped_requirements(&earlier, &later).len(), 1);
    earlier.requirements.remove(0);
    assert_eq!(dropped_requirements(&earlier, &later), []);
}
