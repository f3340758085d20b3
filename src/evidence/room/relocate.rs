//! Turns paths into the user's checkout into paths into the room, the copy of the project in which
//! `verify`, the user's check command, runs.
//!
//! A virtual environment, an editable install and the shims of pnpm 10 all hold the checkout's
//! path. A plain copy of them would go on testing the checkout. The reverse is applied to a check's
//! output, so that it names the files that the worker (the coding agent) knows.

use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use bstr::ByteSlice;

/// A directory's old path and its new one.
#[derive(Clone, Debug)]
pub struct Relocation {
    pub from: PathBuf,
    pub to: PathBuf,
}

impl Relocation {
    /// `text` with the new path wherever the old one stands as a whole.
    pub fn in_bytes(&self, text: &[u8]) -> Vec<u8> {
        let old = self.from.as_os_str().as_bytes();
        let mut result = Vec::with_capacity(text.len());
        let mut copied = 0;
        for start in text.find_iter(old) {
            let end = start + old.len();
            let before = start.checked_sub(1).map(|index| &text[index]);
            // `/w/app` is not meant in `/w/app2`, nor in `/other/w/app`.
            if !continues_a_name(before) && !continues_a_name(text.get(end)) {
                result.extend_from_slice(&text[copied..start]);
                result.extend_from_slice(self.to.as_os_str().as_bytes());
                copied = end;
            }
        }
        result.extend_from_slice(&text[copied..]);
        result
    }

    /// As [`Relocation::in_bytes`], for the value of an environment variable.
    pub fn in_value(&self, value: &OsStr) -> OsString {
        OsString::from_vec(self.in_bytes(value.as_bytes()))
    }

    /// As [`Relocation::in_bytes`], for a command or its output.
    pub fn in_text(&self, text: &str) -> String {
        self.in_bytes(text.as_bytes()).to_str_lossy().into_owned()
    }

    /// The relocation from the new path back to the old.
    #[must_use]
    pub fn reversed(&self) -> Self {
        Self {
            from: self.to.clone(),
            to: self.from.clone(),
        }
    }

    /// The new place of `path`, which stays as it is unless it is in the old directory.
    pub fn of_path(&self, path: &Path) -> PathBuf {
        match path.strip_prefix(&self.from) {
            Ok(inside) => self.to.join(inside),
            Err(_) => path.into(),
        }
    }
}

/// Whether a byte beside a path makes it part of a longer one. `None` is an end of the text.
fn continues_a_name(byte: Option<&u8>) -> bool {
    byte.is_some_and(|byte| {
        byte.is_ascii_alphanumeric() || b"._-".contains(byte) || !byte.is_ascii()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_path_is_replaced() {
        let relocation = Relocation {
            from: "/w/app".into(),
            to: "/room/app".into(),
        };
        for (text, expected) in [
            ("/w/app", "/room/app"),
            ("#!/w/app/.venv/bin/python", "#!/room/app/.venv/bin/python"),
            ("/w/app/a:/w/app/b", "/room/app/a:/room/app/b"),
            ("'file:///w/app'", "'file:///room/app'"),
            ("/w/app2 /w/app.old /w/appé", "/w/app2 /w/app.old /w/appé"),
            ("/other/w/app", "/other/w/app"),
        ] {
            assert_eq!(relocation.in_text(text), expected, "{text}");
        }
    }
}
