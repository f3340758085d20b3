//! Drives the policy with supplied time, answering its effects as a supervisor would.

use std::collections::VecDeque;

use foreman::{
    model::*,
    policy::{Effect, Policy},
    settings::Settings,
    timeline::*,
};
use serde_json::{Value, json};

use super::project::answers;
use foreman::secrets::Redacted;
use foreman::secrets::Redactor;

pub struct Simulation {
    policy: Policy,
    pub timeline: Timeline,
    pub now: u64,
    pub turn: u64,
    pub work: TreeState,
    /// What the judge says next, as changes to a believing judge. After that, `usual`.
    pub script: VecDeque<Value>,
    pub usual: Value,
    pub review: Value,
    pub verify: Exit,
    pub findings: Vec<Finding>,
    pub verdict: Option<bool>,
    pub verifier_faults: Vec<AgentError>,
    pub delivers: bool,
    wake_at: Option<u64>,
}

pub fn judgement(changes: &Value) -> Judgement {
    let all = answers(if changes.is_null() {
        json!({})
    } else {
        changes.clone()
    });
    let answers = all
        .as_object()
        .unwrap()
        .iter()
        .map(|(id, answer)| (id, answer.as_f64().filter(|_| !changes.is_null())));
    Judgement {
        answers: answers.collect(),
        error: changes.is_null().then(|| Redacted::literal("away")),
        ..Judgement::default()
    }
}

pub fn redacted(text: &str) -> Redacted {
    static REDACTOR: std::sync::LazyLock<Redactor> = std::sync::LazyLock::new(|| Redactor::new([]));
    REDACTOR.redact(text)
}

pub fn tool_call(tool: &str, input: &str, output: &str, failed: bool) -> ToolCall {
    ToolCall::new(&redacted(tool), &redacted(input), &redacted(output), failed)
}

impl Simulation {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(change: impl FnOnce(&mut Start)) -> Self {
        let settings = Settings {
            job: "Fix it.".into(),
            verify: Some("make test".into()),
            ..Settings::default()
        };
        let mut start = Start {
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
            worker: Capabilities {
                steers: true,
                resumable: true,
                reports_cost: true,
                reports_tokens: true,
            },
            mode: Mode::Work,
            questions: settings.all_questions(&Redactor::new([])).unwrap(),
            settings: settings.to_record(&Redactor::new([])).unwrap(),
        };
        change(&mut start);
        let mut simulation = Self {
            policy: Policy::new(start.clone()),
            timeline: Timeline {
                start: start.clone(),
                records: Vec::new(),
                torn: false,
            },
            now: 0,
            turn: 0,
            work: TreeState {
                tree: TreeId::new("tree-0"),
                head: CommitId::new("base"),
                files: 0,
                commits: 0,
            },
            script: VecDeque::new(),
            usual: json!({}),
            review: json!({}),
            verify: Exit::Code(0),
            findings: Vec::new(),
            verdict: Some(true),
            verifier_faults: Vec::new(),
            delivers: true,
            wake_at: None,
        };
        simulation.feed(Event::Started(Box::new(start)));
        simulation
    }

    pub fn feed(&mut self, event: Event) {
        let mut events = VecDeque::from([event]);
        for _ in 0..1000 {
            let Some(event) = events.pop_front() else {
                return;
            };
            let effects = self.policy.step(self.now, &event);
            self.timeline.records.push(Record {
                at_ms: self.now,
                event,
            });
            for effect in effects {
                events.extend(self.carry_out(effect));
            }
        }
        panic!("the policy never comes to rest");
    }

    fn carry_out(&mut self, effect: Effect) -> Option<Event> {
        let (turn, tree) = (self.turn, self.work.tree.clone());
        Some(match effect {
            Effect::CheckJob => Event::JobChecked(judgement(&self.usual)),
            Effect::Assess { ask, turn, .. } => {
                let changes = self.script.pop_front().unwrap_or(self.usual.clone());
                Event::Assessed(Assessment {
                    ask,
                    turn,
                    work: self.work.clone(),
                    judgement: judgement(&changes),
                })
            }
            Effect::CheckReply { turn, .. } => Event::ReplyChecked(ReplyCheck {
                turn,
                judgement: judgement(&self.review),
                reason: String::new(),
                instruction: Some(Redacted::literal("Go on.")),
            }),
            Effect::Inspect { turn, work } => {
                let verify = VerifyRun {
                    exit: self.verify,
                    duration_ms: 1,
                    output: Redacted::default(),
                    output_bytes: 0,
                    at_base: None,
                };
                let verify = self.timeline.start.settings.verify.as_ref().map(|_| verify);
                Event::Inspected(Inspection {
                    turn,
                    tree: work.tree,
                    verify,
                    findings: self.findings.clone(),
                })
            }
            Effect::Prove { work, .. } => Event::Proved(Proof {
                tree: work.tree,
                proven: false,
                detail: String::new(),
            }),
            Effect::Save { .. } => Event::Saved(Saved {
                work: self.work.clone(),
                problem: (!self.delivers).then(|| Redacted::literal("refused")),
                ..Saved::default()
            }),
            Effect::WakeAt(at) => {
                self.wake_at = Some(at);
                return None;
            }
            Effect::End(ending) => {
                self.timeline.records.push(Record {
                    at_ms: self.now,
                    event: Event::Ended(ending),
                });
                return None;
            }
            Effect::Decide(decision) => {
                let action = decision.action;
                self.timeline.records.push(Record {
                    at_ms: self.now,
                    event: Event::Decided(decision),
                });
                self.turn += u64::from(matches!(
                    action,
                    Action::StartWorker | Action::ResumeWorker | Action::RetryWorker
                ));
                let verdict = self.verdict.map(|pass| VerifierVerdict {
                    pass,
                    test_changes_requested: false,
                    findings: Vec::new(),
                });
                let fault = if action == Action::StartVerifier {
                    self.verifier_faults.pop()
                } else {
                    None
                };
                match action {
                    Action::StartVerifier => Event::VerifierEnded(VerifierRun {
                        turn,
                        tree,
                        verdict: verdict.filter(|_| fault.is_none()),
                        error: None,
                        fault,
                    }),
                    Action::StopWorker => Event::WorkerStopped { turn },
                    _ => return None,
                }
            }
        })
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
                text: Redacted::literal("working"),
            });
            self.wait(20);
        }
        self
    }

    pub fn edit(&mut self) -> &mut Self {
        self.work = TreeState {
            tree: TreeId::new(format!("{}+", self.work.tree)),
            files: 1,
            ..self.work.clone()
        };
        self
    }

    pub fn reply(&mut self, reply: &str) -> &mut Self {
        self.feed(Event::TurnEnded {
            turn: self.turn,
            reply: redacted(reply),
            work: self.work.clone(),
        });
        self
    }

    fn has_ended(&self) -> bool {
        self.timeline
            .records
            .iter()
            .rev()
            .take(8)
            .any(|record| matches!(record.event, Event::Ended(_)))
    }

    pub fn actions(&self) -> String {
        self.timeline
            .interventions()
            .map(|(_, decision)| decision.action.to_string().replace("_WORKER", ""))
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn rule(&self) -> Option<Rule> {
        self.timeline.ending().map(|ending| ending.rule)
    }

    pub fn save(&self, dir: &std::path::Path) {
        std::fs::create_dir_all(dir).unwrap();
        let mut writer = TimelineWriter::create(dir).unwrap();
        self.timeline
            .records
            .iter()
            .for_each(|record| writer.append(record).unwrap());
    }
}
