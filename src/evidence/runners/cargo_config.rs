//! Reads cargo's configuration, to attach Foreman's hook without displacing what the user has set.
//!
//! The *hook* records the result of each test. It is attached as a *runner*, the program through
//! which cargo starts the binaries of one *target*, such as `x86_64-unknown-linux-gnu`. The *host*
//! is this machine's own target. `exec` is the environment of the tests. The rules are those of
//! "Configuration" in the Cargo Book, and were seen in cargo 1.95.

use std::{
    iter::Peekable,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use anyhow::Result;
use regex::Regex;
use toml::{Table, Value};

use super::toolchains;
use crate::{process::ExecEnv, text};

/// A larger file is left out.
const MAX_CONFIG_BYTES: usize = 1 << 20;
/// How deeply a `cfg(...)` is followed. The file may be the worker's, and the stack is finite.
const MAX_CFG_DEPTH: usize = 32;

/// Matches a bracket, a name, or a name with its value, as in `any(unix, target_os = "none")`.
static CFG_TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"[()]|\w+(?:\s*=\s*"[^"]*")?"#).expect("the pattern is valid"));

/// One file of the configuration.
struct CargoConfigFile {
    /// The directory that its relative paths start from.
    base: PathBuf,
    table: Table,
}

/// The configuration of a cargo that is started in `dir`.
pub(super) struct CargoConfig<'a> {
    exec: &'a ExecEnv,
    dir: &'a Path,
    /// Of two files that set a value, the earlier counts.
    files: Vec<CargoConfigFile>,
}

impl<'a> CargoConfig<'a> {
    pub fn read(exec: &'a ExecEnv, dir: &'a Path) -> Self {
        let home = exec.get("CARGO_HOME").map(PathBuf::from);
        let home = home.or_else(|| Some(Path::new(exec.get("HOME")?).join(".cargo")));
        let mut files = Vec::new();
        for folder in dir.ancestors().map(|it| it.join(".cargo")).chain(home) {
            let paths = ["config", "config.toml"].map(|name| folder.join(name));
            let Some(file) = paths.iter().find_map(|path| read_file(path)) else {
                continue;
            };
            let included = file.table.get("include").map(strings).unwrap_or_default();
            files.push(file);
            let included = included.iter().rev();
            files.extend(included.filter_map(|path| read_file(&folder.join(path))));
        }
        Self { exec, dir, files }
    }

    /// The targets that cargo builds for when the command names none. Empty for the host alone.
    pub fn default_targets(&self) -> Vec<String> {
        match self.exec.get("CARGO_BUILD_TARGET") {
            Some(target) => vec![target.to_string_lossy().into()],
            None => self
                .build_setting("target")
                .map(strings)
                .unwrap_or_default(),
        }
    }

    /// The user's own runner for `target`, with its arguments. Empty if there is none.
    pub fn runner(&self, target: &str) -> Vec<String> {
        if let Some(value) = self.exec.get(&runner_variable(target)) {
            return command(&value.to_string_lossy().as_ref().into(), self.dir);
        }
        let mut conditional = Vec::new();
        for file in &self.files {
            let tables = file.table.get("target").and_then(Value::as_table);
            for (key, table) in tables.into_iter().flatten() {
                match table.get("runner") {
                    Some(runner) if key == target => return command(runner, &file.base),
                    Some(runner) if key.starts_with("cfg(") => {
                        conditional.push((key, command(runner, &file.base)));
                    }
                    _ => {}
                }
            }
        }
        if conditional.is_empty() {
            return Vec::new();
        }
        let facts = toolchains::rust_cfg(self.exec, self.dir, target);
        let mut matching = conditional.into_iter().filter(|it| holds(it.0, &facts));
        matching.next().map(|it| it.1).unwrap_or_default()
    }

    fn build_setting(&self, key: &str) -> Option<&Value> {
        let mut files = self.files.iter();
        files.find_map(|file| file.table.get("build")?.get(key))
    }
}

/// The environment variable that sets the runner for `target`.
pub(super) fn runner_variable(target: &str) -> String {
    let target = target.to_uppercase().replace(['-', '.'], "_");
    format!("CARGO_TARGET_{target}_RUNNER")
}

/// Whether cargo would build outside the `room`, the copy of the project in which the tests run.
/// There the build of the user's checkout could pass for the room's.
pub fn cargo_builds_elsewhere(exec: &ExecEnv, room: &Path) -> bool {
    let variables = ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"];
    match variables.iter().find_map(|name| exec.get(name)) {
        Some(dir) => !room.join(dir).starts_with(room),
        None => CargoConfig::read(exec, room)
            .build_setting("target-dir")
            .is_some(),
    }
}

fn read_file(path: &Path) -> Option<CargoConfigFile> {
    if !path.is_file() {
        return None;
    }
    let parse = || -> Result<Table> { Ok(text::read_file(path, MAX_CONFIG_BYTES)?.parse()?) };
    // A broken configuration is for cargo to report, when the tests run.
    let table = parse()
        .inspect_err(|error| tracing::debug!("cargo's configuration is left out: {error:#}"))
        .ok()?;
    let base = path.parent()?.parent()?.into();
    Some(CargoConfigFile { base, table })
}

/// The strings of a value that is one string, or a list of them. An `include` may have a table in
/// place of each.
fn strings(value: &Value) -> Vec<String> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), |it| it);
    let texts = items.iter().map(|item| item.get("path").unwrap_or(item));
    texts.filter_map(Value::as_str).map(String::from).collect()
}

/// The words of a command. A program with a slash in its name is found from `base`.
fn command(value: &Value, base: &Path) -> Vec<String> {
    let mut words = match value.as_str() {
        Some(line) => line.split_whitespace().map(String::from).collect(),
        None => strings(value),
    };
    if let Some(program) = words.first_mut()
        && program.contains('/')
    {
        *program = base.join(&program).to_string_lossy().into();
    }
    words
}

/// Whether a `condition` such as `cfg(not(unix))` holds for the `facts` that rustc has printed.
fn holds(condition: &str, facts: &str) -> bool {
    let tokens = CFG_TOKEN.find_iter(condition).map(|it| it.as_str());
    next_holds(&mut tokens.peekable(), facts, 0)
}

/// Takes one expression from `tokens`, and says whether it holds.
fn next_holds<'t>(
    tokens: &mut Peekable<impl Iterator<Item = &'t str>>,
    facts: &str,
    depth: usize,
) -> bool {
    let word = tokens.next().unwrap_or_default().replace(' ', "");
    if depth > MAX_CFG_DEPTH || tokens.next_if_eq(&"(").is_none() {
        return word == "true" || facts.lines().any(|fact| fact == word);
    }
    let mut operands = Vec::new();
    while tokens.peek().is_some() && tokens.next_if_eq(&")").is_none() {
        operands.push(next_holds(tokens, facts, depth + 1));
    }
    match word.as_str() {
        "any" => operands.contains(&true),
        "not" => !operands.contains(&true),
        _ => !operands.contains(&false),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_is_evaluated_for_the_target() {
        let facts = "target_arch=\"x86_64\"\ntarget_os=\"linux\"\nunix\n";
        for (condition, expected) in [
            ("cfg(unix)", true),
            ("cfg(all())", true),
            (r#"cfg(target_arch = "wasm32")"#, false),
            (r#"cfg(all(not(windows), target_os="linux"))"#, true),
            (r#"cfg(any(all(unix, target_os = "none"), windows))"#, false),
        ] {
            assert_eq!(holds(condition, facts), expected, "{condition}");
        }
    }
}
