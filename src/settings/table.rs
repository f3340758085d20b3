//! Declares every setting once, with its help text, type, default and scope.
//!
//! The flags, the GitHub Action's inputs, the keys of the settings files, the JSON Schema and the
//! reference page are all made from this table. After a change, `UPDATE=1 cargo test reference`
//! rewrites the generated files.
//!
//! The *worker* is the agent that does the job, and the *verifier* reviews its work. The *judge*
//! answers yes/no questions about the run, and the *writer* words the message that sends a worker
//! back. A run ends in FINISH, or in ESCALATE, with a question for a person. The *base* is the
//! commit that the work is measured from.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::ensure;
use serde::Serialize;

use super::{
    agent_choice::AgentChoice,
    given::Given,
    path_list::PathList,
    questions::{self, CustomQuestion, Probability},
    value::{Effort, NetworkMode, SettingKind, SettingValue, Words, WriterKind},
};
use crate::{
    model::{JudgeKind, Mode, Question, Role, RunConfig, Seconds, WorkerKind},
    secrets::Redactor,
};

/// Where a setting may be given.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SettingScope {
    /// As a flag, as an input of the action, or in the repository's settings file.
    Anywhere,
    /// Not in the repository's file, which more people can edit than the workflow. The file still
    /// names commands to run, so it has to be reviewed as code is.
    FlagOrInput,
    /// It has no flag, because only the action uses it.
    InputOrFile,
    /// Only as an input of the action.
    Input,
}

impl SettingScope {
    pub fn has_flag(self) -> bool {
        matches!(self, Self::Anywhere | Self::FlagOrInput)
    }

    /// Whether the repository's settings file may have it.
    pub fn in_file(self) -> bool {
        matches!(self, Self::Anywhere | Self::InputOrFile)
    }
}

/// The description of one setting, from which its flag, its input and its docs are made.
#[derive(Clone, Debug)]
pub struct Spec {
    /// The name that users write, such as `job-file`.
    pub name: String,
    pub kind: SettingKind,
    /// The default as a user would write it. Empty text means none.
    pub default: &'static str,
    pub scope: SettingScope,
    pub help: &'static str,
}

/// Declares `Settings`, with a field, a default and a `Spec` for each entry.
macro_rules! settings {
    ($($(#[doc = $help:literal])+ $field:ident: $type:ty = $default:literal, $scope:ident;)+) => {
        /// The settings of a run. No credential is among them, because they are recorded.
        #[derive(Clone, Debug, PartialEq, Serialize)]
        #[serde(rename_all = "kebab-case")]
        pub struct Settings {
            $($(#[doc = $help])+ pub $field: $type,)+
            /// The thresholds of the judge's questions, by id. Only a settings file can give them.
            pub thresholds: BTreeMap<String, Probability>,
            /// The user's own questions for the judge. Only a settings file can give them.
            pub questions: Vec<CustomQuestion>,
        }

        impl Default for Settings {
            fn default() -> Self {
                Self {
                    $($field: SettingValue::from_text($default).expect("a valid default"),)+
                    thresholds: BTreeMap::new(),
                    questions: Vec::new(),
                }
            }
        }

        impl Settings {
            /// Describes every setting, in the order of the table.
            pub fn specs() -> Vec<Spec> {
                vec![$(Spec {
                    name: stringify!($field).replace('_', "-"),
                    kind: <$type>::KIND,
                    default: $default,
                    scope: SettingScope::$scope,
                    help: concat!($($help),+).trim(),
                }),+]
            }

            /// These settings as a timeline, the file of a run's events, records them, with the
            /// secrets in their text masked.
            pub fn to_record(&self, redactor: &Redactor) -> serde_json::Result<RunConfig> {
                let mut redacted = self.clone();
                $(redacted.$field.redact(redactor);)+
                for question in &mut redacted.questions {
                    question.ask.redact(redactor);
                }
                // `RunConfig` has the fields that it needs under the same names.
                serde_json::from_value(serde_json::to_value(redacted)?)
            }

            /// Parses `given`, a value as the user wrote it, into the setting `name`. An error ends
            /// the sentence "NAME must be …".
            pub(super) fn set(&mut self, name: &str, given: &Given) -> Result<(), String> {
                match name.replace('-', "_").as_str() {
                    $(stringify!($field) => self.$field = SettingValue::from_given(given)?,)+
                    _ => return Err("a known setting".into()),
                }
                Ok(())
            }
        }
    };
}

// Each entry is `name: type = "default", scope;`. Its comment is the text that users read.
settings! {
    /// The work, as free text.
    job: String = "", Anywhere;
    /// A file that holds the job.
    job_file: Option<String> = "", Anywhere;
    /// The agent to run.
    worker: WorkerKind = "claude", Anywhere;
    /// The shell command of the `command` and `acp` workers.
    worker_command: Option<String> = "", Anywhere;
    /// Extra arguments for the agent, split as a shell would.
    worker_args: Words = "", Anywhere;
    /// The worker's model, if not the agent's own default.
    model: Option<String> = "", Anywhere;
    /// The agent that reviews the work, if not the worker's. Another agent takes over none of the
    /// worker's model, arguments or command.
    verifier_agent: Option<WorkerKind> = "", Anywhere;
    /// The verifier's model, if not the worker's or, for another agent, that agent's own default.
    verifier_model: Option<String> = "", Anywhere;
    /// Extra arguments for the verifier's agent, in place of the worker's, split as a shell would.
    verifier_args: Option<Words> = "", Anywhere;
    /// The shell command of a `command` or `acp` verifier, if not the worker's.
    verifier_command: Option<String> = "", Anywhere;
    /// Lets the agent run any command. On by default in the action. Off leaves the agent's own
    /// permission rules in force, with edits allowed.
    full_access: bool = "false", FlagOrInput;
    /// Keeps the model key from the agent, behind a proxy that counts tokens. On by default in the action.
    gateway: bool = "false", FlagOrInput;
    /// Where the worker, `setup`, `install`, `reset` and `verify` start: a directory in the repository.
    /// As an input it is relative to the workspace, so it also finds a checkout that was made with
    /// `path`.
    working_directory: Option<String> = "", Anywhere;
    /// A command that must pass, such as `cargo test`. `bash -eo pipefail` runs it in a clean copy.
    verify: Option<String> = "", Anywhere;
    /// The command that installs the dependencies in the clean copy when the work changes them, if
    /// not the usual one for the lockfile. If it builds the project too, it runs before each `verify`.
    install: Option<String> = "", Anywhere;
    /// A command that returns databases and other services to their starting state. It runs in the
    /// clean copy before each run of `verify`, and before the verifier.
    reset: Option<String> = "", Anywhere;
    /// Has a verifier read every change before FINISH. Off calls one only in case of doubt.
    require_verifier: bool = "true", Anywhere;
    /// Lets a failing `verify` FINISH, if every failing test also failed at the base and the verifier
    /// passes the work.
    allow_failing_baseline: bool = "false", Anywhere;
    /// Time for breaking the changed lines, to find those that no test protects. 120 by default in
    /// the action. The broken code runs with the worker's rights.
    mutation_seconds: Seconds = "0", Anywhere;
    /// Paths that the work may not change without a person, written as in `.gitignore`.
    protected_paths: Vec<String> = ".github/**, AGENTS.md, AGENTS.override.md, CLAUDE.md, GEMINI.md, .claude/, !.claude/worktrees/, .codex/, .gemini/, .opencode/, .pi/, .mcp.json, opencode.json, opencode.jsonc", Anywhere;
    /// If set, the only paths that the work may change without a person, written as in `.gitignore`.
    allowed_paths: Vec<String> = "", Anywhere;
    /// Corrects which files count as checks, written as in `.gitignore`. A pattern makes paths checks,
    /// and one that begins with `!` makes them source.
    check_paths: Vec<String> = "", Anywhere;
    /// Lets a run that changes nothing FINISH without a verifier, if `verify` passes.
    allow_no_changes: bool = "false", Anywhere;
    /// Who answers the questions about the run.
    judge: JudgeKind = "auto", Anywhere;
    /// The judge's base URL, as its provider's SDK takes it.
    judge_url: Option<String> = "", FlagOrInput;
    /// The judge's model, if not the provider's small one.
    judge_model: Option<String> = "", Anywhere;
    /// The shell command of the `command` judge.
    judge_command: Option<String> = "", Anywhere;
    /// Tries for each call to the judge.
    judge_attempts: u64 = "3", Anywhere;
    /// Time between assessments while the worker is busy.
    min_interval_seconds: Seconds = "20", Anywhere;
    /// Time between assessments while the worker is quiet.
    max_interval_seconds: Seconds = "45", Anywhere;
    /// Warnings are muted for this long, or until there is a change, a commit or an ended turn.
    warmup_seconds: Seconds = "120", Anywhere;
    /// A warning acts only on its second high answer in a row.
    confirm_warnings: bool = "true", Anywhere;
    /// Time that a worker has to recover once a steering message is delivered.
    steer_grace_seconds: Seconds = "60", Anywhere;
    /// Silence that counts as a hang. A running tool, and `verify`, get three times as long.
    idle_seconds: Seconds = "900", Anywhere;
    /// Sends back an agent that stops with a promise, with work left, or with an empty reply.
    back_to_work: bool = "true", Anywhere;
    /// The probability of a promise, or of work left, at which the agent is sent back.
    back_to_work_threshold: f64 = "0.5", Anywhere;
    /// Who writes the instruction that sends an agent back. `template` needs no model.
    writer: WriterKind = "auto", Anywhere;
    /// The writer's model, if not the provider's small one.
    writer_model: Option<String> = "", Anywhere;
    /// How hard the writer's model thinks.
    writer_effort: Effort = "low", Anywhere;
    /// The deadline of the whole run. Keep it below the workflow job's own timeout.
    timeout_minutes: f64 = "120", Anywhere;
    /// The most that workers and verifiers may cost, all attempts together.
    max_cost_usd: Option<f64> = "", Anywhere;
    /// The most tokens that the run may use: its workers, verifiers, judge and writer together.
    max_tokens: Option<u64> = "", Anywhere;
    /// How many times a worker that ended its turn may be sent back.
    max_resumes: u64 = "5", Anywhere;
    /// How many fresh workers may follow a stopped or crashed one.
    max_retries: u64 = "1", Anywhere;
    /// Names this job's branches, check and issue. By default it is made from the workflow, its
    /// job, the matrix values and the job's text.
    key: Option<String> = "", Input;
    /// A shell command that installs what the project needs. It runs without the tokens: as root in
    /// the container, and as the runner's account on the host.
    setup: Option<String> = "", InputOrFile;
    /// The version of the worker's agent to install, if not the one that Foreman is tested with.
    worker_version: Option<String> = "", InputOrFile;
    /// The account, by name or number, that runs the worker and `verify`, if not the one that Foreman provides.
    worker_user: Option<String> = "", InputOrFile;
    /// Names of further environment variables that the worker and `verify` may see.
    pass_env: Vec<String> = "", Input;
    /// `restricted` keeps the worker, `verify` and the verifier to loopback, the job's services and
    /// the hosts that the project depends on.
    network: NetworkMode = "restricted", InputOrFile;
    /// Further hosts for a restricted network: names, `*.example.com`, or addresses.
    allowed_hosts: Vec<String> = "", InputOrFile;
    /// Labels for pull requests and escalation issues.
    labels: Vec<String> = "foreman", InputOrFile;
    /// The pull request's title, if not the issue's, or one that is taken from the work.
    title: Option<String> = "", InputOrFile;
    /// The message of the commit that Foreman makes for what the worker left uncommitted.
    commit_message: Option<String> = "", InputOrFile;
    /// How the names of Foreman's branches begin.
    branch_prefix: String = "foreman/", InputOrFile;
    /// Who is asked to review pull requests: logins, and teams as `organisation/team`.
    reviewers: Vec<String> = "", InputOrFile;
    /// Who is assigned to escalation issues.
    assignees: Vec<String> = "", InputOrFile;
    /// Opens pull requests as drafts.
    draft: bool = "false", InputOrFile;
    /// How many times in a row failed CI on Foreman's pull request is repaired before a person is asked.
    max_ci_repairs: u64 = "2", InputOrFile;
    /// Keeps the reply of a job that changes nothing in an issue, one for each key.
    report_issue: bool = "false", InputOrFile;
    /// Fails the step on ESCALATE.
    fail_on_escalate: bool = "true", InputOrFile;
    /// Runs the job and writes the summary and outputs, but changes nothing on GitHub.
    dry_run: bool = "false", InputOrFile;
}

impl Settings {
    /// The agent that plays `role`.
    ///
    /// Nothing else reads `worker`, `model`, `verifier-agent` or the settings that go with them to
    /// start an agent, so this alone decides which role gets which.
    pub fn agent(&self, role: Role) -> AgentChoice {
        let worker = AgentChoice {
            role: Role::Worker,
            kind: self.worker,
            model: self.model.clone(),
            args: self.worker_args.0.clone(),
            inherited_args: Vec::new(),
            command: self.worker_command.clone(),
            version: self.worker_version.clone(),
        };
        match role {
            Role::Worker => worker,
            Role::Verifier => self.verifier(worker),
            // The judge and the writer mostly call an API themselves. Their choice then says whose
            // API `auto` tries, and which agent can judge if there is no key for one.
            Role::Judge | Role::Writer => worker.inherited_by(role),
        }
    }

    /// These settings for a run in `mode`.
    ///
    /// The judge follows the worker's agent. With no worker it has to follow the verifier's, or the code
    /// would go to a provider that nobody has chosen.
    #[must_use]
    pub fn for_mode(self, mode: &Mode) -> Self {
        let verifier = self.agent(Role::Verifier);
        if mode.allows_worker() || verifier.kind == self.worker {
            return self;
        }
        Self {
            worker: verifier.kind,
            model: verifier.model,
            worker_args: Words(verifier.args),
            worker_command: verifier.command,
            worker_version: None,
            ..self
        }
    }

    /// Whether the verifier's settings make it anything but the worker's agent over again.
    pub fn has_its_own_verifier(&self) -> bool {
        self.agent(Role::Verifier) != self.agent(Role::Worker).inherited_by(Role::Verifier)
    }

    /// The verifier's own settings, with those of the `worker` in the gaps if both are one program.
    fn verifier(&self, worker: AgentChoice) -> AgentChoice {
        let own = AgentChoice {
            role: Role::Verifier,
            kind: self.verifier_agent.unwrap_or(worker.kind),
            model: self.verifier_model.clone(),
            args: self.verifier_args.clone().map_or(Vec::new(), |it| it.0),
            inherited_args: Vec::new(),
            command: self.verifier_command.clone(),
            version: None,
        };
        let has_another_command = own.command.is_some() && own.command != worker.command;
        // One program's model, arguments and version mean nothing to another.
        if own.kind != worker.kind || has_another_command {
            return own;
        }
        AgentChoice {
            model: own.model.or(worker.model),
            inherited_args: match self.verifier_args {
                Some(_) => Vec::new(),
                None => worker.args,
            },
            command: worker.command,
            version: worker.version,
            ..own
        }
    }

    /// Fails if there is no job. Loading does not check that, since some commands need none.
    pub fn require_job(&self) -> anyhow::Result<()> {
        ensure!(
            !self.job.is_empty(),
            "the job is empty: describe the work in `job` or `job-file`"
        );
        Ok(())
    }

    /// The questions that the judge is asked, built-in and the user's own, with their thresholds.
    pub fn all_questions(&self, redactor: &Redactor) -> anyhow::Result<Vec<Question>> {
        questions::all(&self.questions, &self.thresholds, redactor)
    }

    /// The paths that the work may not change without a person.
    pub fn protected(&self) -> anyhow::Result<PathList> {
        PathList::new("protected-paths", &self.protected_paths)
    }

    /// The paths that the work may change without a person: all, unless the setting says otherwise.
    pub fn allowed(&self) -> anyhow::Result<PathList> {
        let mut patterns = self.allowed_paths.clone();
        // A list that begins with `!` makes exceptions from everything.
        if patterns.first().is_none_or(|first| first.starts_with('!')) {
            patterns.insert(0, "**".into());
        }
        PathList::new("allowed-paths", &patterns)
    }

    /// The paths that the user has declared to be checks, or to be source.
    pub fn checks(&self) -> anyhow::Result<PathList> {
        PathList::new("check-paths", &self.check_paths)
    }

    /// Where commands start, in the checkout or the copy at `root`.
    pub fn working_dir(&self, root: &Path) -> PathBuf {
        match &self.working_directory {
            Some(dir) => root.join(dir),
            None => root.into(),
        }
    }

    /// As [`Self::working_dir`], but it fails if there is no such directory.
    pub fn require_working_dir(&self, root: &Path) -> anyhow::Result<PathBuf> {
        let dir = self.working_dir(root);
        ensure!(
            dir.is_dir(),
            "{} is not a directory: check `working-directory`",
            dir.display()
        );
        Ok(dir)
    }

    /// `script` with a `cd` to the working directory in front, for a shell that starts at the
    /// repository's root.
    pub fn in_working_dir(&self, script: &str) -> String {
        match &self.working_directory {
            Some(dir) => format!("cd {}\n{script}", shell_words::quote(dir)),
            None => script.to_owned(),
        }
    }
}
