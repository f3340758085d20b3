//! Plays the part of Claude Code, which calls `foreman hook` for each of its events.

use std::{
    io::Write,
    path::PathBuf,
    process::{Child, Stdio},
};

use foreman::timeline::Timeline;
use serde_json::{Value, json};

use super::{
    project::{Project, Run},
    simulation::assert_replays,
};

pub const NOTICE: &str = "⛑ Foreman sent the agent back to work";
pub const PROMISE: &str = "Continuing the run.";

pub struct Agent<'a> {
    pub project: &'a Project,
    pub session: &'a str,
    pub cwd: PathBuf,
}

impl std::fmt::Debug for Agent<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "the session {}", self.session)
    }
}

/// Writes the user's settings file.
pub fn configure(project: &Project, settings: &Value) {
    let dir = project.path("home/.config/foreman");
    std::fs::create_dir_all(&dir).unwrap();
    std::fs::write(dir.join("config.yml"), settings.to_string()).unwrap();
}

/// Its judge is the project's `judge-command`.
pub fn with_its_judge(project: &Project) -> Agent<'_> {
    configure(
        project,
        &json!({
            "judge-command": project.settings["judge-command"],
            "check-paths": project.settings["check-paths"],
        }),
    );
    Agent {
        project,
        session: "one",
        cwd: project.root.clone(),
    }
}

/// The timelines of the repository's runs, oldest first. Each must replay to its own decisions.
pub fn timelines(project: &Project) -> Vec<Timeline> {
    let dirs = project
        .root
        .join(".git/foreman/runs")
        .read_dir()
        .into_iter()
        .flatten();
    let mut all: Vec<_> = dirs
        .map(|dir| Timeline::open(&dir.unwrap().path()).unwrap())
        .collect();
    all.iter().for_each(assert_replays);
    all.sort_by_key(|timeline| timeline.start.started_at);
    all
}

/// The answer of a hook that has been started. It must have succeeded.
pub fn answer_of(hook: Child) -> Value {
    let run = Run::from(hook.wait_with_output().unwrap());
    assert_eq!(run.status, 0, "{}", run.stderr);
    assert_eq!(
        run.stdout.is_empty(),
        run.result.is_null(),
        "{}",
        run.stdout
    );
    run.result
}

/// What an answer tells the agent.
pub fn message(answer: &Value) -> &str {
    let text = answer["hookSpecificOutput"]["additionalContext"].as_str();
    text.unwrap_or_default()
}

impl Agent<'_> {
    pub fn start_raw(&self, input: &[u8]) -> Child {
        let mut command = self.project.command(&["hook", "claude"]);
        let mut hook = command.stdin(Stdio::piped()).spawn().unwrap();
        hook.stdin.take().unwrap().write_all(input).ok();
        hook
    }

    pub fn start(&self, name: &str, mut event: Value) -> Child {
        event["hook_event_name"] = name.into();
        event["session_id"] = self.session.into();
        event["cwd"] = json!(self.cwd);
        self.start_raw(event.to_string().as_bytes())
    }

    pub fn send(&self, name: &str, event: Value) -> Value {
        answer_of(self.start(name, event))
    }

    pub fn request(&self, text: &str) -> &Self {
        assert_eq!(
            self.send("UserPromptSubmit", json!({"prompt": text})),
            Value::Null
        );
        self
    }

    pub fn tool(&self, command: &str, output: &str) -> Value {
        let event = json!({"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": output});
        self.send("PostToolUse", event)
    }

    /// Runs `script`, and reports that as a tool call.
    pub fn work(&self, script: &str) -> &Self {
        assert_eq!(self.tool(script, &self.project.sh(script)), Value::Null);
        self
    }

    pub fn stop(&self, reply: &str) -> Value {
        self.send("Stop", json!({"last_assistant_message": reply}))
    }
}
