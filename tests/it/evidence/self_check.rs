//! `checked` takes a `verify` that runs the change.

use crate::support::{assert_has, each, project::*};

const FILES: &str = "echo 'x = 1' >app.py; echo 'int x;' >add.c; echo 'Hello' >page.html";
/// Stands for a linter behind a script, which refuses any line that the worker did not write.
const STRICT: &str = "test $(wc -l <app.py) -le 2";

#[test]
#[ignore = "slow"]
fn a_file_that_verify_only_reads_is_named_and_needs_a_verifier() {
    // The changed files, `verify`, and the evidence.
    let cases = [
        ("app.py", "python3 -Sc 'import app' 2>/dev/null", "checked"),
        ("app.py", "python3 -S -m py_compile app.py", "reviewed"),
        ("app.py", STRICT, "reviewed"),
        ("add.c", "cp add.c copy.c", "reviewed"),
        ("add.c", "cc -c add.c", "checked"),
        ("page.html", "true", "reviewed"),
        ("app.py page.html", "grep -q Hello page.html", "reviewed"),
    ];
    each(&cases, |(files, verify, evidence)| {
        let file = files.split(' ').next().unwrap();
        let mut project = Project::with_files(FILES);
        let run = project
            .set("verify", verify)
            .set("require-verifier", "false")
            .worker(&format!(
                "for it in {files}; do sed -n 1p $it >line; cat line >>$it; rm line; done"
            ))
            .run()
            .finishes(evidence);
        if *evidence == "reviewed" {
            assert_has(&run.result["unchecked"].to_string(), &[file]);
            let is_in_doubt = run.result["unchecked"]
                .to_string()
                .contains("could not tell");
            assert_eq!(is_in_doubt, *verify == STRICT);
            let told = format!("<changed_files_that_were_not_run>\n- {file}");
            assert_has(&project.note("verifier-1"), &[&told]);
        }
    });
}

/// Imports each migration, and applies those that the database, a directory, has not had.
const MIGRATE: &str = r#"import os, runpy
for name in os.listdir("migrations"):
    migration, done = runpy.run_path("migrations/" + name), os.environ["NOTES"] + "/db/" + name
    if not os.path.exists(done):
        migration["upgrade"]()
        os.makedirs(done)"#;

#[test]
#[ignore = "slow"]
fn a_migration_counts_only_if_it_is_applied() {
    each(
        &[("", "reviewed"), ("rm -rf $NOTES/db", "proven")],
        |(reset, evidence)| {
            let mut project = Project::with_files(&format!(
                "mkdir migrations; echo 41 >answer.txt; echo 'def upgrade(): pass' >migrations/1.py
            echo '{MIGRATE}' >migrate.py"
            ));
            if !reset.is_empty() {
                project.set("reset", reset);
            }
            let run = project
                .set("verify", "python3 -S migrate.py; grep -q 42 answer.txt")
                .worker(&format!(
                    "{FIX}; cp migrations/1.py migrations/2.py; python3 -S migrate.py"
                ))
                .run()
                .finishes(evidence);
            if reset.is_empty() {
                assert_has(&run.report(), &["migrations/2.py"]);
                assert_has(&project.note("verifier-1"), &["on a fresh database"]);
            }
        },
    );
}

#[test]
fn a_resumed_run_whose_change_is_not_run_still_reports_its_baseline() {
    let mut project = Project::with_files(FILES);
    project
        .set("verify", "test ! -e broken")
        .set("max-resumes", "0")
        .worker("echo 'int y;' >>add.c; rm broken || touch broken")
        .run()
        .escalates("resumes-spent");
    let run = project.resume(&["--answer", "Go on."]).finishes("reviewed");
    assert_eq!(run.result["observed"]["before"]["exit"]["code"], 0);
    let unchecked = run.result["unchecked"].to_string();
    assert_has(&unchecked, &["add.c", "the run before the work tested"]);
}
