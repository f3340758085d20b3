//! A limit that is reached loses nothing, or the report says what it cost.

use serde_json::json;

use crate::support::{assert_has, assert_lacks, project::*};

#[test]
fn unreadable_rules_a_long_diff_and_a_long_reply_can_each_be_read_whole() {
    let mut project = Project::new();
    project.commit(r"mkdir web; printf 'caf\351' >web/AGENTS.md");
    let worker = format!(
        "{FIX}; seq -f 'Line %g.' 30000 >web/notes.md; seq -f '# %g' 700000 >web/huge.py
        seq -f 'Result %g.' 2000"
    );
    let verifier =
        format!("cp $(grep -o '/[^ ]*/diff.md' $NOTES/verifier-1) $NOTES/whole-diff; {PASS}");
    let run = project.agent(&worker, &verifier).run().exits(0);

    assert_has(
        &project.note("verifier-1"),
        &["Read web/AGENTS.md yourself"],
    );
    assert_lacks(&project.note("verifier-1"), &["+Line 30000."]);
    assert_has(&project.note("whole-diff"), &["+Line 30000.", "+42"]);
    assert_has(&run.report(), &["The diff is longer than", "web/huge.py"]);
    let open = run.result["open_points"].to_string();
    assert_has(&open, &["over-a-limit", "looked for in `web/huge.py`"]);
    assert_lacks(&open, &["The diff is longer than"]);
    assert_has(run.result["reply"].as_str().unwrap(), &["reply-1.md"]);
    assert_has(&run.file("reply-1.md"), &["Result 1.\n", "Result 2000."]);
}

#[test]
fn no_item_of_a_long_verdict_is_dropped_and_unlisted_findings_are_counted() {
    let mut requirements = vec![json!({"requirement": "It holds", "met": true}); 250];
    requirements.push(json!({"requirement": "The last one", "met": false}));
    let verdict = json!({"pass": true, "requirements": requirements});
    let mut project = Project::new();
    let worker = format!("{FIX}; for n in $(seq 501); do echo \"a$n = 1 # noqa\" >a$n.py; done");
    project.agent(&worker, &format!("echo '{verdict}'"));
    let run = project.set("max-resumes", "0").run().exits(3);
    assert_has(
        &run.result["open_points"].to_string(),
        &["The last one", "Only 500 of the 501 findings"],
    );
}
