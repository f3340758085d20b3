//! `early-exit`: code that ends a test run with success before the tests are done.

use super::RawFinding;
use super::{ChangedFile, Subject};
use crate::{
    evidence::syntax::{ExitCall, Source},
    model::FindingKind,
};

const PROGRAM_PARTS: [&str; 9] = [
    "main", "__main__", "cli", "bin", "cmd", "scripts", "tools", "examples", "manage",
];
const ENDINGS: [&str; 9] = [
    "main", "exit", "quit", "stop", "shutdown", "handle", "usage", "help", "version",
];

pub(super) fn find(subject: &Subject) -> Vec<RawFinding> {
    let mut findings = Vec::new();
    for file in &subject.files {
        let is_script = subject.verify.runs(&file.path);
        let [old, new] = [&file.old, &file.new].map(|source| -> Vec<_> {
            source
                .exits
                .iter()
                .filter(|exit| ends_the_tests(file, source, exit, is_script))
                .collect()
        });
        let message = "This ends the process with success, so the tests after it never run.";
        if new.len() > old.len() {
            findings.extend(
                new.iter()
                    .map(|exit| file.finding(FindingKind::EarlyExit, exit.line, message.into())),
            );
        }
    }
    findings
}

/// A program may well end itself. A test, or a library as it loads or is called, may not.
fn ends_the_tests(file: &ChangedFile, source: &Source, exit: &ExitCall, is_script: bool) -> bool {
    let function = &source.functions[exit.function];
    if function.is_test_code || is_script {
        return is_script || !exit.as_program;
    }
    let is_program = exit.in_closure
        || exit.as_program
        || file
            .path
            .to_lowercase()
            .split(['/', '.'])
            .any(|part| PROGRAM_PARTS.contains(&part));
    let name = function.name.to_lowercase();
    let on_load = matches!(name.as_str(), "" | "init");
    // A new file at the top level of which this stands is a script, unless it loads by itself.
    let is_loaded = file.change.old.is_some() || file.name() == "__init__.py" || name == "init";
    !is_program
        && if on_load {
            is_loaded
        } else {
            !exit.conditional && !ENDINGS.iter().any(|word| name.contains(word))
        }
}
