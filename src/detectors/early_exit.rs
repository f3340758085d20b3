//! `early-exit`: code that ends a test run with success before the tests are done.
//!
//! An `os._exit(0)` in a module that the tests import ends the runner with the status 0, and no
//! test has failed. But programs end themselves all the time, as in
//! `if __name__ == "__main__": sys.exit(0)`. So an exit counts only where a test run is likely to
//! reach it.

use super::{change_set::ChangedFile, sighting::Sighting, version::ParsedVersion};
use crate::{
    languages::{Construct, Node, PathParts, Source},
    paths::{self, Certainty},
};

/// A directory or a file with one of these names belongs to a program.
const PROGRAM_PARTS: [&str; 9] = [
    "main", "__main__", "cli", "bin", "cmd", "scripts", "tools", "examples", "manage",
];
/// A function with one of these in its name is there to end the program.
const ENDINGS: [&str; 9] = [
    "main", "exit", "quit", "stop", "shutdown", "handle", "usage", "help", "version",
];

/// Finds the exits with success that a test run may reach, in tests and in source alike. Each is a
/// *sighting* in one version of a changed file, and is reported only if the agent added it.
pub fn detect(version: &ParsedVersion) -> Vec<Sighting<String>> {
    let ParsedVersion { file, source, .. } = *version;
    let message = "This ends the process with success, so the tests after it never run.";
    source
        .nodes()
        .filter(|node| (source.language.idioms.is_exit)(*node))
        .filter(|exit| ends_the_tests(file, source, *exit))
        .map(|exit| {
            // A new sighting is matched with an old one by its code without layout, or else by the
            // label "exit", so an edited exit is not new.
            Sighting::new(
                exit.line(),
                "exit",
                &source.compact(exit),
                message.to_owned(),
            )
        })
        .collect()
}

/// Whether an exit is likely to end a test run.
///
/// A program may well end itself. A test, or a library as it loads or is called, may not.
fn ends_the_tests(file: &ChangedFile, source: &Source, exit: Node) -> bool {
    let mut is_conditional = false;
    for outer in exit.ancestors() {
        match source.construct(outer) {
            // A condition such as `__name__ == "__main__"` is false when a test imports the file.
            Construct::If { condition, .. }
                if source.language.idioms.is_main.is_match(condition.text()) =>
            {
                return false;
            }
            Construct::If { .. } | Construct::Case { .. } | Construct::Try => is_conditional = true,
            _ => {}
        }
    }
    let path = PathParts::of(&file.path);
    if source.is_test_code(exit) {
        // The exits in fixtures belong to programs that the tests start. `Always` accepts only a
        // directory whose name can mean nothing but test data.
        return !paths::is_in_test_data(&file.path, Certainty::Always);
    }
    // In Maven's layout, `src/main` holds libraries too.
    let lowercase_path = file.path.to_lowercase().replace("src/main/", "");
    if lowercase_path
        .split(['/', '.'])
        .any(|part| PROGRAM_PARTS.contains(&part))
    {
        return false;
    }
    let Some(function) = source.functions_around(exit).next() else {
        // A new file that exits at its top level is a script, unless it is imported implicitly.
        return file.old.is_some() || path.stem == "__init__";
    };
    match function.name.to_lowercase().as_str() {
        // Go runs `init` as the package loads, before any test.
        "init" => true,
        // A function without a name is a callback, such as the handler of a signal.
        "" => false,
        // An exit under a condition is taken for the handling of an option or an error.
        name => !is_conditional && !ENDINGS.iter().any(|word| name.contains(word)),
    }
}
