//! The worker's own agent as a judge, with no tools, so that a subscription token is enough.

use std::{sync::Mutex, time::Duration};

use tokio::sync::mpsc;

use super::{Fault, Reply};
use crate::{
    model::{self, Spend},
    worker::{Activity, Request, Role, TurnResult, Worker},
};

const TIMEOUT: Duration = Duration::from_secs(180);

pub(super) async fn complete(worker: &Worker, model: Option<&str>, prompt: &str) -> Result<Reply<String>, Fault> {
    // An empty directory, so that the agent loads nothing that the worker wrote.
    let dir = worker.scratch_dir().map_err(|error| Fault::Away(format!("{error:#}"), None))?;
    let request = Request {
        role: Role::Judge { model: model.map(String::from) },
        turn: 0,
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
    match tokio::time::timeout(TIMEOUT, worker.run(&request, mpsc::unbounded_channel().1, count)).await {
        Ok(TurnResult::Replied(content)) => {
            Ok(Reply { content, model: model.map(String::from), tokens: tokens.into_inner().unwrap_or_default() })
        }
        Ok(TurnResult::Failed(model::Fault::Overflow, _)) => Err(Fault::TooLarge),
        Ok(TurnResult::Failed(model::Fault::Outage | model::Fault::Crash, message)) => Err(Fault::Away(message, None)),
        Ok(TurnResult::Failed(_, message)) => Err(Fault::Rejected(message)),
        Ok(TurnResult::Stopped) | Err(_) => Err(Fault::Away("the agent gave no answer in time".into(), None)),
    }
}
