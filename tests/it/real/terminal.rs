//! A program in a real terminal, on a tmux server of the test's own.

use std::{
    process::Command,
    time::{Duration, Instant},
};

use crate::support::project::{Project, Run};

pub struct Terminal<'a> {
    project: &'a Project,
    socket: String,
}

impl<'a> Terminal<'a> {
    /// Returns when `prompt` is on the screen.
    pub fn open(project: &'a Project, command: &str, prompt: &str) -> Self {
        let socket = uuid::Uuid::new_v4().simple().to_string()[..8].to_owned();
        let terminal = Self { project, socket };
        terminal.tmux(&[
            "new-session",
            "-d",
            "-x",
            "160",
            "-y",
            "70",
            &format!("exec {command}"),
        ]);
        terminal.wait_for(prompt);
        terminal
    }

    fn tmux(&self, args: &[&str]) -> String {
        let mut tmux = Command::new("tmux");
        tmux.args(["-u", "-S"])
            .arg(self.project.path(&self.socket))
            .args(args);
        tmux.current_dir(&self.project.root)
            .env_clear()
            .envs(&self.project.env);
        Run::from(tmux.output().unwrap()).stdout
    }

    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p"])
    }

    pub fn wait_for(&self, text: &str) {
        self.repeat_until(|| {}, |screen| screen.contains(text));
    }

    pub fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]);
        // A key that follows at once would be read as one with it.
        std::thread::sleep(Duration::from_millis(700));
    }

    /// An agent shows its prompt a moment before it listens, so the text may have to be typed again.
    pub fn say(&self, text: &str) {
        let type_it = || {
            self.tmux(&["send-keys", "C-u"]);
            self.tmux(&["send-keys", "-l", text]);
            std::thread::sleep(Duration::from_secs(1));
        };
        self.repeat_until(type_it, |screen| screen.contains(text));
        self.press("Enter");
    }

    /// Presses `key` until `text` is on the screen or off it, as `is_wanted` says.
    pub fn toggle(&self, key: &str, text: &str, is_wanted: bool) {
        self.repeat_until(
            || self.press(key),
            |screen| screen.contains(text) == is_wanted,
        );
    }

    /// In one of Pi's menus.
    pub fn choose(&self, entry: &str) {
        let selected = format!("→ {entry}");
        self.wait_for(entry);
        if !self.screen().contains(&selected) {
            self.repeat_until(|| self.press("Down"), |screen| screen.contains(&selected));
        }
        self.press("Enter");
    }

    fn repeat_until(&self, act: impl Fn(), is_done: impl Fn(&str) -> bool) {
        let began = Instant::now();
        loop {
            act();
            let screen = self.screen();
            if is_done(&screen) {
                return;
            }
            assert!(
                began.elapsed() < Duration::from_secs(120),
                "it never came:\n{screen}"
            );
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            // It is shown with the failure.
            _ = std::io::Write::write_all(&mut std::io::stderr(), self.screen().as_bytes());
        }
        self.tmux(&["kill-server"]);
    }
}
