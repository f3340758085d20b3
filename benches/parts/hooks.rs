//! What a hook costs the agent that calls it.
//!
//! Foreman's plugins make a person's own agent run `foreman hook` for each request, each tool call
//! and each end of a turn, and the agent waits for it. Each call is a new process that reads the
//! run so far, so the cost is also measured late in a very long turn.

use std::process::Command;

use serde_json::json;

use crate::{
    compare, seconds,
    support::{hooks::with_its_judge, project::Project},
    timed,
};

pub fn run() {
    let project = Project::new();
    let agent = with_its_judge(&project);
    let git = || timed(Command::new("git").arg("--version"));
    let output = "a line of a tool's output, about as long as most\n".repeat(40);
    let tool = |number: usize| seconds(|| _ = agent.tool(&format!("cat {number}.py"), &output));
    // No request has been made yet, so there is no run to add a tool call to.
    compare(
        "A hook with nothing to do, against `git --version`",
        201,
        || tool(0),
        git,
    );
    let request = || seconds(|| _ = agent.request("Make the answer 42."));
    compare("The hook for a request, against the same", 51, request, git);

    let mut times: Vec<_> = (0..2000).map(tool).collect();
    let last = &mut times[1950..];
    last.sort_by(f64::total_cmp);
    println!(
        "The hook for a tool, at steps 1,951 to 2,000 of one turn: {:.1} ms, and {:.1} ms at the worst",
        last[25] * 1000.0,
        last[49] * 1000.0
    );
    let stop = seconds(|| _ = agent.send("Stop", json!({"last_assistant_message": "Done."})));
    println!(
        "The review after those, with a judge that answers at once: {:.0} ms",
        stop * 1000.0
    );
}
