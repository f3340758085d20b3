//! The files that users write, as they really save them.

use foreman::settings::Settings;
use serde_json::json;

use crate::support::{assert_has, by_name, project::*};

fn write(project: &Project, path: &str, bytes: impl AsRef<[u8]>) {
    std::fs::create_dir_all(project.root.join(".github")).unwrap();
    std::fs::write(project.root.join(path), bytes).unwrap();
}

#[test]
fn crlf_a_bom_and_utf16_change_nothing() {
    let utf16 = |text: &str| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect()
    };
    let forms: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        utf16,
    ];
    let seen = forms.map(|saved| {
        let mut project = Project::new();
        write(
            &project,
            ".github/foreman.yml",
            saved(
                "# Настройки\njob-file: задача.md\nverify: |\n  sh test.sh\n  true\nprotected-paths:\n  - секрет/**\n",
            ),
        );
        write(&project, "задача.md", saved("Сделай ответ 42.\n第二行\n"));
        write(&project, "AGENTS.md", saved("Без табуляций.\nΚανόνας\n"));
        project.commit("");
        let start = project.set("job", "").set("verify", "").run().finishes("proven").timeline().start;
        (start.settings.job, start.settings.verify, start.settings.others["protected-paths"].clone(), start.rules)
    });
    assert_eq!(seen[0].0.as_str(), "Сделай ответ 42.\n第二行");
    assert!(seen[0] == seen[1] && seen[0] == seen[2], "{seen:?}");
}

#[test]
fn a_bad_file_is_refused_with_its_line_and_the_fix() {
    let cases: [(&[u8], &[&str]); 11] = [
        (
            b"thresholds:\n\tworker_stuck: 1\n",
            &["line 2", "Indent with spaces"],
        ),
        (
            b"verify: make\n\nmax-resume: 3\n",
            &["line 3", "did you mean `max-resumes`"],
        ),
        (b"Verify: make\n", &["line 1", "did you mean `verify`"]),
        (b"verify: a\nverify: b\n", &["line 2", "set twice"]),
        (b"max-resumes: many\n", &["line 1", "whole number"]),
        (
            b"judge-url: http://127.0.0.1\n",
            &["cannot be set in this file"],
        ),
        (b"full-access: true\n", &["cannot be set in this file"]),
        (b"thresholds:\n  worker_stuck: 80\n", &["from 0 to 1"]),
        (
            b"thresholds:\n  worker_stuk: 0.5\n",
            &["did you mean `worker_stuck`"],
        ),
        (b"job: caf\xe9\n", &["save it as UTF-8"]),
        (&[b'#'; 2 << 20], &["over the limit of 1024 KiB"]),
    ];
    let project = Project::new();
    for (text, words) in by_name(cases) {
        write(&project, ".github/foreman.yml", text);
        project.run().refuses(words);
    }
}

#[test]
fn a_flag_beats_the_file_and_none_empties_a_list() {
    let mut project = Project::new();
    write(
        &project,
        ".github/foreman.yml",
        "max-resumes: 9\nmax-retries: 7\nback-to-work: true\n",
    );
    project
        .set("max-resumes", "2")
        .set("max-retries", "")
        .set("back-to-work", "false")
        .set("protected-paths", "none")
        .set("idle-seconds", "99.5");
    let settings = project.run().finishes("proven").timeline().start.settings;
    assert_eq!(
        (
            settings.max_resumes,
            settings.max_retries,
            settings.back_to_work,
            settings.others["protected-paths"].as_array().unwrap().len(),
            settings.idle_seconds.0
        ),
        (2, 7, false, 0, 99.5)
    );
}

/// They meet only through serde, where a renamed optional setting would silently become unset.
#[test]
fn each_setting_that_the_policy_reads_is_in_the_table() {
    let settings = Settings::default();
    let redactor = foreman::settings::Variables::default().redactor();
    let recorded = serde_json::to_value(settings.to_record(&redactor).unwrap()).unwrap();
    let declared = serde_json::to_value(&settings).unwrap();
    for name in recorded.as_object().unwrap().keys() {
        assert!(declared.get(name).is_some(), "no setting is named {name}");
    }
}

#[test]
fn a_gate_question_that_the_judge_cannot_read_is_refused_at_the_start() {
    let mut project = Project::new();
    let file = "questions:\n- {id: documented, role: gate, ask: Is it documented?}\n";
    write(&project, ".github/foreman.yml", file);
    project.set("judge", "rules");
    assert_has(
        &project.run().exits(2).stderr,
        &["`documented`", "set `judge` to a model"],
    );
}

#[test]
fn own_questions_gate_and_warn_and_thresholds_move() {
    let file = "thresholds: {ready_to_finish: 0.5}\nquestions:\n- {id: documented, role: gate, ask: Is it documented?}\n- {id: risky, role: warning, ask: Is it risky?, threshold: 0.6}\n";
    for (documented, risky, rule) in by_name([
        (0.9, 0.59, "gates-open"),
        (0.5, 0.1, "judge-unconvinced"),
        (0.9, 0.6, "no-progress"),
    ]) {
        let mut project = Project::new();
        write(&project, ".github/foreman.yml", file);
        let run = project
            .judge(json!({"ready_to_finish": 0.5, "documented": documented, "risky": risky}))
            .run();
        assert_eq!(run.result["rule"], rule);
        assert_has(&project.note("judge"), &["- documented: Is it documented?"]);
    }
}
