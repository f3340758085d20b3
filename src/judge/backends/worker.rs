//! The `worker` judge: a coding agent that answers the yes/no questions about a run, in one turn (a
//! prompt and its reply) with no tools.
//!
//! The agent signs in as it does for the job, so a subscription's token is enough, and Foreman
//! needs no API key.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use tokio::sync::mpsc;

use crate::{
    clock,
    judge::{error::JudgeError, reply::ModelReply},
    model::{AgentError, Spend, TurnId},
    worker::{Activity, AgentRole, TurnRequest, TurnResult, Worker},
};

const TIMEOUT: Duration = Duration::from_secs(180);

/// An agent, and the model that it judges with.
pub struct AgentJudge {
    pub agent: Worker,
    /// The model to ask for. `None` is the agent's own default.
    pub model: Option<String>,
}

impl AgentJudge {
    /// Runs one turn of the agent on `prompt`, and returns its final reply.
    pub async fn complete(&self, prompt: &str) -> Result<ModelReply<String>, JudgeError> {
        // It runs in an empty directory, so that it loads nothing that the agent doing the job
        // wrote.
        let dir = self
            .agent
            .scratch_dir()
            .map_err(|error| JudgeError::unavailable(format!("{error:#}")))?;
        // Each call is a new conversation, with nothing spent yet and no limit on its cost.
        let request = TurnRequest {
            role: AgentRole::Judge {
                model: self.model.clone(),
            },
            turn: TurnId::default(),
            prompt: prompt.into(),
            prompt_dir: None,
            dir: dir.path().into(),
            conversation: None,
            spent: Spend::default(),
            usd_left: None,
        };
        let tokens = Mutex::new(None);
        // Nothing steers or stops this turn, so the sender is dropped.
        let (_, no_controls) = mpsc::unbounded_channel();
        let turn = self.agent.run(&request, no_controls, |activity| {
            if let Activity::Spent(spend) = activity {
                *tokens.lock().unwrap_or_else(PoisonError::into_inner) = Some(spend.tokens);
            }
            std::future::ready(())
        });
        match clock::timeout(TIMEOUT, turn).await {
            Some(TurnResult::Replied(content)) => Ok(ModelReply {
                content,
                model: self.model.clone(),
                // If the calls went through the gateway, Foreman's proxy, it has counted their
                // tokens already.
                tokens: if self.agent.has_called_gateway() {
                    None
                } else {
                    tokens.into_inner().unwrap_or_else(PoisonError::into_inner)
                },
            }),
            Some(TurnResult::Failed(error, message)) => Err(as_judge_error(error, message)),
            Some(TurnResult::Stopped) | None => {
                Err(JudgeError::unavailable("the agent gave no answer in time"))
            }
        }
    }
}

/// What an agent's failure means for a judge's call: to send less, to try again, or to give up.
fn as_judge_error(error: AgentError, message: String) -> JudgeError {
    match error {
        AgentError::Overflow => JudgeError::TooLarge,
        AgentError::Outage | AgentError::Crash => JudgeError::unavailable(message),
        AgentError::Credentials | AgentError::Quota | AgentError::Budget | AgentError::Setup => {
            JudgeError::Rejected(message)
        }
    }
}
