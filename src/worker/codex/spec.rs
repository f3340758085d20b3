//! What Codex is, and how it is started.

use std::process::Command;

use super::protocol;
use crate::{
    model::Capabilities,
    worker::{
        launch::Launch,
        package::Package,
        spec::{AgentSpec, Provider},
    },
};

const PACKAGE: Package = Package {
    program: "codex",
    name: "@openai/codex",
    version: "0.177.4",
};

pub const SPEC: AgentSpec = AgentSpec {
    package: Some(PACKAGE),
    capabilities: Capabilities {
        steers: true,
        resumable: true,
        reports_cost: false,
        reports_tokens: true,
    },
    uses_variable: |name| name.starts_with("OPENAI_") || name.starts_with("CODEX_"),
    cloud_switches: &[],
    provider: Provider::OpenAi,
    small_model: |_| Some("gpt-6-luna"),
    files: &[],
    command,
    start: protocol::start,
};

/// The model and the sandbox are not options here: see `thread.rs`.
fn command(launch: &Launch) -> Command {
    let mut command = launch.exec.command(PACKAGE.program, &launch.request.dir);
    command.arg("app-server");
    // A login shell reads /etc/profile, which resets `PATH` on Debian.
    command.args(["-c", "allow_login_shell=false"]);
    // Its calls home would fill the report with refused hosts.
    if launch.exec.confinement.is_some() {
        command.args([
            "-c",
            "features.plugins=false",
            "-c",
            "analytics.enabled=false",
        ]);
    }
    command.args(launch.user_args(&["-c", "--config"]));
    command
}
