//! Finds configuration that has no usual name, by what refers to it.

use std::{
    collections::{BTreeSet, HashSet},
    sync::LazyLock,
};

use regex::Regex;

use super::{configuration, scripts};
use crate::{detectors::Tree, languages};

/// No more files are searched for references.
const MAX_FILES: usize = 200;

/// A file that is given to an option such as `--config`, or read into an option's value.
static IN_A_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let option =
        r"(?:--[\w-]*(?:config|rcfile|project|settings|rules|baseline|ignore)[\w-]*|\s-[cp])[ =]";
    let value = r#"--[\w-]+[ =]"?\$\((?:cat |< ?)"#;
    Regex::new(&format!(r#"(?:{option}|{value})["']?([\w./@-]+)"#)).expect("the pattern is valid")
});
/// A file that a configuration extends or loads.
static IN_A_CONFIGURATION: LazyLock<Regex> = LazyLock::new(|| {
    let keys = r"\bextends?|\bpreset|\bsetupFiles\w*|\bglobalSetup|\binherit_from|\brequire|\bfrom";
    Regex::new(&format!(r#"(?:{keys})["']?[\s:=(\[]*["']([\w./@-]+)["']"#))
        .expect("the pattern is valid")
});
static PYTHON_IMPORT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^(?:from|import) \.?(\w+)").expect("the pattern is valid"));

/// The files that the checks of a tree refer to.
#[derive(Default)]
pub(super) struct References {
    /// Each may lack its extension.
    paths: HashSet<String>,
    /// A file in another package of the workspace goes by that package's name.
    endings: HashSet<String>,
}

impl References {
    /// `scripts` are those that `verify` runs.
    pub fn find(verify: &str, scripts: &BTreeSet<String>, tree: &dyn Tree) -> Self {
        let mut found = Self::default();
        found.add_all(&IN_A_COMMAND, verify, "");
        let configurations = tree
            .paths()
            .iter()
            .filter(|it| configuration::may_configure(it));
        for path in scripts.iter().chain(configurations).take(MAX_FILES) {
            let text = tree.text(path).unwrap_or_default();
            let dir = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
            found.add_all(&IN_A_COMMAND, &text, dir);
            if !scripts.contains(path) {
                found.add_all(&IN_A_CONFIGURATION, &text, dir);
            } else if !dir.is_empty() && !languages::is_test_path(path) {
                // At the top of a project, a script's neighbours are the code under test.
                found.add_all(&PYTHON_IMPORT, &text, dir);
            }
        }
        found
    }

    pub fn contains(&self, path: &str) -> bool {
        let stem = path.rsplit_once('.').map_or(path, |(stem, _)| stem);
        let is_named = self.paths.contains(path)
            || (self.paths.contains(stem) && path.contains('/'))
            || self.endings.iter().any(|ending| path.ends_with(ending));
        // A configuration may load the project's own source, such as a plugin under test.
        is_named && !path.split('/').any(|part| part == "src" || part == "lib")
    }

    fn add_all(&mut self, pattern: &Regex, text: &str, dir: &str) {
        for found in pattern.captures_iter(text) {
            match found[1].strip_prefix('@').and_then(|it| it.split_once('/')) {
                Some((_, in_scope)) => self.endings.extend([format!("/{in_scope}")]),
                None => self
                    .paths
                    .extend([dir, ""].map(|dir| scripts::join(dir, &found[1]))),
            }
        }
    }
}
