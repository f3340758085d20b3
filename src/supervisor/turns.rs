//! The actions that run the agent, as worker or as verifier.

use anyhow::Result;
use tokio::{sync::mpsc, task::JoinHandle};

use super::{Message, Supervisor};
use crate::{
    blocking,
    evidence::verifier,
    model::{Action, Decision, Event, Spend, TOOL_TEXT_KEPT, ToolCall, VerifierRun},
    secrets::Redactor,
    worker::{Activity, AgentRole, Control, Request, TurnResult, brief},
};

const REPLY_KEPT: usize = 16_000;
const OUTPUT_KEPT: usize = 500;

#[derive(Default)]
pub(super) struct Turns {
    /// Each worker's and each verifier's.
    conversations: Vec<Conversation>,
    /// Which of them is the current worker's.
    worker: usize,
    running: Option<(mpsc::UnboundedSender<Control>, JoinHandle<()>)>,
}

#[derive(Clone, Default)]
struct Conversation {
    id: Option<crate::model::ConversationId>,
    spent: Spend,
}

impl Turns {
    /// Redacts before it clips, because half a secret matches nothing.
    pub fn event_for(
        &mut self,
        number: usize,
        activity: Activity,
        redactor: &Redactor,
    ) -> Option<Event> {
        let brief = |text: &str| {
            redactor
                .clean(text)
                .trimmed()
                .truncate_middle(TOOL_TEXT_KEPT)
        };
        Some(match activity {
            Activity::Conversation(id) => {
                self.conversations[number].id = Some(id);
                return None;
            }
            Activity::Spent(spent) => {
                self.conversations[number].spent = spent;
                Event::Spent(self.total())
            }
            _ if number != self.worker => return None,
            Activity::Text(said) => Event::Output {
                text: redactor.clean(&said).trimmed().tail(OUTPUT_KEPT),
            },
            Activity::ToolStarted { tool, input } => Event::ToolStarted {
                tool: brief(&tool),
                input: brief(&input),
            },
            Activity::ToolFinished {
                tool,
                input,
                output,
                failed,
            } => Event::ToolFinished(ToolCall::new(
                &brief(&tool),
                &redactor.clean(&input),
                &redactor.clean(&output),
                failed,
            )),
            Activity::SteerDelivered => Event::SteerDelivered,
        })
    }

    /// Asks the running turn to stop, and returns its task.
    pub fn stop(&mut self) -> Option<JoinHandle<()>> {
        self.control(Control::Stop);
        self.running.take().map(|(_, task)| task)
    }

    fn control(&self, control: Control) {
        if let Some((controls, _)) = &self.running {
            controls.send(control).ok();
        }
    }

    fn total(&self) -> Spend {
        self.conversations
            .iter()
            .fold(Spend::default(), |total, Conversation { spent, .. }| {
                Spend {
                    tokens: total.tokens.saturating_add(spent.tokens),
                    cost_usd: total.cost_usd + spent.cost_usd,
                }
            })
    }

    fn open_conversation(&mut self) -> usize {
        self.conversations.push(Conversation::default());
        self.conversations.len() - 1
    }
}

impl Supervisor<'_> {
    /// `tried` is the last worker's activity.
    pub(super) fn act(&mut self, decision: &Decision, tried: &str) {
        let start = &self.parts.start;
        let job = || {
            brief::job(
                &self.parts.settings,
                start
                    .settings
                    .deadline_ms()
                    .saturating_sub(self.journal.elapsed_ms),
            )
        };
        let prompt = match (decision.action, decision.message.as_deref()) {
            (Action::StartWorker, None) => job(),
            (Action::RetryWorker, Some(why)) => brief::handover(&job(), why, tried),
            (Action::ResumeWorker, Some(message))
                if self.turns.conversations[self.turns.worker].id.is_some() =>
            {
                message.to_owned()
            }
            (Action::StartWorker | Action::ResumeWorker, Some(message)) => {
                brief::resumed(&job(), message)
            }
            (Action::SteerWorker, Some(message)) => {
                return self.turns.control(Control::Steer(message.into()));
            }
            (Action::StopWorker, _) => return self.turns.control(Control::Stop),
            (Action::StartVerifier, _) => return self.start_verifier(),
            _ => return,
        };
        if decision.action != Action::ResumeWorker {
            self.turns.worker = self.turns.open_conversation();
        }
        self.start_worker(prompt);
    }

    fn start_worker(&mut self, prompt: String) {
        self.inspected = None;
        let number = self.turns.worker;
        let request = self.request(AgentRole::Worker, number, prompt);
        let parts = self.parts.clone();
        self.run_turn(number, async move |run: Run| {
            let turn = request.turn.0;
            let clean =
                |said: &str, kept| parts.redactor.clean(said).trimmed().truncate_middle(kept);
            Ok(match run.with(&parts, &request).await {
                TurnResult::Replied(reply) => {
                    let repo = parts.repo.clone();
                    let reply = parts.redactor.clean(&reply);
                    // A command's reply is the end of all that it printed.
                    let reply = if parts.start.worker.resumable {
                        clean(&reply, REPLY_KEPT)
                    } else {
                        reply.trimmed().tail(REPLY_KEPT / 4)
                    };
                    Event::TurnEnded {
                        turn,
                        reply,
                        work: blocking(move || repo.capture()).await?,
                    }
                }
                TurnResult::Failed(fault, message) => Event::WorkerFailed {
                    turn,
                    fault,
                    message: clean(&message, 2000),
                },
                TurnResult::Stopped => Event::WorkerStopped { turn },
            })
        });
    }

    fn start_verifier(&mut self) {
        let Some(work) = self.inspected.clone() else {
            return;
        };
        let number = self.turns.open_conversation();
        let mut request = self.request(
            AgentRole::Verifier(verifier::schema()),
            number,
            String::new(),
        );
        let (parts, journal) = (self.parts.clone(), self.journal.clone());
        self.run_turn(number, async move |run: Run| {
            let (inspector, verified) = (parts.inspector.clone(), work.clone());
            let (copy, prompt) = blocking(move || {
                Ok((
                    inspector.copy()?,
                    inspector.verifier_prompt(&verified, &journal)?,
                ))
            })
            .await?;
            (request.dir, request.prompt) = (copy.path().into(), prompt);
            let result = run.with(&parts, &request).await;
            let fault = if let TurnResult::Failed(fault, _) = result {
                Some(fault)
            } else {
                None
            };
            let (verdict, said) = match result {
                TurnResult::Replied(reply) => (
                    parts.inspector.read_verdict(&reply, copy.path()),
                    format!("Its reply holds no verdict.\n{reply}"),
                ),
                TurnResult::Failed(_, message) => (None, message),
                TurnResult::Stopped => (None, "It was stopped.".into()),
            };
            // It ran in a copy, but it may know the way to the checkout.
            let (inspector, verified) = (parts.inspector.clone(), work.clone());
            blocking(move || inspector.undo_leftovers(&verified)).await?;
            let error = verdict
                .is_none()
                .then(|| parts.redactor.clean(&said).trimmed().truncate_middle(1000));
            Ok(Event::VerifierEnded(VerifierRun {
                turn: request.turn.0,
                tree: work.tree,
                verdict,
                error,
                fault,
            }))
        });
    }

    fn request(&self, role: AgentRole, number: usize, prompt: String) -> Request {
        let Conversation { id, spent } = self.turns.conversations[number].clone();
        Request {
            role,
            turn: crate::model::TurnId(self.journal.turn),
            prompt,
            dir: self.parts.repo.checkout.root.clone(),
            conversation: id,
            spent,
            usd_left: self
                .parts
                .start
                .settings
                .max_cost_usd
                .map(|most| most - self.turns.total().cost_usd),
        }
    }

    fn run_turn<F>(&mut self, conversation: usize, turn: impl FnOnce(Run) -> F)
    where
        F: Future<Output = Result<Event>> + Send + 'static,
    {
        let (control, controls) = mpsc::unbounded_channel();
        let outbox = self.outbox.clone();
        let task = tokio::spawn(turn(Run {
            conversation,
            controls,
            outbox: outbox.clone(),
        }));
        let reported = tokio::spawn(async move {
            let result = task.await.unwrap_or_else(|panic| Err(panic.into()));
            outbox
                .send(result.map_or_else(Message::Failure, Message::Event))
                .await
                .ok();
        });
        self.turns.running = Some((control, reported));
    }
}

/// One turn's lines to and from the loop.
struct Run {
    conversation: usize,
    controls: mpsc::UnboundedReceiver<Control>,
    outbox: mpsc::Sender<Message>,
}

impl Run {
    async fn with(self, parts: &super::Parts, request: &Request) -> TurnResult {
        let (outbox, conversation) = (&self.outbox, self.conversation);
        let report = |activity| async move {
            drop(outbox.send(Message::Activity(conversation, activity)).await)
        };
        parts.worker.run(request, self.controls, report).await
    }
}
