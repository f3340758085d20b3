pub mod action;
pub mod gateway;
mod git_server;
pub mod github;
mod github_git;
mod github_pulls;
pub mod hooks;
pub mod http;
pub mod model;
pub mod project;
pub mod runner;
pub mod simulation;

use std::{
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

/// Runs a script with none of this machine's git configuration, and returns its output.
pub fn sh(dir: &Path, script: &str) -> String {
    let mut command = Command::new("sh");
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
    vec![
        ("PATH", std::env::var("PATH").unwrap()),
        ("GIT_CONFIG_GLOBAL", config.into()),
        ("GIT_CONFIG_NOSYSTEM", "1".into()),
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
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub fn is_alive(pid: &str) -> bool {
    let status = Command::new("sh")
        .args([
            "-c",
            &format!("kill -0 {pid} 2>/dev/null && ! grep -qs ') Z' /proc/{pid}/stat"),
        ])
        .status();
    status.unwrap().success()
}

/// Runs every case, a few at a time, and fails with all that failed.
pub fn each<T: Sync>(cases: &[T], test: impl Fn(&T) + Sync) {
    let next = std::sync::atomic::AtomicUsize::new(0);
    let failed = std::sync::Mutex::new(Vec::new());
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                loop {
                    let index = next.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
                    let Some(case) = cases.get(index) else { break };
                    if std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| test(case)))
                        .is_err()
                    {
                        failed.lock().unwrap().push(index);
                    }
                }
            });
        }
    });
    assert_eq!(*failed.lock().unwrap(), [0usize; 0], "these cases failed");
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
