//! The adapter for OpenCode, which speaks the Agent Client Protocol (ACP).
//!
//! OpenCode is set up by JSON in a variable, which this builds for each role: the worker does the
//! job, the verifier reviews it in a copy, and a judge answers questions with no tools. Before the
//! first prompt, the adapter also undoes two things that OpenCode does unasked: it refuses a model
//! that nobody chose, and restores the project's configuration files. What is said here of its
//! behaviour was seen in OpenCode 1.19.5.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
    process::Command,
};

use bstr::ByteSlice;
use serde_json::{Map, Value, json};

use super::{
    acp,
    interface::AgentRole,
    json::ParseError,
    protocol::{Outbox, Protocol},
    spec::{AgentProvider, AgentSpec, Launch, Package},
};
use crate::{
    model::Capabilities,
    process::{ExecEnv, reaper},
    providers::{ANTHROPIC, GEMINI, OPENROUTER},
    settings::credentials::{GEMINI_KEY, is_model_variable},
};

const PACKAGE: Package = Package {
    program: "opencode",
    name: "opencode-ai",
    version: "1.19.5",
};
/// The variable from which OpenCode reads configuration as JSON.
const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";
/// The name under which OpenCode looks for Google's key, where Gemini CLI has `GEMINI_API_KEY`.
const GEMINI_KEY_VARIABLE: &str = "GOOGLE_GENERATIVE_AI_API_KEY";
/// OpenCode's own service. It needs no key, so OpenCode falls back on it, and its free models may
/// train on what they are sent.
const FALLBACK_PROVIDER: &str = "opencode";
/// The model of a session that has no provider.
const NO_MODEL: &str = "unknown/unknown";

pub(super) const SPEC: AgentSpec = AgentSpec {
    package: Some(PACKAGE),
    capabilities: Capabilities {
        // A second prompt corrects the agent while it works on the first, and both are answered
        // together.
        steers: true,
        resumable: true,
        // It reports usage only with its reply, which is too late to keep a budget.
        reports_cost: false,
        reports_tokens: false,
    },
    uses_variable: |name| {
        is_model_variable(name) || name.starts_with("OPENCODE_") || name == GEMINI_KEY_VARIABLE
    },
    cloud_switches: &[],
    provider: AgentProvider::ByModelName,
    small_model: |_| None,
    files: &[],
    command,
    start,
};

fn command(launch: &Launch) -> Command {
    let Launch { exec, request, .. } = launch;
    let mut command = exec.command(PACKAGE.program, &request.dir);
    command.arg("acp");
    command.env("OPENCODE_DISABLE_AUTOUPDATE", "1");
    command.env(CONFIG_VARIABLE, config(launch).to_string());
    if let Some(key) = exec.get(GEMINI_KEY_VARIABLE).or(exec.get(GEMINI_KEY)) {
        command.env(GEMINI_KEY_VARIABLE, key);
    }
    // Unlike Anthropic's own SDK, it appends only `/messages`, so the base URL needs the version.
    if let Some(url) = launch.base_url(&ANTHROPIC) {
        command.env(ANTHROPIC.url_variable, [url, ANTHROPIC.version].concat());
    }
    command.args(&launch.choice.args);
    if request.role != AgentRole::Worker {
        // The checkout's own configuration could load plugins that the worker wrote.
        command.env("OPENCODE_DISABLE_PROJECT_CONFIG", "1");
    }
    command
}

/// Starts the ACP exchange, with the two steps that come between opening the session and the first
/// prompt.
fn start(launch: &Launch, out: &mut Outbox) -> Box<dyn Protocol> {
    let chosen = config(launch)["model"].as_str().map(String::from);
    let setting = launch.choice.settings().model;
    let project_config = ProjectConfig::read(&launch.request.dir, launch.exec);
    acp::start_with_check(
        launch,
        out,
        Box::new(move |offered| {
            project_config.undo_added_schema();
            match offered {
                Some(offered) => check_model(chosen.as_deref(), offered, setting),
                None => Ok(()),
            }
        }),
    )
}

/// Checks that the session's model, `offered`, is the `chosen` one, or with none chosen is one that
/// the user has a key for. `setting` is the name of the setting that chooses it.
///
/// OpenCode takes another model without a word if it cannot use the chosen one.
fn check_model(chosen: Option<&str>, offered: &str, setting: &str) -> Result<(), String> {
    let advice = format!("Set `{setting}` as `provider/model`, and give that provider's key.");
    match chosen {
        // A variant of a model, such as its level of reasoning, follows a slash.
        Some(chosen) if offered == chosen || offered.starts_with(&format!("{chosen}/")) => Ok(()),
        Some(chosen) => Err(format!(
            "OpenCode cannot use the model `{chosen}`. {advice}"
        )),
        None if offered == NO_MODEL || is_on_the_fallback(offered) => {
            Err(format!("OpenCode has no key for any model. {advice}"))
        }
        None => Ok(()),
    }
}

fn is_on_the_fallback(model: &str) -> bool {
    model.split('/').next() == Some(FALLBACK_PROVIDER)
}

/// The user's configuration, with Foreman's entries on top.
fn config(launch: &Launch) -> Value {
    let mut config = users_config(launch.exec);
    // A shared session would be published on OpenCode's site.
    config.insert("share".into(), "disabled".into());
    if let Some(model) = launch.model() {
        config.insert("model".into(), model.into());
    }
    if let Some(permission) = permission(launch) {
        config.insert("permission".into(), permission);
    }
    if let Some(dir) = &launch.request.prompt_dir
        && let Some(rules) = object_at(&mut config, &["permission", "external_directory"])
    {
        rules.insert(format!("{}/*", dir.display()), "allow".into());
    }
    // OpenCode's own service is turned off, unless the user chose a model of it.
    let model = config.get("model").and_then(Value::as_str);
    if !model.is_some_and(is_on_the_fallback)
        && let Value::Array(disabled) = config.entry("disabled_providers").or_insert(json!([]))
    {
        disabled.push(FALLBACK_PROVIDER.into());
    }
    // OpenCode has no variables for the base URLs of these two. One that the user has configured is
    // kept.
    for provider in [&GEMINI, &OPENROUTER] {
        if let Some(url) = launch.base_url(provider)
            && let Some(options) = object_at(&mut config, &["provider", provider.name, "options"])
        {
            let url = [url, provider.version].concat();
            options.entry("baseURL").or_insert(url.into());
        }
    }
    Value::Object(config)
}

/// The configuration that the user put in the variable, if any.
fn users_config(exec: &ExecEnv) -> Map<String, Value> {
    let Some(text) = exec.get(CONFIG_VARIABLE) else {
        return Map::new();
    };
    match serde_json::from_slice(text.as_encoded_bytes()) {
        Ok(config) => config,
        // Foreman's own entries are enough to run on. The text may hold a key, so it is not quoted.
        Err(error) => {
            tracing::debug!("ignored {CONFIG_VARIABLE}: {}", ParseError::from(error));
            Map::new()
        }
    }
}

/// The object at `path`, which is made if it is missing. `None` if another kind of value is in the
/// way.
fn object_at<'a>(
    root: &'a mut Map<String, Value>,
    path: &[&str],
) -> Option<&'a mut Map<String, Value>> {
    path.iter().try_fold(root, |object, name| {
        object.entry(*name).or_insert(json!({})).as_object_mut()
    })
}

/// The `permission` entry for the role. `None` leaves the user's own permissions in force.
fn permission(launch: &Launch) -> Option<Value> {
    match launch.request.role {
        AgentRole::Worker if launch.options.full_access => Some(json!("allow")),
        AgentRole::Worker => None,
        AgentRole::Verifier(_) => Some(json!({
            "*": "deny",
            "read": "allow",
            "grep": "allow",
            "glob": "allow",
            "list": "allow",
            "bash": "allow",
            "external_directory": temporary_directories(launch.exec),
        })),
        AgentRole::Judge { .. } => Some(json!({"*": "deny"})),
    }
}

/// The rules that allow paths in the temporary directories, where a verifier tries out its scripts.
/// OpenCode refuses a whole command if `cat`, `cd` or `rm` in it names a path outside the project.
fn temporary_directories(exec: &ExecEnv) -> Map<String, Value> {
    let own = exec.get("TMPDIR").and_then(|dir| dir.to_str());
    let dirs = ["/tmp"].into_iter().chain(own);
    dirs.map(|dir| dir.trim_end_matches('/'))
        .filter(|dir| !dir.is_empty())
        .map(|dir| (format!("{dir}/*"), "allow".into()))
        .collect()
}

/// Where OpenCode looks for a project's configuration, in each directory up to the repository's
/// root.
const CONFIG_FILES: [&str; 4] = [
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
];
const SCHEMA_KEY: &str = "\"$schema\"";
const MAX_CONFIG_BYTES: u64 = 1024 * 1024;

/// The project's configuration files that had no `$schema` before OpenCode started.
///
/// OpenCode adds one to each as it starts. That is no part of the job, and a change to these files
/// needs a person's approval by default, so Foreman takes it out again.
struct ProjectConfig {
    files: Vec<OriginalFile>,
    exec: ExecEnv,
}

/// A configuration file as it was before OpenCode started.
struct OriginalFile {
    path: PathBuf,
    content: Vec<u8>,
}

impl ProjectConfig {
    /// Reads the files that apply to `dir`. Call it before OpenCode starts.
    fn read(dir: &Path, exec: &ExecEnv) -> Self {
        let mut files = Vec::new();
        for dir in dir.ancestors() {
            for name in CONFIG_FILES {
                let path = dir.join(name);
                if let Some(content) = read_config_file(&path)
                    && !content.contains_str(SCHEMA_KEY)
                {
                    files.push(OriginalFile { path, content });
                }
            }
            // This is the repository's root, above which OpenCode does not look.
            if dir.join(".git").exists() {
                break;
            }
        }
        Self {
            files,
            exec: exec.clone(),
        }
    }

    /// Restores each file that has gained a `$schema`.
    ///
    /// Call it before the first prompt, while every change is OpenCode's own.
    fn undo_added_schema(&self) {
        for OriginalFile { path, content } in &self.files {
            if read_config_file(path).is_some_and(|now| now.contains_str(SCHEMA_KEY)) {
                // The worker controls the path, so the write has the worker's rights and not Foreman's.
                let mut write = self.exec.shell(r#"cat >"$0""#, Path::new("/"));
                // If it fails, the file only shows as changed, which is no reason to end the turn.
                let result = reaper::output(write.arg(path), content);
                tracing::debug!(?result, "took `$schema` out of {}", path.display());
            }
        }
    }
}

/// The content of a small regular file. `None` for a link, a large file, or one that is not there.
fn read_config_file(path: &Path) -> Option<Vec<u8>> {
    let content = match fs_err::symlink_metadata(path) {
        Ok(file) if file.is_file() && file.len() <= MAX_CONFIG_BYTES => fs_err::read(path),
        Ok(_) => return None,
        Err(error) => Err(error),
    };
    match content {
        Ok(content) => Some(content),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        // The turn can go on without the file being restored.
        Err(error) => {
            tracing::debug!("left OpenCode's configuration as it is: {error}");
            None
        }
    }
}
