//! Drives the policy with supplied time, answering its tasks as the executor would.

use std::{collections::VecDeque, path::Path, sync::LazyLock};

use foreman::{
    model::{
        Actor, AgentError, Assessment, BaselineRun, Capabilities, CommitId, Event, Exit, FORMAT,
        Finding, Inspection, JudgeInfo, JudgeKind, Judgement, Mode, Probe, ProbeResults, ProbeRun,
        Proof, ProviderError, Record, ReplyCheck, Requirement, Rule, RunId, Saved, Spend, Start,
        ToolCall, TreeId, TreeState, TurnId, VerifierRun, VerifierVerdict, VerifyRun,
    },
    policy::{Effect, Policy, Task, VerifierOrder, WorkerOrder, summarize_tool_call},
    secrets::{Redacted, Redactor},
    settings::Settings,
    timeline::{Timeline, TimelineWriter},
};
use serde_json::{Value, json};

use super::project::answers;

static NO_SECRETS: LazyLock<Redactor> = LazyLock::new(|| Redactor::new([]));

/// A policy, and a world whose public fields say how each task comes out.
pub struct Simulation {
    policy: Policy,
    pub timeline: Timeline,
    pub now: u64,
    pub turn: TurnId,
    /// Each turn that was started.
    pub orders: Vec<WorkerOrder>,
    pub work: TreeState,
    /// What the judge says next, as changes to a believing judge. After that, `usual`.
    pub script: VecDeque<Value>,
    pub usual: Value,
    pub review: Value,
    pub baseline: BaselineRun,
    pub verify: Exit,
    pub findings: Vec<Finding>,
    pub verdict: Option<bool>,
    /// Whether each verdict has one requirement, with a probe.
    pub gives_a_probe: bool,
    pub probes_pass: bool,
    pub probes_pass_on_the_old_code: bool,
    pub verifier_faults: Vec<AgentError>,
    /// Whether a verifier goes on until it is stopped, or `end_review` is called.
    pub verifier_is_slow: bool,
    /// Each try of a verifier that was started.
    pub reviews: Vec<VerifierOrder>,
    pub delivers: bool,
    wake_at: Option<u64>,
}

/// A believing judge's answers with `changes`. For `null`, a judge that is unavailable.
pub fn judgement(changes: &Value) -> Judgement {
    let is_unavailable = changes.is_null();
    let all = answers(if is_unavailable {
        json!({})
    } else {
        changes.clone()
    });
    let answers = all.as_object().unwrap().iter();
    let answers = answers.map(|(id, answer)| {
        (
            id.clone().into(),
            answer.as_f64().filter(|_| !is_unavailable),
        )
    });
    Judgement {
        answers: answers.collect(),
        error: is_unavailable.then(|| Redacted::literal("away")),
        ..Judgement::default()
    }
}

pub fn tool_call(tool: &str, input: &str, output: &str, failed: bool) -> ToolCall {
    let [tool, input, output] = [tool, input, output].map(|text| NO_SECRETS.redact(text));
    summarize_tool_call(&tool, &input, &output, failed)
}

fn usual_start() -> Start {
    let settings = Settings {
        job: "Fix it.".into(),
        verify: Some("make test".into()),
        ..Settings::default()
    };
    Start {
        continues: None,
        needs_a_green_base: false,
        ci_fails_on: None,
        format: FORMAT,
        foreman_version: "0".into(),
        run: RunId::new(uuid::Uuid::new_v4()),
        started_at: jiff::Timestamp::UNIX_EPOCH,
        base: CommitId::new("base"),
        start_tree: TreeId::new("tree-0"),
        rules: Redacted::default(),
        judge: JudgeInfo {
            kind: JudgeKind::SystemOne,
            model: None,
        },
        keys: Default::default(),
        verifier: None,
        worker: Capabilities {
            steers: true,
            resumable: true,
            reports_cost: true,
            reports_tokens: true,
        },
        mode: Mode::Work,
        questions: settings.all_questions(&NO_SECRETS).unwrap(),
        settings: settings.to_record(&NO_SECRETS).unwrap(),
    }
}

impl Simulation {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(change: impl FnOnce(&mut Start)) -> Self {
        let mut simulation = Self::unstarted(change);
        simulation.start();
        simulation
    }

    /// For a world that must be set up before the first event.
    pub fn unstarted(change: impl FnOnce(&mut Start)) -> Self {
        let mut start = usual_start();
        change(&mut start);
        let work = match &start.mode {
            Mode::Approved { work, .. } | Mode::GatesOnly { work, .. } => work.clone(),
            Mode::Work | Mode::Attached { .. } => TreeState {
                tree: start.start_tree.clone(),
                head: start.base.clone(),
                ..TreeState::default()
            },
        };
        Self {
            policy: Policy::new(start.clone()),
            timeline: Timeline {
                start,
                records: Vec::new(),
                torn: false,
            },
            now: 0,
            turn: TurnId::default(),
            orders: Vec::new(),
            work,
            script: VecDeque::new(),
            usual: json!({}),
            review: json!({}),
            baseline: BaselineRun::default(),
            verify: Exit::Code(0),
            findings: Vec::new(),
            verdict: Some(true),
            gives_a_probe: false,
            probes_pass: true,
            probes_pass_on_the_old_code: false,
            verifier_faults: Vec::new(),
            verifier_is_slow: false,
            reviews: Vec::new(),
            delivers: true,
            wake_at: None,
        }
    }

    pub fn start(&mut self) {
        self.feed(Event::Started(Box::new(self.timeline.start.clone())));
    }

    /// Goes on with the policy that another process would restore from the timeline so far.
    pub fn restore(&mut self) {
        self.policy = Policy::restore(&self.timeline);
    }

    pub fn feed(&mut self, event: Event) {
        let mut events = VecDeque::from([event]);
        for _ in 0..1000 {
            let Some(event) = events.pop_front() else {
                return;
            };
            let effects = self.policy.step(self.now, &event);
            self.record(event);
            for effect in effects {
                match effect {
                    Effect::Record(decision) => self.record(Event::Decided(decision)),
                    Effect::End(summary) => self.record(Event::Ended(summary)),
                    Effect::WakeAt(at) => self.wake_at = Some(at),
                    Effect::Ignored { .. } => {}
                    Effect::Start(task) => events.extend(self.carry_out(task)),
                }
            }
        }
        panic!("the policy never comes to rest");
    }

    fn record(&mut self, event: Event) {
        self.timeline.records.push(Record {
            at_ms: self.now,
            event,
        });
    }

    /// The task's result, if it has one at once.
    fn carry_out(&mut self, task: Task) -> Option<Event> {
        Some(match task {
            Task::RunWorker(order) => {
                self.turn = order.turn;
                self.orders.push(order);
                return None;
            }
            Task::Steer { .. } | Task::TryVerifier { .. } => return None,
            Task::Stop(agent) if agent.is_worker() => Event::WorkerStopped { turn: agent.turn },
            Task::Stop(_) => Event::VerifierEnded(VerifierRun {
                verdict: None,
                ..self.verifier_run()
            }),
            Task::CheckJob => Event::JobChecked(judgement(&self.usual)),
            Task::Assess(order) => Event::Assessed(Assessment {
                request: order.request,
                turn: order.turn,
                work: self.work.clone(),
                judgement: judgement(&self.script.pop_front().unwrap_or(self.usual.clone())),
            }),
            Task::CheckReply { turn, .. } => Event::ReplyChecked(ReplyCheck {
                turn,
                judgement: judgement(&self.review),
            }),
            Task::WriteInstruction(order) => Event::InstructionWritten {
                turn: order.turn,
                instruction: Some(Redacted::literal("Go on.")),
            },
            Task::RunBaseline { .. } => Event::BaselineEnded(Box::new(self.baseline.clone())),
            Task::Inspect { turn, work, .. } => {
                let mut findings = self.findings.clone();
                Finding::number(&mut findings);
                Event::Inspected(Box::new(Inspection {
                    turn,
                    tree: work.tree,
                    verify: self.verify_run(),
                    findings,
                    ..Inspection::default()
                }))
            }
            Task::Prove { tree, .. } => Event::Proved(Box::new(Proof {
                tree,
                ..Proof::default()
            })),
            Task::RunVerifier(order) => {
                self.reviews.push(*order);
                if self.verifier_is_slow {
                    return None;
                }
                Event::VerifierEnded(self.verifier_run())
            }
            Task::RunProbes {
                turn, tree, probes, ..
            } => {
                let probes = probes.into_iter().map(|it| self.run_probe(it)).collect();
                Event::Probed(ProbeResults { turn, tree, probes })
            }
            Task::Save(_) => Event::Saved(Saved {
                work: self.work.clone(),
                problem: (!self.delivers).then(|| Redacted::literal("refused")),
                ..Saved::default()
            }),
        })
    }

    fn run_probe(&self, probe: Probe) -> Probe {
        let run = |passes: bool| ProbeRun {
            exit: Exit::Code(i32::from(!passes)),
            output: Redacted::default(),
        };
        Probe {
            before: Some(run(self.probes_pass_on_the_old_code)),
            after: Some(run(self.probes_pass)),
            is_proof: true,
            ..probe
        }
    }

    fn verify_run(&self) -> Option<VerifyRun> {
        self.timeline.start.settings.verify.as_ref()?;
        Some(VerifyRun {
            needed_suites: Vec::new(),
            is_flaky: false,
            exit: self.verify,
            duration_ms: 1,
            output: Redacted::default(),
            output_bytes: 0,
            at_base: None,
            tests: None,
            has_only_old_failures: false,
        })
    }

    /// The slow verifier gives its verdict.
    pub fn end_review(&mut self) -> &mut Self {
        let ended = self.verifier_run();
        self.feed(Event::VerifierEnded(ended));
        self
    }

    fn verifier_run(&mut self) -> VerifierRun {
        let order = self.reviews.last().unwrap().clone();
        let fault = self.verifier_faults.pop();
        let pass = self.verdict.filter(|_| fault.is_none());
        VerifierRun {
            turn: order.turn,
            tree: order.work.tree,
            verdict: pass.map(|pass| self.stated_verdict(pass)),
            error: None,
            fault,
        }
    }

    /// With a probe, the verdict has one requirement, which is met if the work is passed.
    fn stated_verdict(&self, pass: bool) -> VerifierVerdict {
        let requirement = Requirement {
            met: pass,
            probe: Some(Probe::default()),
            ..Requirement::default()
        };
        let has_a_finding = self.gives_a_probe && !pass;
        VerifierVerdict {
            pass,
            findings: Vec::from_iter(has_a_finding.then(|| requirement.as_a_finding())),
            requirements: Vec::from_iter(self.gives_a_probe.then_some(requirement)),
            ..VerifierVerdict::default()
        }
    }

    pub fn wait(&mut self, seconds: u64) -> &mut Self {
        let end = self.now + seconds * 1000;
        while let Some(at) = self.wake_at.take_if(|at| *at <= end) {
            self.now = self.now.max(at);
            self.feed(Event::Woke);
        }
        self.now = end;
        self
    }

    /// A busy worker, for as long as it takes the judge to give these answers.
    pub fn assessed(&mut self, script: impl IntoIterator<Item = Value>) -> &mut Self {
        self.script.extend(script);
        while !self.script.is_empty() && !self.has_ended() {
            self.feed(Event::Output {
                by: self.worker(),
                text: Redacted::literal("working"),
            });
            self.wait(20);
        }
        self
    }

    /// The worker in its latest turn.
    pub fn worker(&self) -> Actor {
        Actor::worker(self.turn)
    }

    pub fn finish_tool(&mut self, call: ToolCall) {
        let by = self.worker();
        self.feed(Event::ToolFinished { by, call });
    }

    /// The worker spends so much that the run's total becomes `total`.
    pub fn spend(&mut self, total: Spend) {
        let by = self.worker();
        self.feed(Event::Spent { by, total });
    }

    pub fn fail_a_call(&mut self, error: ProviderError) {
        let by = self.worker();
        self.feed(Event::ProviderFailed { by, error });
    }

    pub fn deliver_steering(&mut self) {
        self.feed(Event::SteerDelivered { by: self.worker() });
    }

    pub fn edit(&mut self) -> &mut Self {
        self.work.tree = TreeId::new(format!("{}+", self.work.tree));
        self.work.files = 1;
        self
    }

    pub fn reply(&mut self, reply: &str) -> &mut Self {
        self.feed(Event::TurnEnded {
            turn: self.turn,
            reply: NO_SECRETS.redact(reply),
            work: self.work.clone(),
        });
        self
    }

    pub fn fail(&mut self, fault: AgentError) -> &mut Self {
        self.feed(Event::WorkerFailed {
            turn: self.turn,
            fault,
            message: Redacted::literal("The provider said no."),
        });
        self
    }

    fn has_ended(&self) -> bool {
        let mut latest = self.timeline.records.iter().rev().take(8);
        latest.any(|record| matches!(record.event, Event::Ended(_)))
    }

    pub fn actions(&self) -> String {
        let actions = self
            .timeline
            .interventions()
            .map(|(_, decision)| decision.action.to_string());
        actions.collect::<Vec<_>>().join(" ").replace("_WORKER", "")
    }

    pub fn rule(&self) -> Option<Rule> {
        self.timeline.ending().map(|ending| ending.rule)
    }

    pub fn save(&self, dir: &Path) {
        std::fs::create_dir_all(dir).unwrap();
        let mut writer = TimelineWriter::create(dir).unwrap();
        for record in &self.timeline.records {
            writer.append(record).unwrap();
        }
    }
}

/// Today's policy takes exactly the recorded decisions on the recorded events.
#[track_caller]
pub fn assert_replays(timeline: &Timeline) {
    let recorded: Vec<_> = timeline
        .decisions()
        .map(|(at, decision)| (at, decision.clone()))
        .collect();
    assert_eq!(Policy::replay(timeline), recorded);
}
