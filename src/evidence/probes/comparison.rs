//! Chooses the trees on which each probe runs, and says what its runs come to.
//!
//! A *probe* is a short script of the verifier's, the agent that reviews the *work*. It runs once on
//! the work and once on the *old code*. A result that decides something, by proving the work or by
//! holding it back, has to come twice. All probes run on one tree before the next, since a switch of
//! trees may cost a build.

use anyhow::Result;

use super::{launcher::ProbeLauncher, text_search};
use crate::{
    evidence::{checks::WorkDiff, project::Project, verify::Target},
    model::{Exit, Probe, ProbeFault, ProbeOutcome, ProbeRun},
};

/// Fills in the results of `probes` for `work`, whose changes are `diff`. Each then has a run on the
/// work, or a reason why it is discarded.
pub async fn run(
    project: &Project,
    launcher: ProbeLauncher<'_>,
    work: &Target,
    diff: &WorkDiff,
    probes: &mut [Probe],
) -> Result<()> {
    let mut comparison = ProbeComparison {
        launcher,
        base: Target::base(&project.repo),
        work,
        probes,
    };
    comparison.run_on_the_work().await;
    comparison.run_on_the_old_code().await;
    comparison.confirm_on_the_old_code(diff).await;
    comparison.discard_text_searches(project, diff).await?;
    comparison.confirm_on_the_work().await;
    Ok(())
}

/// The probes of one request, with the results so far.
struct ProbeComparison<'a, 'room> {
    launcher: ProbeLauncher<'room>,
    base: Target,
    work: &'a Target,
    probes: &'a mut [Probe],
}

impl ProbeComparison<'_, '_> {
    async fn run_on_the_work(&mut self) {
        for probe in self.probes.iter_mut() {
            match self.launcher.run(self.work, &probe.script).await {
                Ok(run) => probe.after = Some(run),
                Err(fault) => probe.discarded = Some(fault),
            }
            // Status 2 is bash's for a script that it cannot parse, and that of many programs too.
            if probe
                .after
                .as_ref()
                .is_some_and(|it| it.exit == Exit::Code(2))
            {
                let parse = shell_words::join(["bash", "-O", "extglob", "-n", "-c", &probe.script]);
                let parsed = self.launcher.run(self.work, &parse).await;
                if parsed.is_ok_and(|run| run.exit == Exit::Code(2)) {
                    probe.discarded = Some(ProbeFault::SyntaxError);
                }
            }
        }
    }

    async fn run_on_the_old_code(&mut self) {
        for probe in self.probes.iter_mut().filter(|it| it.discarded.is_none()) {
            if self.base.tree == self.work.tree {
                probe.before.clone_from(&probe.after);
            } else {
                match self.launcher.run(&self.base, &probe.script).await {
                    Ok(run) => probe.before = Some(run),
                    Err(fault @ (ProbeFault::Secret | ProbeFault::EditedFiles)) => {
                        probe.discarded = Some(fault);
                    }
                    // The old code may hang or flood, if the job is to mend that. Its result on the
                    // work still holds.
                    Err(_) => {}
                }
            }
            // A command that the old code has and the work lacks is the work's fault.
            let lacks_a_command = probe.after.as_ref().is_some_and(lacks_a_command);
            if lacks_a_command && probe.outcome() == ProbeOutcome::Fails {
                probe.discarded = Some(ProbeFault::MissingCommand);
            }
        }
    }

    /// Runs each probe again whose two results differ, and finds those that prove the work.
    ///
    /// A probe that only runs a new test fails on the old code because the test is missing there. So
    /// it is a proof only if it also fails on the old code with the work's tests.
    async fn confirm_on_the_old_code(&mut self, diff: &WorkDiff) {
        for probe in with_outcome(self.probes, ProbeOutcome::Regression) {
            expect(&mut self.launcher, &self.base, probe, true).await;
        }
        // Code that was only moved fails on the old code by its old name, which proves nothing.
        let changes_the_source = diff.with_old_code != self.work.tree && !diff.is_only_a_move();
        let has_new_tests = diff.with_old_code != self.base.tree;
        let only_adds_tests = diff.edited_checks().all(|file| file.old.is_none());
        for probe in with_outcome(self.probes, ProbeOutcome::Shown) {
            if changes_the_source && has_new_tests {
                let with_new_tests = self.base.with_tree(&diff.with_old_code);
                let run = self.launcher.run(&with_new_tests, &probe.script).await;
                match run {
                    Ok(run) if !run.exit.passed() => probe.is_proof = true,
                    // The old code lacked only the test, so the behaviour is kept and not new.
                    Ok(run) if only_adds_tests => probe.before = Some(run),
                    _ => {}
                }
            } else {
                let is_confirmed = expect(&mut self.launcher, &self.base, probe, false).await;
                probe.is_proof = is_confirmed && changes_the_source;
            }
        }
    }

    /// Discards the probes that look at the code and do not run it, where they would show a requirement
    /// or overrule the verifier. One that fails on both versions does neither.
    async fn discard_text_searches(&mut self, project: &Project, diff: &WorkDiff) -> Result<()> {
        for probe in self.probes.iter_mut() {
            let would_count = probe.passes() || probe.outcome() == ProbeOutcome::Regression;
            if would_count && text_search::runs_no_program(probe) {
                probe.discarded = Some(ProbeFault::ReadsOnlyText);
            }
        }
        let shown = with_outcome(self.probes, ProbeOutcome::Shown);
        let suspects: Vec<_> = shown
            .filter(|it| text_search::names_changed_code(it, diff))
            .collect();
        if suspects.is_empty() {
            return Ok(());
        }
        let broken = text_search::with_code_that_cannot_run(&project.repo, self.work, diff)?;
        for probe in suspects {
            let run = self.launcher.run(&broken, &probe.script).await;
            let Some(run) = run.ok().filter(|run| run.exit.passed()) else {
                continue;
            };
            probe.is_proof = false;
            // A probe that expects an error passes here too, but it prints another one.
            if probe.after.as_ref() == Some(&run) {
                probe.discarded = Some(ProbeFault::ReadsOnlyText);
            }
        }
        Ok(())
    }

    async fn confirm_on_the_work(&mut self) {
        for probe in self.probes.iter_mut() {
            if probe.fails() || probe.outcome() == ProbeOutcome::Shown {
                let passed = probe.passes();
                probe.is_proof &= expect(&mut self.launcher, self.work, probe, passed).await;
            }
        }
    }
}

/// Whether bash could not find a program. Inside `$(…)` or a pipeline, only its message shows that.
fn lacks_a_command(run: &ProbeRun) -> bool {
    let is_the_message = |line: &str| {
        line.contains("bash: line ")
            && (line.ends_with(": command not found")
                || line.ends_with(": No such file or directory"))
    };
    run.exit.is_missing_command() || run.output.lines().any(is_the_message)
}

fn with_outcome(probes: &mut [Probe], outcome: ProbeOutcome) -> impl Iterator<Item = &mut Probe> {
    probes.iter_mut().filter(move |it| it.outcome() == outcome)
}

/// Runs `probe` again on `target`, where it has `passed` or failed before, and discards it if it now
/// does otherwise. Returns whether the result was seen again.
async fn expect(
    launcher: &mut ProbeLauncher<'_>,
    target: &Target,
    probe: &mut Probe,
    passed: bool,
) -> bool {
    match launcher.run(target, &probe.script).await {
        Ok(run) if run.exit.passed() == passed => return true,
        Ok(_) => probe.discarded = Some(ProbeFault::TwoResults),
        // These are no fault of the probe's, so its first result stands.
        Err(ProbeFault::OutOfTime | ProbeFault::NotPrepared) => {}
        Err(fault) => probe.discarded = Some(fault),
    }
    false
}
