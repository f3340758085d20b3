//! The worker's own agent as a judge, with no tools, so that a subscription token is enough.

use std::{sync::Mutex, time::Duration};

use tokio::sync::mpsc;

use crate::{
    clock,
    judge::{error::JudgeError, reply::Reply},
    model::{AgentError, Spend, TurnId},
    worker::{Activity, AgentRole, TurnRequest, TurnResult, Worker},
};

const TIMEOUT: Duration = Duration::from_secs(180);

/// An agent, and the model that it judges with.
pub struct AgentJudge {
    pub agent: Worker,
    /// `None` is the agent's own default.
    pub model: Option<String>,
}

impl AgentJudge {
    pub async fn complete(&self, prompt: &str) -> Result<Reply<String>, JudgeError> {
        // An empty directory, so that the agent loads nothing that the worker wrote.
        let dir = self
            .agent
            .scratch_dir()
            .map_err(|error| JudgeError::unavailable(format!("{error:#}")))?;
        let request = TurnRequest {
            role: AgentRole::Judge {
                model: self.model.clone(),
            },
            turn: TurnId::default(),
            prompt: prompt.into(),
            dir: dir.path().into(),
            conversation: None,
            spent: Spend::default(),
            usd_left: None,
        };
        let tokens = Mutex::new(None);
        let (_, no_controls) = mpsc::unbounded_channel();
        let turn = self.agent.run(&request, no_controls, |activity| {
            if let (Activity::Spent(spend), Ok(mut tokens)) = (activity, tokens.lock()) {
                *tokens = Some(spend.tokens);
            }
            std::future::ready(())
        });
        match clock::timeout(TIMEOUT, turn).await {
            Some(TurnResult::Replied(content)) => Ok(Reply {
                content,
                model: self.model.clone(),
                // A gateway has counted them already.
                tokens: tokens
                    .into_inner()
                    .unwrap_or_default()
                    .filter(|_| !self.agent.has_called_gateway()),
            }),
            Some(TurnResult::Failed(error, message)) => Err(as_judge_error(error, message)),
            Some(TurnResult::Stopped) | None => {
                Err(JudgeError::unavailable("the agent gave no answer in time"))
            }
        }
    }
}

fn as_judge_error(error: AgentError, message: String) -> JudgeError {
    match error {
        AgentError::Overflow => JudgeError::TooLarge,
        AgentError::Outage | AgentError::Crash => JudgeError::unavailable(message),
        AgentError::Credentials | AgentError::Quota | AgentError::Budget | AgentError::Setup => {
            JudgeError::Rejected(message)
        }
    }
}
