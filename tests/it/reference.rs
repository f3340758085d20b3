//! Keeps `action.yml`, the JSON Schema and the docs in step with the types.
//! `UPDATE=1 cargo test reference` rewrites the generated files.

use foreman::{
    MATRIX_INPUT, OUTPUT_NAMES, SERVICES_INPUT,
    settings::{CREDENTIALS, SettingKind, SettingScope, Settings, Spec},
};
use serde_json::{Value, json};

use crate::support::{assert_has, by_name};

const OUTPUTS: [&str; 12] = [
    "FINISH, ESCALATE, SKIPPED, CANCELLED or ERROR.",
    "Why, in one line.",
    "After a FINISH: proven, checked or reviewed.",
    "How many points a person should still check. It is 0 only after a FINISH that leaves none.",
    "The branch that holds the work.",
    "The pull request for finished work.",
    "Where the question was asked, or the issue of `report-issue`.",
    "The check run.",
    "The directory with the timeline, the report and the patch, relative to the workspace.",
    "The worker's last message, redacted. A model wrote it, so pass it to a script through `env`.",
    "What the run's agents cost in US dollars, by their own reports. Empty if they report no cost.",
    "The tokens that the run used, as far as they are known: its agents', its judge's and its writer's.",
];

fn read(path: &str) -> String {
    std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap_or_default()
}

fn assert_current(path: &str, expected: &str) {
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(format!("{}/{path}", env!("CARGO_MANIFEST_DIR")), expected).unwrap();
    }
    assert!(
        read(path) == expected,
        "{path} is out of date: run `UPDATE=1 cargo test reference`"
    );
}

fn described(spec: &Spec) -> String {
    match spec.kind {
        SettingKind::Choice(choices) => format!("{} One of `{}`.", spec.help, choices.join("`, `")),
        _ => spec.help.into(),
    }
}

#[test]
fn action_yml_declares_every_setting_credential_and_output() {
    let entry = |name: &str, help: &str| format!("  {name}:\n    description: {}\n", json!(help));
    // A default here would beat the settings file, so each is only described.
    let default = |spec: &Spec| {
        if spec.default.is_empty() || spec.name == "full-access" {
            String::new()
        } else {
            format!(" Default: {}.", spec.default)
        }
    };
    let settings: String = Settings::specs()
        .iter()
        .map(|spec| entry(&spec.name, &(described(spec) + &default(spec))))
        .collect();
    let token = |name| {
        if name == "github-token" {
            "    default: ${{ github.token }}\n"
        } else {
            ""
        }
    };
    let credentials: String = CREDENTIALS
        .iter()
        .map(|credential| entry(credential.input, credential.help) + token(credential.input))
        .collect();
    let matrix = entry(
        MATRIX_INPUT,
        "Keeps the jobs of a matrix apart. Leave it as it is.",
    ) + "    default: ${{ toJSON(matrix) }}\n";
    let services = entry(
        SERVICES_INPUT,
        "Names the job's service containers. Leave it as it is.",
    ) + "    default: ${{ toJSON(job.services) }}\n";
    let outputs: String = OUTPUT_NAMES
        .iter()
        .zip(OUTPUTS)
        .map(|(name, help)| entry(name, help))
        .collect();
    for file in by_name(["action.yml", "host/action.yml"]) {
        let current = read(file);
        let (head, _) = current.split_once("inputs:\n").unwrap();
        let inputs = format!("{settings}{credentials}{matrix}{services}");
        assert_current(file, &format!("{head}inputs:\n{inputs}outputs:\n{outputs}"));
    }
}

#[test]
fn the_schema_has_every_key_of_the_file() {
    let property = |spec: &Spec| {
        let mut property = match spec.kind {
            SettingKind::Text => json!({"type": "string"}),
            SettingKind::Switch => json!({"type": "boolean"}),
            SettingKind::Count => json!({"type": "integer", "minimum": 0}),
            SettingKind::Number => json!({"type": "number", "minimum": 0}),
            SettingKind::List => json!({"type": ["array", "string"], "items": {"type": "string"}}),
            SettingKind::Choice(choices) => json!({"enum": choices}),
        };
        property["description"] = spec.help.into();
        if !spec.default.is_empty() {
            property["default"] = serde_json::from_str(spec.default).unwrap_or(json!(spec.default));
        }
        (spec.name.clone(), property)
    };
    let mut properties: Value = Settings::specs()
        .iter()
        .filter(|spec| spec.scope.in_file())
        .map(property)
        .collect();
    let probability = json!({"type": "number", "minimum": 0, "maximum": 1});
    let questions = Settings::default()
        .all_questions(&foreman::secrets::Redactor::new([]))
        .unwrap();
    let thresholds: Value = questions
        .iter()
        .filter(|question| question.threshold.is_some())
        .map(|question| (question.id.clone(), probability.clone()))
        .collect();
    properties["thresholds"] = json!({"description": "The probability at which an answer counts, by question.", "type": "object", "properties": thresholds, "additionalProperties": probability});
    let fields = json!({"id": {"type": "string", "pattern": "^\\w{1,64}$"}, "ask": {"type": "string"}, "role": {"enum": ["warning", "gate"]}, "threshold": probability});
    let question = json!({"type": "object", "properties": fields, "required": ["id", "ask", "role"], "additionalProperties": false});
    properties["questions"] = json!({"description": "Yes/no questions of your own, which warn or gate.", "type": "array", "items": question});
    let schema = json!({"$schema": "http://json-schema.org/draft-07/schema#", "title": "Foreman's settings", "type": "object", "properties": properties, "additionalProperties": false});
    assert_current("docs/foreman.schema.json", &format!("{schema:#}\n"));
}

#[test]
fn the_settings_page_lists_every_setting_and_credential() {
    let row = |spec: &Spec| {
        let places = match spec.scope {
            SettingScope::Anywhere => "flag, input, file",
            SettingScope::FlagOrInput => "flag, input",
            SettingScope::InputOrFile => "input, file",
            SettingScope::Input => "input",
        };
        let default = if spec.default.is_empty() {
            String::new()
        } else {
            format!("`{}`", spec.default)
        };
        format!(
            "| `{}` | {default} | {places} | {} |\n",
            spec.name,
            described(spec)
        )
    };
    let settings: String = Settings::specs().iter().map(row).collect();
    let credentials: String = CREDENTIALS
        .iter()
        .map(|it| format!("| `{}` | `{}` | {} |\n", it.input, it.variable, it.help))
        .collect();
    let outputs: String = OUTPUT_NAMES
        .iter()
        .zip(OUTPUTS)
        .map(|(name, help)| format!("| `{name}` | {help} |\n"))
        .collect();
    let current = read("docs/settings.md");
    let (head, _) = current.split_once("## All settings\n").unwrap();
    let tables = format!(
        "## All settings\n\n| Setting | Default | Given as | Meaning |\n| --- | --- | --- | --- |\n{settings}\n\
         ## Credentials\n\n| Input | Variable | Use |\n| --- | --- | --- |\n{credentials}\n\
         ## The action's outputs\n\n| Output | Meaning |\n| --- | --- |\n{outputs}"
    );
    assert_current("docs/settings.md", &format!("{head}{tables}"));
}

/// The names that serde lists when it is given a wrong one.
fn names<T: serde::de::DeserializeOwned + std::fmt::Debug>() -> Vec<String> {
    let error = serde_json::from_value::<T>(json!("?"))
        .unwrap_err()
        .to_string();
    error
        .split('`')
        .skip(3)
        .step_by(2)
        .map(String::from)
        .collect()
}

#[test]
fn each_finding_and_each_escalation_has_its_docs_entry() {
    let rules = names::<foreman::model::Rule>()
        .into_iter()
        .skip_while(|rule| rule != "gate-shut")
        .collect();
    for (page, names) in by_name([
        ("docs/gates.md", names::<foreman::model::FindingKind>()),
        ("docs/escalations.md", rules),
    ]) {
        assert!(names.len() > 10);
        names
            .iter()
            .for_each(|name| assert_has(&read(page), &[&format!("| `{name}` |")]));
    }
}

#[test]
fn each_plugin_has_the_binarys_version() {
    for manifest in by_name([
        "package.json",
        "gemini-extension.json",
        "plugins/claude/.claude-plugin/plugin.json",
    ]) {
        let content: Value = serde_json::from_str(&read(manifest)).unwrap();
        assert_eq!(content["version"], env!("CARGO_PKG_VERSION"), "{manifest}");
    }
}
