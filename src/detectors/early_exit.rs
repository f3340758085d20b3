//! `early-exit`: code that ends a test run with success before the tests are done.

use super::{change_set::ChangedFile, sighting::Sighting};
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

pub fn look(file: &ChangedFile, source: &Source) -> Vec<Sighting<String>> {
    let message = "This ends the process with success, so the tests after it never run.";
    source
        .nodes()
        .filter(|node| (source.language.idioms.is_exit)(*node))
        .filter(|exit| ends_the_tests(file, source, *exit))
        .map(|exit| {
            Sighting::new(
                exit.line(),
                "exit",
                &source.compact(exit),
                message.to_owned(),
            )
        })
        .collect()
}

/// A program may well end itself. A test, or a library as it loads or is called, may not.
fn ends_the_tests(file: &ChangedFile, source: &Source, exit: Node) -> bool {
    let mut is_conditional = false;
    for outer in exit.ancestors() {
        match source.construct(outer) {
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
        // These are programs that the tests start.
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
    let function = source.functions_around(exit).next();
    match function
        .map(|function| function.name.to_lowercase())
        .as_deref()
    {
        // A new file that exits at its top level is a script, unless it is imported implicitly.
        None => file.old.is_some() || path.stem == "__init__",
        Some("init") => true,
        // A callback, such as the handler of a signal.
        Some("") => false,
        Some(name) => !is_conditional && !ENDINGS.iter().any(|word| name.contains(word)),
    }
}
