//! The repository's rules: who is shown which, and what protects them.

use crate::support::{assert_has, assert_lacks, each, project::*};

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
    for reader in ["worker-1", "judge", "verifier-1"] {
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
    each(&Vec::from_iter(paths.split(' ')), |path| {
        let mut project = Project::new();
        project.commit(FILES);
        project.worker(&format!("{FIX}; mkdir -p .codex; echo '{{}}' >{path}"));
        let run = project.run().escalates("needs-approval");
        assert_eq!(run.result["findings"][0]["path"], *path);
    });
}
