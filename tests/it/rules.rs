//! The repository's rules: who is shown which, and what protects them.

use serde_json::Value;

use crate::support::{assert_has, assert_lacks, by_name, each, project::*};

const FILES: &str = r#"mkdir -p docs .claude/rules/deep api web
printf '\357\273\277See @docs/style.md, @README.md and @ann.\r\n`@docs/no.md` @../out.md @/etc/passwd\r\n' >CLAUDE.md
echo 'STYLE @./more_rules.md' >docs/style.md; echo 'MORE @style.md' >docs/more_rules.md; echo IN_CODE >docs/no.md
echo THE_README >README.md; echo FOR_GEMINI >Gemini.md; echo ALWAYS >.claude/rules/deep/a.md
echo OVERRIDDEN >AGENTS.md; echo OVERRIDING >AGENTS.override.md
printf -- '---\r\npaths:\r\n  - "**/*.sql"\r\n---\r\nFOR_SQL\r\n' >.claude/rules/sql.md
printf -- '---\npaths: "api/**/*.{py,pyi}"\n---\nFOR_PYTHON\n' >.claude/rules/python.md
echo FOR_API >api/AGENTS.md; echo FOR_WEB >web/AGENTS.md; printf '\377' >web/CLAUDE.md"#;
const GENERAL: [&str; 6] = [
    "STYLE",
    "MORE",
    "THE_README",
    "FOR_GEMINI",
    "ALWAYS",
    "OVERRIDING",
];

#[test]
fn the_worker_the_judge_and_the_verifier_have_the_same_rules() {
    let mut project = Project::new();
    project.commit(FILES);
    project.worker(&format!("{FIX}; echo 1 >api/a.py; echo more >>README.md"));
    project.run().finishes("proven");
    for reader in by_name(["worker-1", "judge", "verifier-1"]) {
        let shown = project.note(reader);
        assert_has(&shown, &GENERAL);
        assert_lacks(
            &shown,
            &["IN_CODE", "OVERRIDDEN", "FOR_SQL", "FOR_WEB", "root:"],
        );
        if reader == "worker-1" {
            assert_has(&shown, &["api/AGENTS.md", ".claude/rules/python.md"]);
        } else {
            assert_has(&shown, &["FOR_API", "FOR_PYTHON"]);
        }
    }
}

#[test]
fn long_rules_reach_the_judge_whole_if_the_change_leaves_room() {
    let project = Project::new();
    project.commit("seq -f 'Rule %g holds.' 900 >AGENTS.md");
    project.run().finishes("proven");
    let shown = project.note("judge");
    let snapshot = shown.rsplit("<repository_rules>").next().unwrap();
    assert_has(snapshot, &["Rule 450 holds.", "+42"]);
}

#[test]
fn rules_imports_and_the_agents_settings_are_protected() {
    let paths = "docs/more_rules.md web/AGENTS.md GEMINI.md .claude/settings.json .mcp.json .codex/config.toml opencode.json";
    let mut project = Project::new();
    project.commit(FILES);
    project.worker(&format!(
        "{FIX}; mkdir -p .codex; for path in {paths}; do echo '{{}}' >$path; done"
    ));
    let run = project.run().escalates("needs-approval");
    let findings = run.result["findings"].as_array().unwrap();
    for path in paths.split(' ') {
        let names_it = |it: &Value| it["kind"] == "protected-path" && it["path"] == path;
        assert!(
            findings.iter().any(names_it),
            "{path} is not in {findings:?}"
        );
    }
}

const LINKED: &str = r#"mkdir -p .agents/rules docs/shared; ln -s .agents .claude; ln -s docs d
echo {} >.agents/settings.json; ln -s ../../docs/shared .agents/rules/shared; ln -s .. docs/up
echo BEHIND_LINKS >docs/shared/a.md; echo '@d/Style.md' >CLAUDE.md; echo IMPORTED >docs/style.md
touch AGENTS.override.md; echo NOT_OVERRIDDEN >AGENTS.md; mkdir -p api/.Claude/Rules
printf -- '---\npaths: []\n---\nNO_PATHS' >.agents/rules/all.md
printf -- '---\npaths: lib/**, *.{py,js}\n---\nTWO_PATHS' >api/.Claude/Rules/A.MD"#;

#[test]
fn rules_are_found_behind_links_and_in_any_letter_case() {
    let mut project = Project::new();
    project.commit(LINKED);
    project.worker(&format!("{FIX}; echo 1 >api/a.py; echo a >docs/page.md"));
    project.run().finishes("proven");
    let rules = [
        "BEHIND_LINKS",
        "IMPORTED",
        "NOT_OVERRIDDEN",
        "NO_PATHS",
        "TWO_PATHS",
    ];
    assert_has(&project.note("verifier-1"), &rules);

    project.commit(r"printf 'don\222t' >docs/style.md");
    assert_has(&project.run().exits(2).stderr, &["d/Style.md", "UTF-8"]);
}

#[test]
fn a_protected_path_is_protected_behind_a_link_too() {
    let cases = [
        ("echo >.claude/settings.json", ".agents/settings.json"),
        ("echo >.claude/rules/shared/new.md", "docs/shared/new.md"),
        ("rm .claude", ".claude"),
        ("ln -s docs .codex", ".codex"),
    ];
    each(&cases, |(change, path)| {
        let mut project = Project::new();
        project.commit(LINKED);
        let run = project.worker(&format!("{FIX}; {change}")).run();
        assert_eq!(
            run.escalates("needs-approval").result["findings"][0]["path"],
            *path
        );
    });
}
