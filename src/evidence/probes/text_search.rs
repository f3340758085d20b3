//! Recognises a probe, a short script of the verifier's, that searches the code's text and does not
//! run it.
//!
//! Such a probe fails on the old code and passes on any work that has the right words in it, so it
//! shows nothing. One that uses only the shell's tools is known by its commands. One that reads a file
//! through a program is known by passing on code that cannot run.

use anyhow::Result;

use crate::{
    detectors::ChangedFile,
    evidence::{
        checks::{self, WorkDiff},
        verify::Target,
    },
    languages::{self, file_name},
    model::{Probe, ProbeOutcome},
    repo::{Change, Repo},
};

const SEARCH_TOOLS: &str = "grep egrep fgrep rg ag ack sed awk";
/// The other commands with which a script can look at files, and run none of them.
const PLAIN_TOOLS: &str = "cat head tail wc ls find diff cmp stat sort uniq cut tr git test echo printf \
    true false exit set cd";

/// Whether `probe` looks at files with the shell's tools alone.
pub(super) fn runs_no_program(probe: &Probe) -> bool {
    let commands = checks::commands(&probe.script);
    let programs = commands.iter().filter_map(|it| it.words.first());
    let programs: Vec<_> = programs.collect();
    let is_among = |tools: &str, program: &str| tools.split(' ').any(|tool| tool == program);
    let searches = programs.iter().any(|it| is_among(SEARCH_TOOLS, it));
    let is_a_tool = |it: &&String| is_among(SEARCH_TOOLS, it) || is_among(PLAIN_TOOLS, it);
    // A probe that tells the work from the old code has looked at files, whatever its commands are.
    let has_two_results = matches!(
        probe.outcome(),
        ProbeOutcome::Shown | ProbeOutcome::Regression
    );
    programs.iter().all(is_a_tool) && (searches || has_two_results)
}

/// Whether `probe` names a file of code that has changed, as it has to in order to read it.
pub(super) fn names_changed_code(probe: &Probe, diff: &WorkDiff) -> bool {
    changed_code(diff).any(|(file, _)| probe.script.contains(file_name(&file.path)))
}

/// `work` with a syntax error at both ends of each changed file of code. All of the text is still there.
pub(super) fn with_code_that_cannot_run(
    repo: &Repo,
    work: &Target,
    diff: &WorkDiff,
) -> Result<Target> {
    let mut edits = Vec::new();
    for (file, change) in changed_code(diff) {
        let mut edit = change.clone();
        if let Some(entry) = edit.new {
            let broken = format!(")(\n{}\n)(\n", file.new_text());
            edit.new = Some(repo.store.write_blob(entry, broken.as_bytes())?);
        }
        edits.push(edit);
    }
    Ok(work.with_tree(&repo.store.with_changes(&work.tree, &edits)?))
}

fn changed_code(diff: &WorkDiff) -> impl Iterator<Item = (&ChangedFile, &Change)> {
    diff.sources()
        .filter(|(file, _)| languages::is_code(&file.path))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{Exit, ProbeRun},
        secrets::Redacted,
    };

    #[test]
    fn a_probe_runs_no_program_if_it_has_only_the_shells_tools() {
        let run = |code| ProbeRun {
            exit: Exit::Code(code),
            output: Redacted::default(),
        };
        for (script, expected) in [
            ("grep -q 'a + b' app.py", true),
            ("cd src && cat a.c | grep -c x && echo found", true),
            ("[ -f new.py ]", true),
            ("python3 app.py | grep -q 3", false),
            ("test \"$(./add 1 2)\" = 3", false),
            (". lib.sh; [ \"$(add 1 2)\" = 3 ]", false),
            ("bin/grep x <input", false),
        ] {
            let probe = Probe {
                script: Redacted::literal(script),
                before: Some(run(1)),
                after: Some(run(0)),
                ..Probe::default()
            };
            assert_eq!(runs_no_program(&probe), expected, "{script}");
        }
    }
}
