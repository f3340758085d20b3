//! `foreman init`.

use crate::support::{assert_has, assert_lacks, by_name, each, project::*};

const FILE: &str = ".github/workflows/foreman.yml";

fn inputs(yaml: &str) -> serde_json::Value {
    let mut workflow: serde_json::Value = yaml_serde::from_str(yaml).unwrap();
    workflow["jobs"]["foreman"]["steps"][1]["with"].take()
}

#[test]
fn the_recipes_in_the_docs_are_what_it_proposes() {
    let docs =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/recipes.md")).unwrap();
    // `init` proposes no database.
    let (docs, _) = docs.split_once("## PostgreSQL").unwrap();
    let recipes: Vec<_> = docs
        .split("```yaml\n")
        .skip(1)
        .map(|it| it.split("```").next().unwrap())
        .collect();
    let projects = [
        "printf '[project.optional-dependencies]\\r\\ntest = []' >pyproject.toml; touch test_a.py",
        r#"printf '\357\273\277{"scripts": {"test": "jest"}}' >package.json; touch package-lock.json"#,
        "touch Cargo.toml; mkdir tools; touch tools/test_a.py",
        "touch go.mod; echo 'test:' >Makefile",
        "touch pom.xml",
    ];
    assert_eq!(recipes.len(), projects.len());
    each(
        &projects.iter().zip(recipes).collect::<Vec<_>>(),
        |(files, recipe)| {
            let proposed = inputs(
                &Project::with_files(files)
                    .foreman(&["init", "--print"])
                    .exits(0)
                    .stdout,
            );
            let recipe: serde_json::Value = yaml_serde::from_str(recipe).unwrap();
            assert_eq!(
                (&proposed["setup"], &proposed["verify"]),
                (&recipe["setup"], &recipe["verify"])
            );
        },
    );
}

#[test]
fn it_lists_what_is_left_and_replaces_no_file_unasked() {
    let project = Project::new();
    let job = "- Fix: \"one\" bug # now\n\nОдин.";
    let said = project
        .foreman(&["init", "--worker", "codex", "--job", job])
        .exits(0)
        .stdout;
    assert_has(
        &said,
        &[
            "No tests were found",
            "OWNER",
            "OPENAI_API_KEY",
            "Allow GitHub Actions",
        ],
    );
    let first = project.sh(&format!("cat {FILE}"));
    assert_eq!(inputs(&first)["job"], job);
    project.foreman(&["init"]).refuses(&["--force"]);
    project
        .foreman(&["init", "--force", "--job", "${{ secrets.A }}"])
        .refuses(&["would evaluate"]);
    assert_eq!(project.sh(&format!("cat {FILE}")), first);
    project
        .foreman(&["init", "--force", "--uses", "octo/foreman-action@v1"])
        .exits(0);
    assert_lacks(&project.sh(&format!("cat {FILE}")), &["OWNER", "schedule:"]);
}

#[test]
fn a_package_becomes_the_working_directory_and_the_settings_file_keeps_its_say() {
    let project = Project::with_files(
        "mkdir api .github; touch api/go.mod; echo 'verify: make' >.github/foreman.yml",
    );
    let inputs = inputs(
        &project
            .foreman(&["init", "--print", "--repo", "api"])
            .exits(0)
            .stdout,
    );
    assert_eq!(inputs["working-directory"], "api");
    assert!(
        inputs["setup"].is_string() && inputs["verify"].is_null(),
        "{inputs}"
    );
}

#[test]
#[ignore = "needs actionlint and zizmor"]
fn each_workflow_passes_actionlint_and_zizmor() {
    let project = Project::with_files("touch go.mod");
    for args in by_name([
        &["init", "--force"][..],
        &["init", "--force", "--host", "--job", "Fix a bug."],
        &["init", "--check"],
    ]) {
        project.foreman(args).exits(0);
        project.sh("actionlint .github/workflows/* >&2; zizmor --offline .github/workflows/* >&2");
    }
}

#[test]
fn a_package_of_a_workspace_uses_the_workspaces_tool() {
    let project = Project::with_files(
        r#"touch pnpm-lock.yaml; mkdir a; echo '{"scripts": {"test": "jest"}}' >a/package.json"#,
    );
    let inputs = inputs(
        &project
            .foreman(&["init", "--print", "--repo", "a"])
            .exits(0)
            .stdout,
    );
    assert_eq!(inputs["verify"], "pnpm test");
}

#[test]
fn the_host_action_installs_no_toolchain_and_is_chosen_for_gradle() {
    for (file, flag, setup) in by_name([
        ("Cargo.toml", "--host", Some("cargo fetch")),
        ("gradlew", "--worker=claude", None),
    ]) {
        let project = Project::with_files(&format!("touch {file}"));
        let yaml = project.foreman(&["init", "--print", flag]).exits(0).stdout;
        assert_has(&yaml, &["uses: OWNER/foreman-action/host@v1 "]);
        assert_eq!(inputs(&yaml)["setup"].as_str(), setup);
    }
}

#[test]
fn the_check_is_a_workflow_of_its_own_that_can_push_nothing_and_has_no_job() {
    let project = Project::with_files("touch go.mod");
    project.foreman(&["init"]).exits(0);

    let said = project.foreman(&["init", "--check"]).exits(0).stdout;

    assert_has(&said, &["foreman-check.yml", "To have an agent review"]);
    let yaml = project.sh("cat .github/workflows/foreman-check.yml");
    assert_has(
        &yaml,
        &[
            "on: [pull_request, merge_group]",
            "contents: read",
            "verify: go test",
        ],
    );
    assert_lacks(&yaml, &["job:", "contents: write"]);
    project.sh("echo 'job: Fix a bug.' >.github/foreman.yml");
    project
        .foreman(&["init", "--check", "--force"])
        .refuses(&["has a job"]);
}

#[test]
fn the_trigger_for_failed_ci_takes_only_foremans_own_branches() {
    for (settings, filter) in by_name([
        ("", "foreman/**"),
        ("branch-prefix: chore", "chore/*/[0-9]*"),
    ]) {
        let project = Project::with_files(&format!(
            "mkdir .github; echo '{settings}' >.github/foreman.yml"
        ));

        let yaml = project.foreman(&["init", "--print"]).exits(0).stdout;

        let workflow: serde_json::Value = yaml_serde::from_str(&yaml).unwrap();
        assert_eq!(workflow["on"]["workflow_run"]["branches"][0], filter);
        assert_eq!(
            workflow["jobs"]["foreman"]["permissions"]["actions"],
            "read"
        );
    }
}
