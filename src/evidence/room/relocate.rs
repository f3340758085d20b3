//! Turns paths into the user's checkout into paths into the room, the copy of the project in which
//! `verify`, the user's check command, runs.
//!
//! A virtual environment, an editable install and the shims of pnpm 10 all hold the checkout's
//! path. A plain copy of them would go on testing the checkout. The reverse is applied to a check's
//! output, so that it names the files that the worker (the coding agent) knows.
//!
//! Each copied directory is at its own full path below one prefix: the copy of `/home/ada/app` is
//! `PREFIX/home/ada/app`.

use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use bstr::ByteSlice;

/// The directories that have a copy, and where the copies are.
#[derive(Clone, Debug)]
pub struct Relocation {
    /// The checkout, and then the other directories that have a copy. No path has a link in it.
    pub(super) originals: Vec<PathBuf>,
    prefix: PathBuf,
}

/// The start of a text that names a copied directory, or something in one.
struct Mention {
    /// How many bytes of the text that is.
    length: usize,
    /// The path that it stands for, without links.
    path: PathBuf,
}

impl Relocation {
    /// Plans copies of the `checkout` and of the `outside` directories.
    ///
    /// One of those gets no copy of its own if it is missing, lies in another, or holds one.
    pub(super) fn new(prefix: PathBuf, checkout: &Path, outside: &[PathBuf]) -> Self {
        let mut outside: Vec<_> = outside.iter().filter_map(|it| real_directory(it)).collect();
        // This puts a directory before those in it.
        outside.sort();
        let mut originals = vec![checkout.to_owned()];
        for dir in outside {
            let overlaps = |other: &PathBuf| dir.starts_with(other) || other.starts_with(&dir);
            if !originals.iter().any(overlaps) {
                originals.push(dir);
            }
        }
        Self { originals, prefix }
    }

    /// The copied directories other than the checkout.
    pub(super) fn outside(&self) -> &[PathBuf] {
        &self.originals[1..]
    }

    /// The place below the prefix for the absolute path `original`.
    pub(super) fn copy_of(&self, original: &Path) -> PathBuf {
        let mut copy = self.prefix.clone();
        copy.extend(original.iter().skip(1));
        copy
    }

    /// `text` with the copy's path wherever a copied directory is named, also through a link.
    pub fn in_bytes(&self, text: &[u8]) -> Vec<u8> {
        let mut result = Vec::with_capacity(text.len());
        let mut copied = 0;
        for start in text.find_iter("/") {
            // `/app` is not meant in `/other/app`, nor in `postgres://app`.
            let before = &text[..start];
            let is_a_start = start >= copied
                && !before.last().is_some_and(continues_a_name)
                && !before.ends_with(b":/");
            if is_a_start && let Some(mention) = self.mention_at(&text[start..]) {
                result.extend_from_slice(&text[copied..start]);
                result.extend_from_slice(self.copy_of(&mention.path).as_os_str().as_bytes());
                copied = start + mention.length;
            }
        }
        result.extend_from_slice(&text[copied..]);
        result
    }

    /// As [`Relocation::in_bytes`], for the value of an environment variable.
    pub fn in_value(&self, value: &OsStr) -> OsString {
        OsString::from_vec(self.in_bytes(value.as_bytes()))
    }

    /// As [`Relocation::in_bytes`], for a command.
    pub fn in_text(&self, text: &str) -> String {
        self.in_bytes(text.as_bytes()).to_str_lossy().into_owned()
    }

    /// The new place of `path`, which stays as it is unless it is in a copied directory.
    pub fn of_path(&self, path: &Path) -> PathBuf {
        self.in_value(path.as_os_str()).into()
    }

    /// `text` with the original of each path below the prefix.
    pub fn undone_in(&self, text: &str) -> String {
        text.replace(&format!("{}/", self.prefix.display()), "/")
    }

    /// The copied directory that `text` begins with, by its own path or through links.
    fn mention_at(&self, text: &[u8]) -> Option<Mention> {
        // The room itself may lie in a copied directory. And the links in `/proc` and `/dev` lead
        // somewhere else for each process.
        let passed_over = [&*self.prefix, Path::new("/proc"), Path::new("/dev/fd")];
        if passed_over.iter().any(|dir| begins_with(text, dir)) {
            return None;
        }
        // This comes first, since such a path may have a space or any other character in it.
        if let Some(original) = self.originals.iter().find(|dir| begins_with(text, dir)) {
            return Some(Mention {
                length: original.as_os_str().len(),
                path: original.clone(),
            });
        }
        let (mut length, mut path) = (0, PathBuf::from("/"));
        while text.get(length) == Some(&b'/') {
            let rest = &text[length + 1..];
            let name = &rest[..rest.iter().take_while(|it| continues_a_name(it)).count()];
            if name.is_empty() {
                return None;
            }
            path = real_directory(&path.join(OsStr::from_bytes(name)))?;
            length += 1 + name.len();
            if self.originals.iter().any(|dir| path.starts_with(dir)) {
                return Some(Mention { length, path });
            }
        }
        None
    }
}

/// The directory that `path` leads to. `None` if it leads to none, as most text does not.
fn real_directory(path: &Path) -> Option<PathBuf> {
    path.is_dir().then(|| path.canonicalize().ok())?
}

/// Whether `text` begins with the whole of `dir`, which `/w/app2` does not with `/w/app`.
fn begins_with(text: &[u8], dir: &Path) -> bool {
    text.strip_prefix(dir.as_os_str().as_bytes())
        .is_some_and(|rest| !rest.first().is_some_and(continues_a_name))
}

/// Whether a byte beside a path makes it part of a longer one.
fn continues_a_name(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"._-".contains(byte) || !byte.is_ascii()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_path_is_replaced() {
        let relocation = Relocation {
            originals: vec!["/w/app".into(), "/w/my env".into()],
            prefix: "/room".into(),
        };
        for (text, expected) in [
            ("/w/app", "/room/w/app"),
            ("#!/w/my env/bin/python", "#!/room/w/my env/bin/python"),
            ("/w/app/a:/w/app/b", "/room/w/app/a:/room/w/app/b"),
            ("'file:///w/app'", "'file:///room/w/app'"),
            ("/w/app2 /w/app.old /w/appé", "/w/app2 /w/app.old /w/appé"),
            ("/other/w/app", "/other/w/app"),
            ("http://w/app", "http://w/app"),
        ] {
            assert_eq!(relocation.in_text(text), expected, "{text}");
            assert_eq!(relocation.in_text(expected), expected, "{text}");
            assert_eq!(relocation.undone_in(expected), text);
        }
    }
}
