//! A scratch repository with a failing test, and the built binary to run on it.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
};

use foreman::timeline::Timeline;
use serde_json::{Value, json};

use super::{git_environment, scratch_dir, sh};

pub const FOREMAN: &str = env!("CARGO_BIN_EXE_foreman");
/// Makes `verify` pass.
pub const FIX: &str = "echo 42 >answer.txt";
/// The variable that makes Foreman's own pauses short, and lets [`hang_for`] move its clock.
const TEST_CLOCK: &str = "FOREMAN_TEST_CLOCK";
pub const PASS: &str = r#"echo '{"pass":true,"findings":[]}'"#;

/// The benchmarks share this code, and must have the disk and the pauses that users have.
fn is_a_test() -> bool {
    env!("CARGO_CRATE_NAME") == "it"
}

pub struct Project {
    dir: tempfile::TempDir,
    pub root: PathBuf,
    /// Where scripts leave word for the test, as `$NOTES`.
    pub notes: PathBuf,
    pub settings: BTreeMap<String, String>,
    pub env: BTreeMap<String, String>,
}

pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    pub result: Value,
}

/// A script that hangs, and makes Foreman believe that it has done so for `seconds` already.
pub fn hang_for(seconds: u64) -> String {
    format!("{{ echo {seconds} >>$NOTES/clock; sleep 300; }}")
}

/// What a judge that believes everything says, with `changes` laid over it.
pub fn answers(changes: Value) -> Value {
    let mut answers = json!({
        "implementation_complete": 0.95, "meaningful_progress": 0.95, "tests_sufficient": 0.95, "requirements_satisfied": 0.95,
        "ready_to_finish": 0.95, "needs_verification": 0.05, "worker_stuck": 0.05, "work_off_track": 0.05, "agents_md_drift": 0.05,
        "needs_human": 0.05, "work_requested": 0.95, "job_conflicts_with_rules": 0.05, "next_action_announced": 0.05,
        "unfinished_reported": 0.05, "blocked": 0.05, "needs_permission": 0.05, "postponed": 0.05, "refused": 0.05,
    });
    answers
        .as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    answers
}

impl Project {
    pub fn new() -> Self {
        Self::with_files(
            "echo 41 >answer.txt; echo 'grep -qx 42 answer.txt || { echo answer.txt:1: not 42; exit 1; }' >test.sh",
        )
    }

    /// `script` writes the first commit's files.
    pub fn with_files(script: &str) -> Self {
        let dir = tempfile::Builder::new()
            .permissions(fs::Permissions::from_mode(0o755))
            .tempdir_in(if is_a_test() {
                scratch_dir()
            } else {
                std::env::temp_dir()
            })
            .unwrap();
        let path = dir.path().canonicalize().unwrap();
        sh(
            &path,
            &format!(
                "mkdir notes home repo tmp; chmod 777 notes tmp; cd repo; git init -q; git commit -q --allow-empty -m Root\n{script}\ngit add -A; git commit -qm Start"
            ),
        );
        let mut project = Self {
            root: path.join("repo"),
            notes: path.join("notes"),
            dir,
            settings: BTreeMap::new(),
            env: BTreeMap::new(),
        };
        for (name, dir) in [("NOTES", "notes"), ("HOME", "home"), ("TMPDIR", "tmp")] {
            project.env(name, &path.join(dir).to_string_lossy());
        }
        if is_a_test() {
            project.env(TEST_CLOCK, &path.join("notes/clock").to_string_lossy());
        }
        project
            .set("job", "Make the answer 42.")
            .set("verify", "sh test.sh")
            // The answer stands for the project's code.
            .set("check-paths", "!answer.txt")
            .worker(FIX)
            .judge(json!({}));
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().canonicalize().unwrap().join(name)
    }

    pub fn set(&mut self, name: &str, value: &str) -> &mut Self {
        self.settings.insert(name.into(), value.into());
        self
    }

    pub fn env(&mut self, name: &str, value: &str) -> &mut Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Gives the action each of `values` as another provider's key, so that one run tries them all.
    pub fn set_keys(&mut self, values: &[&str]) -> &mut Self {
        let inputs = [
            "openai-api-key",
            "anthropic-api-key",
            "gemini-api-key",
            "openrouter-api-key",
            "typesafe-api-key",
            "judge-api-key",
            "claude-code-oauth-token",
        ];
        assert!(values.len() <= inputs.len());
        for (input, value) in inputs.iter().zip(values) {
            self.set(input, value);
        }
        self
    }

    /// Lets the real compilers find their own files, and share one build cache.
    pub fn use_toolchains(&mut self) -> &mut Self {
        for name in ["RUSTUP_HOME", "JAVA_HOME", "MAVEN_OPTS", "PYENV_ROOT"] {
            if let Ok(value) = std::env::var(name) {
                self.env(name, &value);
            }
        }
        self.env("GOCACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/go"))
            .share_compiled_javascript()
    }

    /// Spares each start of a test runner or an agent the compiling of its own code.
    pub fn share_compiled_javascript(&mut self) -> &mut Self {
        self.env(
            "NODE_COMPILE_CACHE",
            concat!(env!("CARGO_TARGET_TMPDIR"), "/node"),
        )
    }

    /// Lets Foreman's pauses take as long as they do for users.
    pub fn in_real_time(&mut self) -> &mut Self {
        self.env.remove(TEST_CLOCK);
        self
    }

    /// Assesses often.
    pub fn watchful(&mut self) -> &mut Self {
        self.set("min-interval-seconds", "0.05")
            .set("max-interval-seconds", "0.1")
    }

    pub fn worker(&mut self, script: &str) -> &mut Self {
        self.agent(&format!("{script}\necho Done."), PASS)
    }

    /// Each turn's prompt is kept in the note `worker-N`.
    pub fn agent(&mut self, worker: &str, verifier: &str) -> &mut Self {
        let script = format!(
            "cat >\"$NOTES/$FOREMAN_ROLE-$FOREMAN_TURN\"\nif [ $FOREMAN_ROLE = verifier ]; then\n{verifier}\nelse\n{worker}\nfi"
        );
        self.set("worker", "command").set("worker-command", &script)
    }

    pub fn judge(&mut self, changes: Value) -> &mut Self {
        self.judge_when("", changes)
    }

    /// Gives `changes` to a prompt that holds `sign`. All prompts are kept in the note `judge`.
    pub fn judge_when(&mut self, sign: &str, changes: Value) -> &mut Self {
        let (usual, changed) = (answers(json!({})), answers(changes));
        let script = format!(
            "prompt=$(tee -a \"$NOTES/judge\")\ncase $prompt in *'{sign}'*) echo '{changed}';; *) echo '{usual}';; esac"
        );
        self.set("judge", "command").set("judge-command", &script)
    }

    pub fn sh(&self, script: &str) -> String {
        sh(&self.root, script)
    }

    pub fn commit(&self, script: &str) {
        self.sh(&format!("{script}\ngit add -A; git commit -qm More"));
    }

    pub fn note(&self, name: &str) -> String {
        fs::read_to_string(self.notes.join(name)).unwrap_or_default()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(FOREMAN);
        command
            .args(args)
            .current_dir(&self.root)
            .env_clear()
            .envs(git_environment())
            .envs(&self.env);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn flags(&self) -> Vec<String> {
        self.settings
            .iter()
            .map(|(name, value)| format!("--{name}={value}"))
            .collect()
    }

    pub fn foreman(&self, args: &[&str]) -> Run {
        self.command(args).output().unwrap().into()
    }

    pub fn with_settings(&self, args: &[&str]) -> Run {
        self.command(args)
            .args(self.flags())
            .output()
            .unwrap()
            .into()
    }

    pub fn start(&self) -> Child {
        self.command(&["run", "--json"])
            .args(self.flags())
            .spawn()
            .unwrap()
    }

    pub fn run(&self) -> Run {
        self.with_settings(&["run", "--json"]).replayed()
    }

    /// It gets none of the project's settings.
    pub fn resume(&self, args: &[&str]) -> Run {
        self.foreman(&[&["resume", "--json"], args].concat())
            .replayed()
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self {
            status: output.status.code().unwrap_or(-1),
            result: serde_json::from_str(&stdout).unwrap_or_default(),
            stdout,
            stderr,
        }
    }
}

impl Run {
    /// Every run is also replayed, and must give the decisions that it recorded.
    fn replayed(self) -> Self {
        if !self.result.is_null() {
            super::simulation::assert_replays(&self.timeline());
        }
        self
    }

    pub fn dir(&self) -> &Path {
        self.result["run_dir"].as_str().unwrap().as_ref()
    }

    pub fn file(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.dir().join(name)).unwrap()).into_owned()
    }

    /// As Markdown.
    pub fn report(&self) -> String {
        let script = format!(
            "{FOREMAN} report {} --format markdown",
            self.dir().display()
        );
        sh(self.dir(), &script)
    }

    pub fn timeline(&self) -> Timeline {
        Timeline::open(self.dir()).unwrap()
    }

    pub fn actions(&self) -> String {
        let actions = self.result["actions"].as_array().unwrap().iter();
        actions
            .map(|action| action.as_str().unwrap().trim_end_matches("_WORKER"))
            .collect::<Vec<_>>()
            .join(" ")
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn finishes(self, evidence: &str) -> Self {
        assert_eq!(
            (&self.result["outcome"], &self.result["evidence"]),
            (&json!("FINISH"), &json!(evidence)),
            "{}",
            self.stderr
        );
        self.exits(0)
    }

    #[track_caller]
    pub fn escalates(self, rule: &str) -> Self {
        assert_eq!(
            (&self.result["outcome"], &self.result["rule"]),
            (&json!("ESCALATE"), &json!(rule)),
            "{}",
            self.stderr
        );
        assert!(self.result["question"].as_str().unwrap().contains('?'));
        self.exits(3)
    }

    /// Bad set-up, with these words in the message.
    #[track_caller]
    pub fn refuses(self, words: &[&str]) {
        super::assert_has(&self.exits(2).stderr, words);
    }
}
