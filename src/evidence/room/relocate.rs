//! Turns paths into the checkout into paths into the room.
//!
//! A virtual environment, an editable install and pnpm's shims all hold the checkout's path. A
//! plain copy of them would go on testing the checkout.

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
            if !continues_a_name(before) && !continues_a_name(text.get(end)) {
                result.extend_from_slice(&text[copied..start]);
                result.extend_from_slice(self.to.as_os_str().as_bytes());
                copied = end;
            }
        }
        result.extend_from_slice(&text[copied..]);
        result
    }

    pub fn in_value(&self, value: &OsStr) -> OsString {
        OsString::from_vec(self.in_bytes(value.as_bytes()))
    }

    pub fn in_text(&self, text: &str) -> String {
        self.in_bytes(text.as_bytes()).to_str_lossy().into_owned()
    }

    #[must_use]
    pub fn reversed(&self) -> Self {
        Self {
            from: self.to.clone(),
            to: self.from.clone(),
        }
    }

    pub fn of_path(&self, path: &Path) -> PathBuf {
        match path.strip_prefix(&self.from) {
            Ok(inside) => self.to.join(inside),
            Err(_) => path.into(),
        }
    }
}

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
            assert_eq!(relocation.in_text(text), expected);
        }
    }
}
