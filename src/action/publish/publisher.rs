//! Sends all that the action posts on GitHub, in order: the check at the start of a run, and at its
//! end the artifact, the question or the pull request, the replies, and the check's result.
//!
//! A post that fails becomes a warning. It is named in the later posts, which still go out. A
//! "request" is the label or the `/foreman` comment with which a person started the run, and an
//! "escalation" is a question that Foreman asked. The worker is the coding agent, which a run that
//! only checks a pull request lacks. The post step is the action's clean-up, which the runner
//! starts after this step.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, bail};
use tokio_util::sync::CancellationToken;

use super::{
    check::{self, Check, CheckCompletion, PushedCompletion},
    issues, posts,
    repair_comments::RepairComments,
    report::StepReport,
    responder::Responder,
    run_dir::{self, Artifact},
    settled_checks::{self, LaterResult},
};
use crate::{
    action::{
        failures::{StepWarnings, WorkflowPermission, with_permission_hint},
        marker::Marker,
        plan::{repair::RepairRound, request::RunRequest, run_plan::RunPlan},
        questions::QuestionPost,
        runner::{
            output::{self, SavedState},
            workspace::Workspace,
        },
        tags::Purpose,
        unposted::{PullPost, Unposted},
    },
    github::{ApiError, GitHubClient, IssueNumber, PullNumber, Pulls},
    model::CommitId,
    report::DisplayStatus,
};

const LABEL_COLOR: &str = "d4a72c";
const NOT_POSTED: &str = "The question was not posted";
const NOT_OPENED: &str = "The pull request was not opened";
const NO_POST_STEP: &str = "The post step cannot tidy up after this run";

/// The way by which a run's reports reach GitHub. A dry run has none.
pub struct Publisher<'a> {
    client: &'a GitHubClient,
    warnings: &'a StepWarnings,
}

impl<'a> Publisher<'a> {
    /// The publisher, or `None` in a dry run, whose client is read-only.
    pub fn unless_dry_run(client: &'a GitHubClient, warnings: &'a StepWarnings) -> Option<Self> {
        if client.is_read_only() {
            return None;
        }
        Some(Self { client, warnings })
    }

    /// The means to answer the person behind `request`.
    pub fn responder(&self, request: &'a RunRequest) -> Responder<'a> {
        Responder {
            client: self.client,
            request,
            warnings: self.warnings,
        }
    }

    /// The means to comment on the pull request that `round` is to repair.
    pub fn repair_comments(&self, round: &'a RepairRound) -> RepairComments<'a> {
        RepairComments {
            client: self.client,
            round,
            warnings: self.warnings,
        }
    }

    /// Opens the check run, and leaves word for the post step to complete it if this step is
    /// killed.
    pub async fn open_check(&self, check: &mut Check) {
        // The state is saved first, so that the post step looks for the check run even if the reply
        // never comes.
        self.warnings
            .warn_on_error(NO_POST_STEP, output::save_state(SavedState::Check, check));
        let opened = check.open(self.client).await;
        // A fork's pull request usually has a read-only token, so a refusal is worth no warning.
        if check.may_be_refused
            && let Err(error) = &opened
        {
            tracing::debug!("a fork's run has no check run: {error:#}");
            self.warnings
                .warn_on_error(NO_POST_STEP, output::clear_state(SavedState::Check));
            return;
        }
        self.warnings
            .warn_on_error("The check run was not opened", opened);
    }

    /// Completes the check run, and returns its page. If that fails, it is left for the post step.
    pub async fn complete_check(
        &self,
        check: &Check,
        completion: CheckCompletion,
    ) -> Option<String> {
        let completed = check.complete(self.client, completion).await;
        if check.may_be_refused
            && let Err(error) = &completed
        {
            tracing::debug!("a fork's run has no check run: {error:#}");
            return None;
        }
        let url = self
            .warnings
            .warn_on_error("The check run was not completed", completed)?;
        self.warnings
            .warn_on_error(NO_POST_STEP, output::clear_state(SavedState::Check));
        Some(url)
    }

    /// Creates those of `labels` that the repository lacks. It stops at the first failure, which
    /// would only repeat.
    pub async fn create_labels(&self, labels: &[String]) {
        for label in labels {
            let created = self.client.create_label(label, LABEL_COLOR).await;
            let created = with_permission_hint(WorkflowPermission::Issues, created);
            if self
                .warnings
                .warn_on_error("Labels cannot be made", created)
                .is_none()
            {
                break;
            }
        }
    }

    /// Sends all that a finished run has to say, and notes each post's URL in the report's `links`.
    /// `artifact` is the run's reports, patch and log.
    pub async fn publish(
        &self,
        report: &mut StepReport<'_>,
        check: &Check,
        artifact: &Artifact<'_>,
        workspace: &Workspace,
        cancel: &CancellationToken,
    ) {
        // The artifact goes first, so that the posts can point to it. After a cancel it goes last,
        // because there may not be time for both.
        let upload = artifact.upload(report, run_dir::TIMEOUT);
        let upload_has_ended = cancel.run_until_cancelled(upload).await.is_some();
        if report.status == DisplayStatus::Escalate {
            self.post_question(report, workspace).await;
        } else if report.plan.kind.has_worker() {
            self.post_result(report, workspace).await;
        }
        self.post_checks(report, check).await;
        // This can wait for the next run, so a cancel leaves the time to the artifact.
        let tidied = self.settle_earlier_questions(report, check, workspace);
        cancel.run_until_cancelled(tidied).await;
        if !upload_has_ended {
            artifact.upload_after_cancel(report).await;
        }
    }

    /// Posts the question of a run that escalated.
    async fn post_question(&self, report: &mut StepReport<'_>, workspace: &Workspace) {
        let question = posts::question(report);
        let mut asked_on = None;
        if let Some(question) = self.warnings.warn_on_error(NOT_POSTED, question) {
            let asked = issues::ask(self.client, &question, self.warnings).await;
            if let Some(asked) = self.warnings.warn_on_error(NOT_POSTED, asked) {
                asked_on = Some(asked.issue);
                report.links.issue_url = Some(asked.url);
            } else {
                self.keep_request(report.plan).await;
                self.keep_question(question, workspace).await;
            }
        }
        // Whoever asked for the run gets a reply, unless the question is right where they asked. It
        // is not if they asked in a review's thread, or if their issue was closed during the run.
        if let Some(request) = &report.plan.request {
            let responder = self.responder(request);
            if responder.is_in_a_thread() || asked_on != Some(request.issue) {
                responder.reply(Purpose::Result, &report.headline()).await;
            }
        }
    }

    /// Keeps a question that GitHub has refused for the next scheduled run, and says how to go on.
    async fn keep_question(&self, question: QuestionPost, workspace: &Workspace) {
        // No schedule runs a job that came from an issue or a pull request.
        if question.marker.job_issue.is_some() || question.marker.pull.is_some() {
            return self.warnings.add(
                "The question cannot be answered where it is now. Mend the cause, and start the job again with your answer in it.",
            );
        }
        let pauses = question.marker.pauses && !question.marker.awaits_a_green_base;
        let kept = Unposted::Question(Box::new(question)).keep(workspace).await;
        let what = "The question was not kept either, so a schedule will run the job again";
        if self.warnings.warn_on_error(what, kept).is_some() {
            self.warnings.add(if pauses {
                "The question is kept. Scheduled runs start no worker, and post it once the cause is mended. To start afresh, delete the work's branch or run the workflow by hand."
            } else {
                "The question is kept, and the next scheduled run goes on as if it had been posted."
            });
        }
    }

    /// Posts what an earlier run could not. Returns its page.
    pub async fn post_again(&self, unposted: &Unposted, workspace: &Workspace) -> Option<String> {
        let url = match unposted {
            Unposted::Question(question) => {
                let asked = issues::ask(self.client, question, self.warnings).await;
                self.warnings.warn_on_error(NOT_POSTED, asked)?.url
            }
            Unposted::Pull(post) => {
                let opened = self.open_pull(post).await;
                let url = self.warnings.warn_on_error(NOT_OPENED, opened)?;
                let result = format!("The work is finished. **Next: [review it]({url}).**");
                self.close_escalations(&post.key, None, &result).await;
                url
            }
        };
        self.forget_unposted(unposted.key(), workspace).await;
        Some(url)
    }

    async fn forget_unposted(&self, key: &str, workspace: &Workspace) {
        let deleted = Unposted::forget(workspace, key).await;
        self.warnings
            .warn_on_error("An earlier result may still be kept", deleted);
    }

    /// Removes what is left of the questions that this run's result replaces, or that are closed.
    async fn settle_earlier_questions(
        &self,
        report: &StepReport<'_>,
        check: &Check,
        workspace: &Workspace,
    ) {
        let plan = report.plan;
        // On a pull request, `action_required` keeps unfinished work from being merged.
        if !plan.kind.has_worker() || plan.kind.pull().is_some() {
            return;
        }
        let is_finished = report.status == DisplayStatus::Finish && !report.has_failed;
        let has_a_result = is_finished || report.links.issue_url.is_some();
        // This run has then kept its pull request in place of what was there.
        let lacks_its_pull = report.finished_work().is_some() && report.links.pull_url.is_none();
        if has_a_result && !lacks_its_pull && plan.kind.asks_on().is_none() {
            self.forget_unposted(&plan.key, workspace).await;
        }
        let later = has_a_result.then_some(LaterResult {
            name: &check.name,
            run: &plan.run,
            id: check.id,
        });
        // A question's check run is on the commit of its workflow, or on the one that it worked from.
        let commits: BTreeSet<_> = report.workflow.commit.iter().chain([&plan.base]).collect();
        for commit in commits {
            self.settle_checks(commit, later.as_ref(), &report.run_url())
                .await;
        }
    }

    /// Ends the `action_required` of the settled questions on `commit`. A failure is only logged,
    /// since it has the same cause as one of the run's own check, and the next run tries again.
    pub async fn settle_checks(
        &self,
        commit: &CommitId,
        later: Option<&LaterResult<'_>>,
        run_url: &str,
    ) {
        if let Err(error) = settled_checks::settle(self.client, commit, later, run_url).await {
            tracing::debug!("the checks of settled questions were not updated: {error:#}");
        }
    }

    /// Posts the result of a job that has no question: its pull request or its report, and the
    /// replies.
    async fn post_result(&self, report: &mut StepReport<'_>, workspace: &Workspace) {
        let (plan, is_finished) = (report.plan, report.status == DisplayStatus::Finish);
        if let Err(error) = self.open_or_keep_pull(report, workspace).await {
            // A repository that does not let workflows open pull requests gets a compare link, and
            // that is no failure.
            report.has_failed = !matches!(error.downcast_ref(), Some(ApiError::PullsNotAllowed(_)));
            self.warnings.add(&format!("{NOT_OPENED}: {error:#}"));
        }
        // Whether the pull request now holds all that was asked for.
        let mut has_the_request = is_finished && !report.has_failed;
        if is_finished
            && plan.kind.is_on_own_pull()
            && let Some(pull) = plan.kind.pull()
        {
            let updated = self.update_pull(report, pull).await;
            let what = "The pull request's description was not updated";
            has_the_request &= self.warnings.warn_on_error(what, updated).is_some();
        }
        if !has_the_request {
            self.keep_request(plan).await;
        }
        if is_finished
            && plan.settings.report_issue
            && report.pushed.is_none()
            && plan.kind.asks_on().is_none()
        {
            // The job changed nothing, and has no issue or pull request to reply on, so
            // `report-issue` keeps the worker's reply in an issue of its own.
            let issue = posts::report_issue(report);
            let kept =
                issues::keep_report(self.client, plan, &issue.title, &issue.text, self.warnings)
                    .await;
            report.links.report_url = self
                .warnings
                .warn_on_error("The report was not posted", kept);
        }
        self.tell_who_waits(report).await;
    }

    /// Opens a pull request, if there is finished work that has none. One that GitHub refuses is kept
    /// for the next scheduled run.
    async fn open_or_keep_pull(
        &self,
        report: &mut StepReport<'_>,
        workspace: &Workspace,
    ) -> Result<()> {
        let Some(post) = posts::pull_request(report)? else {
            return Ok(());
        };
        let opened = self.open_pull(&post).await;
        // No schedule runs a job that came from an issue or a pull request.
        let kind = &report.plan.kind;
        if opened.is_err() && kind.asks_on().is_none() && kind.pull().is_none() {
            let kept = Unposted::Pull(Box::new(post)).keep(workspace).await;
            let what = "The pull request was not kept, so a schedule will run the job again";
            self.warnings.warn_on_error(what, kept);
        }
        report.links.pull_url = Some(opened?);
        Ok(())
    }

    /// Opens a pull request, and returns its page. A failure to add its labels or reviewers is only a
    /// warning.
    async fn open_pull(&self, post: &PullPost) -> Result<String> {
        let (pulls, new) = (Pulls(self.client), &post.pull);
        let pull = match pulls.create(new).await {
            // The base may have been deleted in the seconds since the push.
            Err(error @ ApiError::Invalid(_)) => bail!(
                "GitHub takes none from `{}` into `{}`, so see whether both still exist, and open it by hand: {error}",
                new.head,
                new.base
            ),
            created => with_permission_hint(WorkflowPermission::PullRequests, created)?,
        };
        if !post.labels.is_empty() {
            let labelled = pulls.add_labels(pull.number, &post.labels).await;
            let labelled = with_permission_hint(WorkflowPermission::PullRequests, labelled);
            self.warnings
                .warn_on_error("The pull request has no labels", labelled);
        }
        // Reviewers are asked one by one, since GitHub refuses the whole list for one wrong name.
        for reviewer in &post.reviewers {
            let reviewer = reviewer.trim_start_matches('@');
            if let Err(error) = pulls.request_review(pull.number, reviewer).await {
                self.warnings.add(&format!(
                    "{reviewer} was not asked to review, so check `reviewers`, and `push-token` for a team: {error}"
                ));
            }
        }
        Ok(pull.html_url)
    }

    /// Brings the description of Foreman's own pull request up to date.
    async fn update_pull(&self, report: &StepReport<'_>, pull: PullNumber) -> Result<()> {
        // Work that went to a branch of its own has a pull request of its own.
        if report
            .pushed
            .is_some_and(|pushed| pushed.branch != report.plan.target)
        {
            return Ok(());
        }
        let pulls = Pulls(self.client);
        let current = pulls.get(pull).await?.body;
        let found = Marker::find(&current, |it| it.is_for_the_pull_from(&report.plan.target))
            .map_err(|fault| anyhow!("its hidden marker {fault}"))?;
        let body = posts::updated_pull_body(report, &current, found)?;
        let updated = pulls.set_body(pull, &body).await;
        with_permission_hint(WorkflowPermission::PullRequests, updated)
    }

    /// Keeps the answer or the request that started a run in a comment. This is for a run that
    /// leaves it in no question and no pull request, so that the next one would not know of it.
    pub async fn keep_request(&self, plan: &RunPlan) {
        let Some(request) = &plan.request else {
            return;
        };
        let kept = async {
            if let Some(text) = posts::kept_request(plan)? {
                issues::comment(self.client, request.issue, Purpose::Kept, &text).await?;
            }
            Ok(())
        };
        let what = "The next run will not know of this command, so repeat it in your next one";
        self.warnings.warn_on_error(what, kept.await);
    }

    /// Replies to the person who asked for the run, and closes the escalations that it settles.
    async fn tell_who_waits(&self, report: &StepReport<'_>) {
        let kind = &report.plan.kind;
        let result = posts::result_comment(report);
        let is_settled = report.status == DisplayStatus::Finish && !report.has_failed;
        if let Some(request) = &report.plan.request {
            // The hidden tag `Settled` tells later runs that no question is open here.
            let purpose = if is_settled {
                Purpose::Settled
            } else {
                Purpose::Result
            };
            let responder = self.responder(request);
            responder.reply(purpose, &result).await;
            // A later run looks for open questions among the pull request's own comments, and not
            // in threads. So the comment that settles one has to be there too.
            if is_settled && responder.is_in_a_thread() && kind.escalation().is_some() {
                responder.comment(purpose, &report.headline()).await;
            }
        }
        if let Some(round) = &report.plan.repair {
            self.repair_comments(round).tell_the_result(&result).await;
        }
        // Pushed work, or a person's answer, makes the open questions moot. With `asks_on`, they
        // are comments on the job's own issue or pull request, which stays open until the merge.
        let has_an_answer = report.pushed.is_some() || kind.escalation().is_some();
        if is_settled && has_an_answer && kind.asks_on().is_none() {
            let replied_on = report.plan.request.as_ref().map(|it| it.issue);
            self.close_escalations(&report.plan.key, replied_on, &result)
                .await;
        }
    }

    async fn close_escalations(&self, key: &str, replied_on: Option<IssueNumber>, result: &str) {
        let closed = issues::close_escalations(self.client, key, replied_on, result, self.warnings);
        self.warnings
            .warn_on_error("The issue was not updated", closed.await);
    }

    /// Completes the check run, and adds one on the pushed commit. The report links to the last of
    /// them.
    async fn post_checks(&self, report: &mut StepReport<'_>, check: &Check) {
        let completions = check::check_completions(report, &check.commit);
        report.links.check_url = self.complete_check(check, completions.main).await;
        if let Some(PushedCompletion { commit, completion }) = completions.pushed {
            let added = check.add_to_pushed(self.client, &commit, completion).await;
            if let Some(url) = self
                .warnings
                .warn_on_error("The pushed commit has no check run", added)
            {
                report.links.check_url = Some(url);
            }
        }
    }
}
