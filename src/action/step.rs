//! The action's main step, from the runner's variables to the outputs.
//!
//! [`main_step`] is the outline of the whole action: check that the event's sender may start a run,
//! plan one, announce it, carry it out and publish the result. Whichever stage ends the step, with
//! a skip or an error too, it writes the outputs and the step summary, and completes a check run
//! that it has opened.
//!
//! A "request" is a person's label or `/foreman` comment. In a dry run there is no publisher, so
//! nothing is posted.

use std::{path::Path, sync::Arc};

use anyhow::{Error, Result};
use tokio_util::sync::CancellationToken;

use super::{
    failures::{StepWarnings, outage_or_bad_setup},
    plan::{
        repair::{NoRepair, RepairRound},
        request::{self, Admission, RunRequest},
        run_plan::RunPlan,
        trigger::SkipReason,
        writers::Writers,
    },
    publish::{
        check::{Check, CheckCompletion},
        publisher::Publisher,
        repair_comments,
        report::StepReport,
        run_dir::{self, Artifact},
        step_summary,
    },
    run::{
        preparation::Preparation,
        supervision::{FinishedRun, Run},
    },
    runner::{
        inputs::{self, Inputs},
        output::{self, Outputs},
        workflow::RunningWorkflow,
        workspace::Workspace,
    },
    start::{StartOutcome, Starter},
    tags::Purpose,
    unposted::Unposted,
};
use crate::{
    error::SetupError,
    github::{self, CheckRunConclusion, CheckText, EventKind, GitHubClient, WorkflowEvent},
    model::{Outcome, Rule},
    report::DisplayStatus,
    sandbox::HostJob,
    settings::Variables,
    temp_dir::TempDir,
};

/// The limit for an error in the step summary, the check and the reply.
const MAX_ERROR_BYTES: usize = 4000;
/// The limit for the same error in the output `reason`.
const MAX_REASON_BYTES: usize = 500;

/// How the step ends, as far as the workflow is concerned.
pub enum StepResult {
    /// The work is finished, the event was skipped, or a question is not meant to fail the step.
    Passed,
    /// The run has a question for a person, or a pull request failed its check, and
    /// `fail-on-escalate` is set.
    Escalated,
    Cancelled,
    /// Foreman itself failed, and has reported it.
    Failed,
}

/// What the runner gave this step. Other files are handed only the parts that they use.
struct MainStep {
    variables: Variables,
    /// The workflow job's account and variables, if Foreman runs on the runner itself. `None` if it
    /// runs in the action's container.
    host: Option<Arc<HostJob>>,
    workflow: RunningWorkflow,
    http: reqwest::Client,
    client: Arc<GitHubClient>,
    warnings: StepWarnings,
    cancel: CancellationToken,
}

/// Runs the main step.
///
/// An error has been reported on GitHub already, as far as that was possible.
pub async fn main_step(
    host: Option<Arc<HostJob>>,
    cancel: &CancellationToken,
) -> Result<StepResult> {
    let step = MainStep::from_environment(host, cancel).map_err(SetupError::from)?;
    let inputs = Inputs::read(&step.variables, &step.workflow.workspace);
    let writers = Writers::new(&step.client);
    let event = match step.workflow.read_event() {
        Ok(event) => event,
        Err(error) => return step.fail(outage_or_bad_setup(error), None, None).await,
    };
    let request = match step.admit(&event, &inputs, &writers).await {
        Ok(Admission::Admitted(request)) => request,
        Ok(Admission::Skip(reason)) => return step.skip(&reason, None).await,
        Err(error) => return step.fail(outage_or_bad_setup(error), None, None).await,
    };
    let request = request.as_ref();
    let is_a_closing = matches!(&event.kind, EventKind::Other(name) if name == "issues closed");
    let starter = Starter {
        variables: &step.variables,
        inputs: &inputs,
        workflow: &step.workflow,
        client: &step.client,
        writers: &writers,
        warnings: &step.warnings,
        cancel,
    };
    let run = match starter.prepare(event, request).await {
        Ok(StartOutcome::Run(run)) => run,
        Ok(StartOutcome::Skip(reason)) => {
            if (is_a_closing || reason.may_follow_a_closing()) && !inputs.ask_for_dry_run() {
                step.settle_closed_questions().await;
            }
            return step.skip(&reason, request).await;
        }
        Ok(StartOutcome::PostAgain(unposted, workspace)) => {
            return step.post_again(unposted, &workspace).await;
        }
        Ok(StartOutcome::RepairsSpent(round)) => return step.ask_about_ci(&round).await,
        Err(error) => return step.fail(outage_or_bad_setup(error), None, request).await,
    };
    if let Err(reason) = step.claim(&run.plan).await {
        return step.skip(&reason, None).await;
    }
    let check = step.announce(&run).await;
    match step.run_and_publish(&run, &check).await {
        Ok(result) => Ok(result),
        Err(error) => {
            if let Some(publisher) = step.publisher() {
                publisher.keep_request(&run.plan).await;
            }
            step.fail(error, Some((&check, &run.plan)), request).await
        }
    }
}

impl MainStep {
    fn from_environment(host: Option<Arc<HostJob>>, cancel: &CancellationToken) -> Result<Self> {
        let variables = inputs::variables_with_credentials(host.as_deref());
        // This comes before anything that can fail, since an error may quote a secret.
        output::hide_secrets(&variables);
        let workflow = RunningWorkflow::read(&variables)?;
        let http = github::http_client()?;
        let client = GitHubClient::new(
            &http,
            &workflow.server,
            &workflow.repository,
            &workflow.tokens,
            cancel,
        )?;
        Ok(Self {
            warnings: StepWarnings::new(variables.redactor()),
            variables,
            host,
            workflow,
            http,
            client: Arc::new(client),
            cancel: cancel.clone(),
        })
    }

    /// The means to post on GitHub. `None` in a dry run.
    fn publisher(&self) -> Option<Publisher<'_>> {
        Publisher::unless_dry_run(&self.client, &self.warnings)
    }

    /// Decides whether the person behind `event`, if there is one, may start a run.
    async fn admit(
        &self,
        event: &WorkflowEvent,
        inputs: &Inputs,
        writers: &Writers<'_>,
    ) -> Result<Admission> {
        let admission = request::admit(&event.kind, writers).await?;
        // A request may be answered before the settings are read, so a dry run has to be known now.
        // Those settings may be an earlier commit's, too, and a `dry-run` that was added since must
        // hold.
        if matches!(admission, Admission::Admitted(Some(_))) && inputs.ask_for_dry_run() {
            self.client.make_read_only();
        }
        Ok(admission)
    }

    /// Shows that this step carries out `plan`, or gives the reason why another does.
    async fn claim(&self, plan: &RunPlan) -> Result<(), SkipReason> {
        let Some(publisher) = self.publisher() else {
            return Ok(());
        };
        // When a workflow is run again, the claim that is there is that of its own first attempt.
        let is_run_again = !self.workflow.is_first_attempt();
        if let Some(round) = &plan.repair {
            return match publisher
                .repair_comments(round)
                .announce(&self.workflow.run_url())
                .await
            {
                Err(NoRepair::DealtWith) if is_run_again => Ok(()),
                claimed => claimed.map_err(SkipReason::from),
            };
        }
        let Some(request) = &plan.request else {
            return Ok(());
        };
        // Every step that listens gets the same event. A job that goes on belongs to the step that
        // began it. A command on a person's pull request belongs to none, so the first to react takes it.
        let responder = publisher.responder(request);
        let is_first = responder.acknowledge().await;
        if !(is_first || is_run_again || plan.kind.continues().is_some()) {
            return Err(SkipReason::TakenByAnotherStep);
        }
        responder.show_started().await;
        Ok(())
    }

    /// Ends the step with a question on the pull request, since `round` is over the limit.
    async fn ask_about_ci(&self, round: &RepairRound) -> Result<StepResult> {
        let question_url = match self.publisher() {
            Some(publisher) => publisher.repair_comments(round).ask_a_person().await,
            None => None,
        };
        let outputs = Outputs {
            outcome: Outcome::Escalate.to_string(),
            reason: repair_comments::why_a_person_is_asked(round),
            pull_request_url: self.workflow.pull_url(round.pull),
            issue_url: question_url.unwrap_or_default(),
            ..Outputs::default()
        };
        step_summary::show_question_about_ci(&outputs.reason, &self.warnings.text())?;
        outputs.write()?;
        Ok(if round.fails_the_step {
            StepResult::Escalated
        } else {
            StepResult::Passed
        })
    }

    /// Ends the step without a run. The person behind `request` is told why, if the reason calls
    /// for that.
    async fn skip(&self, reason: &SkipReason, request: Option<&RunRequest>) -> Result<StepResult> {
        if let (Some(publisher), Some(request)) = (self.publisher(), request) {
            publisher.responder(request).explain_skip(reason).await;
        }
        step_summary::show_skip(reason, &self.warnings.text())?;
        let outputs = Outputs {
            outcome: "SKIPPED".into(),
            reason: reason.to_string(),
            ..Outputs::default()
        };
        outputs.write()?;
        Ok(StepResult::Passed)
    }

    /// Posts what an earlier run could not, and ends the step without a run.
    async fn post_again(&self, unposted: Unposted, workspace: &Workspace) -> Result<StepResult> {
        let url = match self.publisher() {
            Some(publisher) => publisher.post_again(&unposted, workspace).await,
            None => None,
        };
        let reason = match (url, unposted) {
            (Some(url), Unposted::Question(_)) => SkipReason::AwaitsAnswer { url },
            (Some(url), Unposted::Pull(_)) => SkipReason::AwaitsReview { url },
            (None, unposted) => SkipReason::Unposted(unposted),
        };
        self.skip(&reason, None).await
    }

    /// Ends the `action_required` of closed questions on the workflow's commit.
    async fn settle_closed_questions(&self) {
        if let (Some(publisher), Some(commit)) = (self.publisher(), &self.workflow.commit) {
            let run_url = self.workflow.run_url();
            publisher.settle_checks(commit, None, &run_url).await;
        }
    }

    /// Ends the step as skipped, although `check` has been opened. The open question, with its
    /// saved work, stays as it is.
    async fn skip_after_all(&self, reason: &SkipReason, check: &Check) -> Result<StepResult> {
        if let Some(publisher) = self.publisher() {
            let completion = CheckCompletion {
                conclusion: CheckRunConclusion::Neutral,
                text: CheckText {
                    title: "Skipped".into(),
                    summary: reason.to_string(),
                },
                annotations: Vec::new(),
            };
            publisher.complete_check(check, completion).await;
        }
        self.skip(reason, None).await
    }

    /// Opens the check run. It also tries the other permissions, so that a missing one is named
    /// before money is spent.
    async fn announce(&self, run: &Run) -> Check {
        let mut check = Check::new(&run.plan, &run.start, &self.workflow);
        let Some(publisher) = self.publisher() else {
            return check;
        };
        publisher.open_check(&mut check).await;
        // Only a run that is to push has a destination.
        if let Some(destination) = &run.destination {
            let probed = run.workspace.probe_push(destination.branch.name()).await;
            // A cancel makes the probe fail, which says nothing of the permission.
            if self.cancel.is_cancelled() {
                return check;
            }
            self.warnings
                .warn_on_error("The work cannot be pushed", probed);
            publisher.create_labels(&run.plan.settings.labels).await;
        }
        if run.workspace.remote.push_token_was_rejected() {
            self.warnings
                .add("`push-token` was rejected, so the workflow's token is used: renew it");
        }
        check
    }

    /// Carries out the run while its check shows the progress, and then publishes the result.
    async fn run_and_publish(&self, run: &Run, check: &Check) -> Result<StepResult> {
        let run_dir = TempDir::new("run")?;
        let run_dir = run_dir.path();
        let preparation = Preparation {
            plan: &run.plan,
            workspace: &run.workspace,
            variables: &self.variables,
            host: self.host.clone(),
            cancel: &self.cancel,
        };
        let running = run.carry_out(&preparation, run_dir, &self.client, &self.warnings);
        let finished = tokio::select! {
            finished = running => finished?,
            never = check.keep_up_to_date(&self.client, run_dir) => match never {},
        };
        let rule = finished.timeline.ending().map(|ending| ending.rule);
        if rule == Some(Rule::BaseStillFails)
            && let Some(url) = run.plan.red_base_question_url.clone()
        {
            let reason = SkipReason::AwaitsGreenBase { url };
            return self.skip_after_all(&reason, check).await;
        }
        let is_published = self.publish(run, &finished, check, run_dir).await?;
        Ok(match DisplayStatus::of(&finished.timeline) {
            _ if !is_published => StepResult::Failed,
            DisplayStatus::Escalate | DisplayStatus::CheckFailed
                if run.plan.settings.fail_on_escalate =>
            {
                StepResult::Escalated
            }
            // `CheckNeutral` is a pull request that was only checked, with points for a reviewer.
            DisplayStatus::Finish
            | DisplayStatus::CheckNeutral
            | DisplayStatus::Escalate
            | DisplayStatus::CheckFailed => StepResult::Passed,
            DisplayStatus::Cancelled => StepResult::Cancelled,
            // The last two cannot be reported as a result: `Running` has no ending, and `Ended` is
            // for a run in a person's own agent.
            DisplayStatus::Error | DisplayStatus::Running | DisplayStatus::Ended => {
                StepResult::Failed
            }
        })
    }

    /// Sends the result everywhere that it goes, and sets the outputs. Returns false if finished
    /// work got no pull request.
    async fn publish(
        &self,
        run: &Run,
        finished: &FinishedRun,
        check: &Check,
        run_dir: &Path,
    ) -> Result<bool> {
        let warnings = &self.warnings;
        let pushed = finished.pushed.as_ref();
        let mut report = StepReport::new(
            &run.plan,
            &run.template,
            &finished.timeline,
            pushed,
            &self.workflow,
            warnings,
        )?;
        // The copy comes first, so that the patch is safe even if the step is killed while it
        // posts.
        let copy = run_dir::copy_into(&run.workspace.checkout, &run.plan.run, run_dir);
        let copy = warnings.warn_on_error("The run directory was not copied", copy);

        let artifact = Artifact::new(run_dir, &self.http, &self.variables, warnings);
        if let Some(publisher) = self.publisher() {
            publisher
                .publish(&mut report, check, &artifact, &run.workspace, &self.cancel)
                .await;
        } else {
            // A dry run pushes nothing, so the artifact is the only lasting copy of its work. If a
            // cancel interrupts the upload, it gets one more try.
            let upload = artifact.upload(&mut report, run_dir::TIMEOUT);
            if self.cancel.run_until_cancelled(upload).await.is_none() {
                artifact.upload_after_cancel(&mut report).await;
            }
        }
        warnings.warn_on_error(
            "The step summary was not written",
            step_summary::show_report(&report),
        );

        let mut outputs = report.outputs();
        if let Some(copy) = copy {
            warnings.warn_on_error(
                "The log's last lines were not copied",
                run_dir::refresh_log(run_dir, &copy),
            );
            // The workspace has another path outside the container, so the output is relative to
            // it.
            let relative = copy.strip_prefix(&self.workflow.workspace).unwrap_or(&copy);
            outputs.run_dir = relative.to_string_lossy().into_owned();
        }
        outputs.write()?;
        Ok(!report.has_failed)
    }

    /// Reports an error that the run's timeline, its record of events, does not end with. `started`
    /// is the check and the plan of a run that has begun. `request` is answered, if it is given.
    ///
    /// After a cancel, the error is only a consequence of that, and the step counts as cancelled.
    async fn fail(
        &self,
        error: Error,
        started: Option<(&Check, &RunPlan)>,
        request: Option<&RunRequest>,
    ) -> Result<StepResult> {
        let is_cancelled = self.cancel.is_cancelled();
        let (outcome, conclusion) = if is_cancelled {
            (Outcome::Cancelled, CheckRunConclusion::Cancelled)
        } else {
            (Outcome::Error, CheckRunConclusion::Failure)
        };
        let reason = self
            .variables
            .redactor()
            .clean_error(&error)
            .truncate_middle(MAX_ERROR_BYTES);
        let text = step_summary::failure_text(outcome, &reason, &self.workflow.run_url());
        let shown = step_summary::show_failure(&text, &reason);
        self.warnings
            .warn_on_error("The step summary was not written", shown);

        if let (Some(publisher), Some(request)) = (self.publisher(), request) {
            publisher
                .responder(request)
                .reply(Purpose::Result, &text.summary)
                .await;
        }
        let mut outputs = Outputs {
            outcome: outcome.to_string(),
            reason: reason.one_line(MAX_REASON_BYTES).into(),
            ..Outputs::default()
        };
        if let (Some(publisher), Some((check, plan))) = (self.publisher(), started) {
            if let Some(round) = &plan.repair {
                publisher
                    .repair_comments(round)
                    .tell_the_result(&text.summary)
                    .await;
            }
            let completion = CheckCompletion {
                conclusion,
                text,
                annotations: Vec::new(),
            };
            outputs.check_run_url = publisher
                .complete_check(check, completion)
                .await
                .unwrap_or_default();
        }
        self.warnings
            .warn_on_error("The outputs were not written", outputs.write());
        if is_cancelled {
            Ok(StepResult::Cancelled)
        } else {
            Err(error)
        }
    }
}
