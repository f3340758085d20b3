//! Hands an agent the texts that it must have whole: in its prompt if they fit, and else in a file.
//!
//! Those texts are the job, the repository's rules and a diff. The files last for one turn, from a
//! prompt to its reply, and lie outside the checkout. So they are no part of the work, and the
//! verifier, the agent that reviews the work, never reads a copy that the worker has had.

use std::{fs::Permissions, os::unix::fs::PermissionsExt, path::PathBuf};

use anyhow::{Context, Result};
use fs_err as fs;

use crate::{process::ExecEnv, temp_dir::TempDir};

/// How many bytes of one prompt these texts may take together. That leaves a model room to work, and
/// lets a `command` worker pass its prompt on as one argument, which Linux limits to 128 KiB.
const PROMPT_ROOM: usize = 100_000;
/// The longest line of a file. Agents' tools for reading cut a line at 2,000 characters.
const MAX_LINE_BYTES: usize = 1900;

/// The files of one prompt. Dropping this removes them.
pub struct PromptFiles {
    /// It is made when the first text does not fit.
    dir: Option<TempDir>,
    /// Whether the agent runs under another account than Foreman.
    is_for_another_account: bool,
    room: usize,
    /// A sentence for each file, which says what it holds.
    whereabouts: Vec<String>,
}

impl PromptFiles {
    /// Starts with no files, for an agent that runs with `exec`.
    pub fn new(exec: &ExecEnv) -> Self {
        Self {
            dir: None,
            is_for_another_account: exec.account.is_some(),
            room: PROMPT_ROOM,
            whereabouts: Vec::new(),
        }
    }

    /// What stands for `text` in the prompt: all of it, or the order to read its file. `name` is one
    /// word for the text, such as `job`.
    pub fn fit(&mut self, name: &str, text: &str) -> Result<String> {
        if let Some(left) = self.room.checked_sub(text.len()) {
            self.room = left;
            return Ok(text.to_owned());
        }
        let content = with_short_lines(text);
        let path = self.attach(name, &content)?;
        let place = format!("The text of the {name} is in the file {}", path.display());
        let order = format!(
            "{place} ({} lines, with very long ones wrapped), since it is too long for this message. \
             Before anything else, read that file to its last line, in parts if your tool shows only \
             a part. All of it counts as if it stood here.",
            content.lines().count()
        );
        self.whereabouts.push(place);
        Ok(order)
    }

    /// Puts `text` in a file, whatever its size, and returns the path for the prompt to name.
    pub fn attach(&mut self, name: &str, text: &str) -> Result<PathBuf> {
        self.write(name, &with_short_lines(text)).with_context(|| {
            format!("cannot put the {name} in a file: free some space in the temporary directory")
        })
    }

    /// `message` for a conversation that goes on, whose earlier files are gone.
    pub fn with_whereabouts(&self, message: &str) -> String {
        let places = self.whereabouts.iter();
        let places: String = places.map(|place| format!("\n\n{place} now.")).collect();
        format!("{message}{places}")
    }

    /// The directory of the files, if there are any.
    pub fn dir(&self) -> Option<PathBuf> {
        self.dir.as_ref().map(|dir| dir.path().to_owned())
    }

    fn write(&mut self, name: &str, content: &str) -> Result<PathBuf> {
        let dir = match self.dir.take() {
            Some(dir) => dir,
            None => TempDir::new("prompt")?,
        };
        let dir = self.dir.insert(dir).path();
        // The files stay Foreman's, so that code which the verifier runs cannot change them either.
        if self.is_for_another_account {
            fs::set_permissions(dir, Permissions::from_mode(0o755))?;
        }
        let path = dir.join(format!("{name}.md"));
        fs::write(&path, content)?;
        fs::set_permissions(&path, Permissions::from_mode(0o444))?;
        Ok(path)
    }
}

/// `text` with a line break added wherever a line is too long, after a space if there is one.
fn with_short_lines(text: &str) -> String {
    let mut wrapped = String::with_capacity(text.len());
    for mut line in text.lines() {
        while line.len() > MAX_LINE_BYTES {
            let most = line.floor_char_boundary(MAX_LINE_BYTES);
            let end = line[..most].rfind(' ').map_or(most, |space| space + 1);
            wrapped.extend([&line[..end], "\n"]);
            line = &line[end..];
        }
        wrapped.extend([line, "\n"]);
    }
    wrapped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_share_the_prompt_and_one_that_does_not_fit_is_whole_in_a_file() {
        let mut files = PromptFiles::new(&ExecEnv::default());
        let job = "x".repeat(PROMPT_ROOM - 10);
        assert_eq!(files.fit("job", &job).unwrap(), job);
        assert_eq!(files.with_whereabouts("Go on."), "Go on.");
        assert_eq!(files.dir(), None);

        let rules = format!("{} {}", "語".repeat(2000), "whole word ".repeat(500));
        let order = files.fit("rules", &rules).unwrap();
        let path = files.dir().unwrap().join("rules.md");
        assert!(order.contains(path.to_str().unwrap()) && !order.contains("whole word"));
        assert!(files.with_whereabouts("").contains(path.to_str().unwrap()));
        let content = fs::read_to_string(&path).unwrap();
        assert_eq!(content.replace('\n', ""), rules);
        assert_eq!(content.matches("whole").count(), 500);
        assert!(content.lines().all(|line| line.len() <= MAX_LINE_BYTES));

        drop(files);
        assert!(!path.exists());
    }
}
