pub mod action;
pub mod gateway;
mod git_server;
pub mod github;
mod github_git;
mod github_pulls;
mod github_workflows;
pub mod hooks;
pub mod http;
pub mod model;
pub mod project;
pub mod runner;
pub mod simulation;

use std::{
    fmt::Debug,
    path::{Path, PathBuf},
    process::Command,
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use nix::{
    sys::{signal::kill, statvfs::statvfs},
    unistd::Pid,
};

/// Several tests run at a time as well: see `.cargo/config.toml`.
const CASES_AT_A_TIME: usize = 2;

/// Runs a script with none of this machine's git configuration, and returns its output.
pub fn sh(dir: &Path, script: &str) -> String {
    let mut command = Command::new("/bin/sh");
    command
        .args(["-ec", script])
        .current_dir(dir)
        .env_clear()
        .envs(git_environment());
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{script}\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout)
        .trim_end()
        .to_owned()
}

pub fn git_environment() -> Vec<(&'static str, String)> {
    let config = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/support/gitconfig");
    let template = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/support/git-template");
    vec![
        ("PATH", std::env::var("PATH").unwrap()),
        ("GIT_CONFIG_GLOBAL", config.into()),
        ("GIT_CONFIG_NOSYSTEM", "1".into()),
        // git's own template has over a dozen sample hooks to copy into every repository.
        ("GIT_TEMPLATE_DIR", template.into()),
    ]
}

/// Waits for something that must happen. The limit only keeps a broken test from hanging.
pub fn wait_until(what: &str, happened: impl Fn() -> bool) {
    let began = Instant::now();
    while !happened() {
        assert!(
            began.elapsed() < Duration::from_secs(180),
            "never happened: {what}"
        );
        thread::sleep(Duration::from_millis(20));
    }
}

/// Whether the process `pid` exists and is no zombie. Tests poll this, so it starts no program.
pub fn is_alive(pid: &str) -> bool {
    let exists = kill(Pid::from_raw(pid.parse().unwrap()), None).is_ok();
    let status = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    exists && !status.contains(") Z")
}

/// Where the tests make their repositories: in `TMPDIR` if it is set, and else in memory if there
/// is room. They make and delete many small files, which costs a disk a seventh of their time.
pub fn scratch_dir() -> PathBuf {
    const ROOM_BYTES: u128 = 2 << 30;
    /// `ST_NOEXEC` in statvfs(3), which only Linux names.
    const NO_EXEC: u64 = 8;
    let memory = Path::new("/dev/shm");
    let is_usable = statvfs(memory).is_ok_and(|it| {
        // A container's is often small, and may refuse to run the tests' scripts.
        let free_bytes = u128::from(it.blocks_available()) * u128::from(it.fragment_size());
        free_bytes >= ROOM_BYTES && it.flags().bits() & NO_EXEC == 0
    });
    if is_usable && std::env::var_os("TMPDIR").is_none() {
        memory.into()
    } else {
        std::env::temp_dir()
    }
}

/// Runs `test` on every case of a table, and fails with the name of each case that failed.
///
/// A case's name is the start of its `Debug` text, so its first field should tell it apart.
#[track_caller]
pub fn each<T: Sync + Debug>(cases: &[T], test: impl Fn(&T) + Sync) {
    let waiting = Mutex::new(cases.iter());
    let take_next = || waiting.lock().unwrap().next();
    let failed = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for _ in 0..CASES_AT_A_TIME {
            scope.spawn(|| {
                while let Some(case) = take_next() {
                    let name = name_of(case);
                    if !passes(&name, || test(case)) {
                        failed.lock().unwrap().push(name);
                    }
                }
            });
        }
    });
    let failed = failed.into_inner().unwrap();
    assert!(
        failed.is_empty(),
        "these cases failed:\n{}",
        failed.join("\n")
    );
}

/// Runs `test` on a thread of its own, because a panic's message begins with its thread's name.
fn passes(name: &str, test: impl FnOnce() + Send) -> bool {
    thread::scope(|scope| {
        let named = thread::Builder::new().name(name.into());
        named.spawn_scoped(scope, test).unwrap().join().is_ok()
    })
}

/// For a table whose cases share state, or take no time, and so run in a plain loop. Each case's
/// name is printed as it begins, so the last one in the output of a failed test is the one that failed.
#[allow(
    clippy::print_stdout,
    reason = "the test harness shows it only on a failure"
)]
pub fn by_name<T: Debug>(cases: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
    cases
        .into_iter()
        .inspect(|case| println!("case: {}", name_of(case)))
}

fn name_of(case: &impl Debug) -> String {
    format!("{case:?}").chars().take(200).collect()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[track_caller]
pub fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "{part:?} is in:\n{text}");
    }
}

pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
