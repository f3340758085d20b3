//! A scripted model on loopback, for the real agents.

use std::{
    io::{BufRead, BufReader},
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use serde_json::{Value, json};

use super::project::{Project, answers};

pub struct Model {
    pub url: String,
    log: PathBuf,
    server: Child,
}

impl Model {
    /// `tests/real/model.py` describes the script.
    pub fn start(project: &Project, mut script: Value) -> Self {
        script["answers"] = answers(json!({}));
        let (file, log) = (project.path("model.json"), project.path("model.log"));
        std::fs::write(&file, script.to_string()).unwrap();
        std::fs::write(&log, "").unwrap();
        let mut command = Command::new("python3");
        command
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/model.py"))
            .arg(file)
            .arg(&log)
            .stdout(Stdio::piped());
        let mut server = command.spawn().unwrap();
        let port = BufReader::new(server.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        Self {
            url: format!("http://127.0.0.1:{port}"),
            log,
            server,
        }
    }

    /// Each with its `role`, `body`, `key` and `tokens`.
    pub fn calls(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(&self.log).unwrap();
        let calls = log.lines().map(serde_json::from_str);
        calls.filter_map(Result::ok).collect()
    }

    /// The bodies of the requests of `role`: `worker`, `verifier` or `judge`.
    pub fn requests(&self, role: &str) -> Vec<String> {
        self.calls()
            .into_iter()
            .filter(|request| request["role"] == role)
            .map(|request| request["body"].to_string())
            .collect()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}
