//! Which probes a run leaves to a later run of its job, in the CLI and in the GitHub Action alike.
//!
//! A *probe* is a script with which the verifier, the agent that reviews the work, tested one claim.
//! A resume or a follow-up runs the earlier ones again, so that its worker cannot quietly break what
//! was shown before. The *timeline* is the record of a run.

use crate::{
    model::{Continues, Probe},
    policy::Policy,
    secrets::Redactor,
    timeline::Timeline,
};

/// The most bytes of claims and scripts that are kept. They have to fit in a post on GitHub beside
/// its report, and must not grow without end over a chain of runs.
const MAX_KEPT_BYTES: usize = 32 * 1024;

/// The probes for a run that goes on from `timeline`, without their results. Those that matter most
/// come first.
pub fn after(timeline: &Timeline) -> Vec<Probe> {
    let observed = timeline.ending().and_then(|it| it.observed.as_ref());
    within_the_limit(match observed {
        Some(observed) => observed.probes.clone(),
        // The run was killed, or ended in mid-turn. A replay of its events through the policy, which
        // takes the run's decisions, finds the probes that it had then.
        None => Policy::restore(timeline).probes(),
    })
}

/// `continues` with only the stored probes that the new run may record and run.
///
/// A value may have become a secret since a probe was stored. With a mask in its place the script
/// would test something else, so such a probe is left out.
pub fn admit(continues: Option<Continues>, redactor: &Redactor) -> Option<Continues> {
    let mut continues = continues?;
    continues.probes = within_the_limit(continues.probes);
    continues.probes.retain(|probe| {
        !redactor.has_a_secret(&probe.claim) && !redactor.has_a_secret(&probe.script)
    });
    Some(continues)
}

/// As many of `probes` as fit. Each is whole or left out, since a part of a script would test
/// something else.
fn within_the_limit(mut probes: Vec<Probe>) -> Vec<Probe> {
    // One that fails shows a fault that is still in the work.
    probes.sort_by_key(|probe| !probe.fails());
    let mut room = MAX_KEPT_BYTES;
    let mut kept = Vec::new();
    for probe in probes {
        if let Some(left) = room.checked_sub(probe.claim.len() + probe.script.len()) {
            room = left;
            kept.push(probe.without_results());
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{Exit, ProbeRun, RunId};

    fn probe(claim: &str, script_bytes: usize, exit: i32) -> Probe {
        let stated = json!({"claim": claim, "script": "x".repeat(script_bytes)});
        Probe {
            after: Some(ProbeRun {
                exit: Exit::Code(exit),
                output: Default::default(),
            }),
            ..serde_json::from_value(stated).unwrap()
        }
    }

    #[test]
    fn a_stored_probe_loses_its_results_and_is_left_out_if_it_has_a_secret() {
        let secret = "s3cr3t-t0ken-va1ue";
        let probes = vec![
            probe(secret, 9, 0),
            probe("b", 9, 0),
            probe("c", MAX_KEPT_BYTES, 1),
        ];
        let stored = Continues {
            probes: probes.clone(),
            ..Continues::run(&RunId::generate())
        };
        let admitted = admit(Some(stored), &Redactor::new([secret.into()])).unwrap();
        assert_eq!(admitted.probes, [probes[1].without_results()]);
    }

    #[test]
    fn a_failing_probe_is_kept_first_and_none_in_part() {
        let large = MAX_KEPT_BYTES * 2 / 3;
        let probes = [probe("a", large, 0), probe("b", 9, 0), probe("c", large, 1)];
        assert_eq!(
            within_the_limit(probes.to_vec()),
            [probes[2].without_results(), probes[1].without_results()]
        );
    }
}
