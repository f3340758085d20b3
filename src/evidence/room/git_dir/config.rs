//! Writes the git configuration of one repository in the room, the copy of the project in which the
//! checks run.
//!
//! It has the settings of the checkout's own, less those that describe that git directory, or would
//! let a check write to it. git-config(1) describes the keys and the syntax.

use std::path::{Component, Path};

use super::layout::{self, GitDirLayout};
use crate::evidence::room::Relocation;

/// The keys that hold only for the checkout's git directory, or begin so. A file system monitor
/// would outlive the run, and `git lfs prune` would empty a shared storage.
const NOT_CARRIED_OVER: [&str; 7] = [
    "core.repositoryformatversion",
    "core.bare",
    "core.worktree",
    "core.fsmonitor",
    "extensions.",
    "lfs.storage",
    "lfs.pushurl",
];

/// The script in the git directory that takes each push to a remote.
const RECEIVER: &str = "foreman-receive-pack";
/// git calls this with the path of a remote on this machine. Over SSH the server has no such file,
/// so the push fails.
const RECEIVER_SCRIPT: &str = r#"# A check's push goes to a copy of the remote, which lasts for one run.
copy="$0-$(printf %s "$1" | cksum | tr ' ' -)"
test -d "$copy" || git clone --quiet --mirror --shared -- "$1" "$copy" >&2 || exit
exec git receive-pack "$copy"
"#;

/// What the configuration of one repository is made from.
pub(super) struct RoomConfig<'a> {
    /// The keys and values that it has in the checkout.
    pub settings: &'a [(String, String)],
    pub object_format: &'a str,
    pub relocation: &'a Relocation,
    /// The roots of the user's checkout and of the room.
    pub checkout: &'a Path,
    pub room: &'a Path,
    /// Its working files and its git directory, from the room's root.
    pub path: &'a Path,
    pub git_dir: &'a Path,
}

impl RoomConfig<'_> {
    pub fn add_to(&self, layout: &mut GitDirLayout) {
        let mut settings = self.about_the_directory();
        for (key, value) in self.settings {
            settings.extend(self.in_the_room(key, value).map(|it| (key.clone(), it)));
        }
        settings.extend(self.for_pushes());
        layout.add(self.git_dir.join("config"), as_text(&settings));
        layout.add(self.git_dir.join(RECEIVER), RECEIVER_SCRIPT);
    }

    fn about_the_directory(&self) -> Vec<(String, String)> {
        let mut settings = Vec::new();
        let mut set = |key: &str, value: &str| settings.push((key.into(), value.into()));
        // Some libraries cannot open version 1, which only another hash function needs.
        let is_sha1 = self.object_format == "sha1";
        set(
            "core.repositoryformatversion",
            if is_sha1 { "0" } else { "1" },
        );
        set("core.bare", "false");
        if !self.path.as_os_str().is_empty() {
            let files = layout::way_up(self.git_dir).join(self.path);
            set("core.worktree", &files.to_string_lossy());
        }
        if !is_sha1 {
            set("extensions.objectformat", self.object_format);
        }
        settings
    }

    /// The value that `key` gets in the room, or `None` if it is left out.
    fn in_the_room(&self, key: &str, value: &str) -> Option<String> {
        // An older partial clone names the remote that has its other objects in this extension.
        let is_left_out = NOT_CARRIED_OVER.iter().any(|it| key.starts_with(it))
            && key != "extensions.partialclone";
        if is_left_out || (key.starts_with("remote.") && key.ends_with(".receivepack")) {
            return None;
        }
        let is_a_url = key.ends_with(".url") || key.ends_with(".pushurl");
        if is_a_url && Path::new(value).starts_with("..") {
            return Some(self.leading_where_it_did(value));
        }
        let value = self.relocation.in_text(value);
        // A tool that installs hooks writes them to this directory.
        if key == "core.hookspath" && !self.is_in_the_room(&value) {
            return None;
        }
        Some(value)
    }

    /// The relative `url` as it is if it leads to the same place from the room, and else in full.
    fn leading_where_it_did(&self, url: &str) -> String {
        let original = self.checkout.join(self.path).join(url);
        let copy = self.room.join(self.path).join(url);
        match (original.canonicalize(), copy.canonicalize()) {
            (Ok(original), Ok(copy)) if original == copy => url.into(),
            (Ok(original), _) => original.to_string_lossy().into(),
            // git also tries the path with `.git` at its end (seen in git 2.47).
            (Err(_), _) => original.to_string_lossy().into(),
        }
    }

    fn is_in_the_room(&self, path: &str) -> bool {
        let full = self.room.join(path);
        !path.starts_with('~')
            && full.starts_with(self.room)
            && !full.components().any(|part| part == Component::ParentDir)
    }

    /// The settings that keep a push from reaching a remote, and leave its URLs as they are.
    fn for_pushes(&self) -> Vec<(String, String)> {
        let git_dir = self.room.join(self.git_dir);
        let receiver = git_dir.join(RECEIVER);
        let command = format!("sh {}", shell_words::quote(&receiver.to_string_lossy()));
        let mut settings = Vec::new();
        for (key, _) in self.settings {
            if let Some(remote) = key.strip_suffix(".url")
                && remote.starts_with("remote.")
            {
                settings.push((format!("{remote}.receivepack"), command.clone()));
            }
        }
        // A remote may have several URLs.
        settings.sort();
        settings.dedup();
        // Git LFS uploads by itself, in a hook that it installs whenever it runs (seen in 3.3).
        if let Ok(url) = url::Url::from_file_path(git_dir) {
            settings.push(("lfs.pushurl".into(), url.into()));
        }
        settings
    }
}

/// The text of a configuration file, laid out as git does it, since some tools parse it themselves.
fn as_text(settings: &[(String, String)]) -> String {
    let (mut text, mut last_section) = (String::new(), "");
    for (key, value) in settings {
        let (section, name) = key.rsplit_once('.').unwrap_or(("", key));
        if section != last_section {
            text += &match section.split_once('.') {
                Some((outer, inner)) => format!("[{outer} \"{}\"]\n", escaped(inner)),
                None => format!("[{section}]\n"),
            };
            last_section = section;
        }
        let needs_quotes = value.contains(['#', ';', '\t', '\r']) || value.trim() != value;
        let quote = if needs_quotes { "\"" } else { "" };
        text += &format!("\t{name} = {quote}{}{quote}\n", escaped(value));
    }
    text
}

fn escaped(text: &str) -> String {
    text.replace('\\', r"\\")
        .replace('"', "\\\"")
        .replace('\n', r"\n")
}
