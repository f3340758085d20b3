//! The `acp` worker: any ACP agent, started by `worker-command`.

use std::process::Command;

use super::protocol;
use crate::{
    model::Capabilities,
    settings::credentials::is_model_variable,
    worker::{
        launch::Launch,
        spec::{AgentSpec, Provider},
    },
};

pub const SPEC: AgentSpec = AgentSpec {
    package: None,
    // The protocol leaves a second prompt during a turn undefined, and makes usage optional.
    capabilities: Capabilities {
        steers: false,
        resumable: true,
        reports_cost: false,
        reports_tokens: false,
    },
    uses_variable: is_model_variable,
    cloud_switches: &[],
    provider: Provider::Unknown,
    small_model: |_| None,
    files: &[],
    command,
    start: protocol::start,
};

fn command(launch: &Launch) -> Command {
    let script = launch.choice.script();
    launch.exec.shell(&script, &launch.request.dir)
}
