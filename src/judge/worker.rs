//! The worker's own agent as a judge, with no tools, so that a subscription token is enough.

use std::{sync::Mutex, time::Duration};

use tokio::sync::mpsc;

use super::{JudgeError, Reply};
use crate::{
    model::{self, Spend},
    worker::{Activity, AgentRole, Request, TurnResult, Worker},
};

const TIMEOUT: Duration = Duration::from_secs(180);

pub(super) async fn complete(
    worker: &Worker,
    model: Option<&str>,
    prompt: &str,
) -> Result<Reply<String>, JudgeError> {
    // An empty directory, so that the agent loads nothing that the worker wrote.
    let dir = worker
        .scratch_dir()
        .map_err(|error| JudgeError::Away(format!("{error:#}"), None))?;
    let request = Request {
        role: AgentRole::Judge {
            model: model.map(String::from),
        },
        turn: model::TurnId(0),
        prompt: prompt.into(),
        dir: dir.path().into(),
        conversation: None,
        spent: Spend::default(),
        usd_left: None,
    };
    let tokens = Mutex::new(None);
    let count = |activity| {
        if let (Activity::Spent(spend), Ok(mut tokens)) = (activity, tokens.lock()) {
            *tokens = Some(spend.tokens);
        }
        std::future::ready(())
    };
    match tokio::time::timeout(
        TIMEOUT,
        worker.run(&request, mpsc::unbounded_channel().1, count),
    )
    .await
    {
        Ok(TurnResult::Replied(content)) => Ok(Reply {
            content,
            model: model.map(String::from),
            tokens: tokens.into_inner().unwrap_or_default(),
        }),
        Ok(TurnResult::Failed(model::AgentError::Overflow, _)) => Err(JudgeError::TooLarge),
        Ok(TurnResult::Failed(model::AgentError::Outage | model::AgentError::Crash, message)) => {
            Err(JudgeError::Away(message, None))
        }
        Ok(TurnResult::Failed(_, message)) => Err(JudgeError::Rejected(message)),
        Ok(TurnResult::Stopped) | Err(_) => Err(JudgeError::Away(
            "the agent gave no answer in time".into(),
            None,
        )),
    }
}
