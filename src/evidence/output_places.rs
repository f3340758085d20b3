//! Finds the lines of the project that the output of a failing `verify` points at.
//!
//! `verify` is the user's check command. A *place* is a file and a line. A *frame* is one line of a
//! stack trace: it names a place that the failure passed through, and says nothing of the fault. So
//! frames count only if the output names no other place, and then only one for each trace.

use std::{collections::BTreeSet, path::Path, sync::LazyLock};

use anyhow::Result;
use regex::Regex;

use super::{git_tree::GitTree, project::Project};
use crate::{
    detectors::Tree,
    model::{Finding, FindingKind, TreeId},
};

/// The most places that are taken from one output.
const MAX_PLACES: usize = 20;
const MAX_MESSAGE_BYTES: usize = 300;

/// Captures the file and the line of `a.rs:3`, Python's `"a.py", line 3`, TypeScript's `a.ts(3,1)`
/// and Maven's `A.java:[3,1]`.
static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([\w./@+-]+\.\w+)(?::\[?|", line |\()([1-9]\d{0,6})"#)
        .expect("the pattern is valid")
});
/// A line that gives only a place, and perhaps the function that it is in.
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x)
        ^\s* (?:at|❯) \s             # JavaScript, Java and Rust
      | \d"?[:,]\ ?in\ \S            # Ruby, Python and pytest
      | ^\s* \#? \s* \S+:\d+ :? \s* (?:\+0x\w+)? $  # RSpec, Go and PHPUnit
    "#;
    Regex::new(pattern).expect("the pattern is valid")
});

/// A place in the project, with the line of output that names it.
#[derive(Debug)]
struct NamedPlace<'a> {
    path: String,
    line: usize,
    message: &'a str,
}

/// A finding for each place in `tree` that `output` points at.
pub(super) fn findings(project: &Project, tree: &TreeId, output: &str) -> Result<Vec<Finding>> {
    let objects = project.repo.objects()?;
    let root = &project.repo.checkout.root;
    // The files are listed only once a name needs it, since that is slow in a large repository.
    let files = GitTree::new(&objects, tree);
    let places = places_in(output, |named| file_named(named, root, files.paths()));
    files.finish()?;
    let redactor = &project.redactor;
    let findings = places.into_iter().map(|place| {
        let message = redactor.clean(place.message).one_line(MAX_MESSAGE_BYTES);
        let path = redactor.redact(&place.path);
        Finding::new(FindingKind::VerifyOutput, path, place.line, message)
    });
    Ok(findings.collect())
}

/// The places that `output` points at. `find` gives the path of a file that is the project's own.
fn places_in(output: &str, find: impl Fn(&str) -> Option<String>) -> Vec<NamedPlace<'_>> {
    let (mut places, mut frames) = (Vec::new(), Vec::new());
    let mut has_frame_of_this_trace = false;
    for line in output.lines() {
        // Runners set one failure apart from the next by a blank line.
        if line.trim().is_empty() {
            has_frame_of_this_trace = false;
        }
        if !FRAME.is_match(line) {
            places.extend(places_in_line(line, &find));
        } else if !has_frame_of_this_trace && let Some(frame) = places_in_line(line, &find).pop() {
            frames.push(frame);
            has_frame_of_this_trace = true;
        }
    }
    if places.is_empty() {
        places = frames;
    }
    let mut seen = BTreeSet::new();
    places.retain(|place| seen.insert((place.path.clone(), place.line)));
    places.truncate(MAX_PLACES);
    places
}

fn places_in_line(line: &str, find: impl Fn(&str) -> Option<String>) -> Vec<NamedPlace<'_>> {
    let places = PLACE.captures_iter(line).filter_map(|place| {
        let after_place = line.trim_start().strip_prefix(&format!("{}: ", &place[0]));
        Some(NamedPlace {
            path: find(&place[1])?,
            line: place[2].parse().ok()?,
            message: after_place.unwrap_or(line),
        })
    });
    places.collect()
}

/// The one of `paths` that a tool means by `named`, in a project at `root`. `None` if there is none, or
/// it could be any of several.
pub(super) fn file_named(named: &str, root: &Path, paths: &[String]) -> Option<String> {
    let root = format!("{}/", root.display());
    let named = named.rsplit(&root).next()?;
    let named = named.trim_start_matches("./").trim_start_matches("../");
    if paths.iter().any(|path| path == named) {
        return Some(named.to_owned());
    }
    // A tool may run in a directory below the root, and Go and Java name a file without any.
    let ending = format!("/{named}");
    let mut matching = paths.iter().filter(|path| path.ends_with(&ending));
    match (matching.next(), matching.next()) {
        (Some(only), None) => Some(only.clone()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The line of each place, where the project's files are those with `own` in their name.
    fn lines(output: &str) -> Vec<usize> {
        let places = places_in(output, |name| name.contains("own").then(|| name.into()));
        places.iter().map(|place| place.line).collect()
    }

    #[test]
    fn frames_give_way_to_places_that_say_what_failed() {
        let rspec = "  1) Cart adds\n     # ./lib/own.rb:1:in 'Cart#add'\n     # ./own_spec.rb:2\n\n\
                     rspec ./own_spec.rb:3 # Cart adds\n";
        let pytest =
            "test_own.py:1: \nown.py:2: in add\n    1 / 0\n\nown.py:3: ZeroDivisionError\n";
        let cargo = "panicked at src/own.rs:3:5:\n   1: add\n      at ./src/own.rs:2:5\n";
        let mypy = "own.py:3: error: in call to add\n  File \"own.py\", line 1, in <module>\n";
        for output in [rspec, pytest, cargo, mypy] {
            assert_eq!(lines(output), [3], "{output}");
        }
    }

    #[test]
    fn without_those_each_trace_gives_its_first_frame_in_the_project() {
        for frame in [
            "  File \"NAME.py\", line LINE, in add\n    add()",
            "    at add (/a/NAME.js:LINE:7)",
            "\tat a.Cart.add(NAME.java:LINE)",
            "a.add()\n\t/a/NAME.go:LINE +0x1d",
            "\tfrom NAME.rb:LINE:in `add'",
        ] {
            let at = |name, line| frame.replace("NAME", name).replace("LINE", line);
            let first = [at("library", "9"), at("own", "1"), at("own", "2")];
            let output = format!("{}\n\n{}", first.join("\n"), at("own", "3"));
            assert_eq!(lines(&output), [1, 3], "{output}");
        }
    }
}
