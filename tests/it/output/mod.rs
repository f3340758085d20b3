//! Pins what people and models read. `INSTA_UPDATE=always cargo test` accepts a change, which
//! `git diff` then shows.

mod decisions;
mod github;
mod help;
mod prompts;
mod reports;

use crate::support::project::Project;

/// What differs from one run to the next, and what is shown in its place.
const VARYING: [(&str, &str); 13] = [
    (r"\d{8}-\d{6}-[0-9a-f]{8}", "[RUN]"),
    (r"on its base [0-9a-f]{8}", "on its base [COMMIT]"),
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "[UUID]"),
    (r"\b[0-9a-f]{40}\b", "[SHA]"),
    (r"(?m)^[0-9a-f]{8} ", "[SHA] "),
    (r"127\.0\.0\.1:\d+", "[HOST]"),
    (r"foreman:1 \S+ -->", "foreman:1 [DATA] -->"),
    (r"\b(1 h 59 min|2 h)\b", "[TIME LEFT]"),
    (r"\b\d+(\.\d)? s\b", "[TIME]"),
    (r"\b\d:\d\d\b", "[CLOCK]"),
    (r"verify ran \d+ times", "verify ran [N] times"),
    (r"foreman-tmp-room-[0-9a-f]+", "[ROOM]"),
    (r"(?m) +$", ""),
];

/// Compares `text`, from a real run in `project`, with the snapshot `name`.
#[track_caller]
fn assert_run_snapshot(name: &str, project: &Project, text: &str) {
    let text = text.replace(project.path("").to_str().unwrap(), "[DIR]/");
    insta::with_settings!({filters => VARYING.to_vec()}, { assert_snapshot(name, &text) });
}

#[track_caller]
fn assert_snapshot(name: &str, text: &str) {
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, text);
    });
}
