//! Asks an agent for one word, to learn whether its key, model and arguments work.
//!
//! The verifier, the agent that reviews the work, is first needed when the worker has done the job
//! and been paid for. If it has settings of its own, a mistake in them should show before that.
//! Only a call can tell, since an agent may have a login of its own in place of a key.

use std::time::Duration;

use tokio::sync::mpsc;

use super::{
    handle::Worker,
    interface::{Activity, AgentRole, Control, TurnRequest, TurnResult},
};
use crate::{
    clock,
    model::{AgentError, Spend, TurnId},
};

const PROMPT: &str =
    "This is a test of the connection. Reply with the word OK, and do nothing else.";
/// Some agents try a provider that is down again and again, for many minutes.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Runs one turn of `agent` on its chosen model, with no tools and in an empty directory. The other
/// arguments are those of any turn.
pub async fn preflight<F: Future<Output = ()>>(
    agent: &Worker,
    usd_left: Option<f64>,
    controls: mpsc::UnboundedReceiver<Control>,
    report: impl Fn(Activity) -> F,
) -> TurnResult {
    let dir = match agent.scratch_dir() {
        Ok(dir) => dir,
        Err(error) => return TurnResult::Failed(AgentError::Crash, format!("{error:#}")),
    };
    let request = TurnRequest {
        // This is the role that has no tools.
        role: AgentRole::Judge {
            model: agent.choice().model.clone(),
        },
        turn: TurnId::default(),
        prompt: PROMPT.into(),
        prompt_dir: None,
        dir: dir.path().into(),
        conversation: None,
        spent: Spend::default(),
        usd_left,
    };
    let result = clock::timeout(TIMEOUT, agent.run(&request, controls, report)).await;
    result.unwrap_or_else(|| {
        TurnResult::Failed(AgentError::Outage, "It gave no answer in a minute.".into())
    })
}
