//! Reads the verifier's verdict from its reply. Only `pass` is required.

use serde::Deserialize;
use serde_json::{Value, json};

use super::citation;
use crate::{
    detectors::RawFinding,
    evidence::project::Project,
    model::{Clearance, Finding, FindingId, FindingKind, Requirement, VerifierVerdict},
    secrets::Redacted,
    test_results::TestResults,
    text,
};

/// Of each list in a verdict, except `cleared`.
const MAX_ITEMS: usize = 200;
const MAX_TITLE_BYTES: usize = 100;
const MAX_DESCRIPTION_BYTES: usize = 8000;

/// The JSON object in the reply. A model may give any field in another shape than it was asked.
#[derive(Deserialize)]
struct Stated {
    pass: bool,
    #[serde(default)]
    findings: Value,
    #[serde(default)]
    cleared: Value,
    #[serde(default)]
    requirements: Value,
    #[serde(default)]
    title: Value,
    #[serde(default)]
    description: Value,
}

/// For an agent that can be made to answer in a JSON schema.
pub fn schema() -> Value {
    let list_of = |properties: Value| {
        let required = Vec::from_iter(
            properties
                .as_object()
                .into_iter()
                .flat_map(|it| it.keys().cloned()),
        );
        let item = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
        json!({"type": "array", "items": item})
    };
    let (string, boolean) = (json!({"type": "string"}), json!({"type": "boolean"}));
    json!({
        "type": "object",
        "properties": {
            "pass": boolean,
            "title": string,
            "description": string,
            "requirements": list_of(json!({"requirement": string, "met": boolean, "test": string, "line": string})),
            "cleared": list_of(json!({"id": string, "reason": string})),
            "findings": list_of(json!({"path": string, "line": {"type": "integer"}, "message": string})),
        },
        "required": ["pass"],
        "additionalProperties": false,
    })
}

/// The verdict in `reply`, or why there is none. `results` are those of `verify` on the work.
pub fn read(
    project: &Project,
    reply: &str,
    results: &TestResults,
) -> Result<VerifierVerdict, String> {
    let stated: Stated =
        text::last_json(reply).ok_or_else(|| format!("Its reply holds no verdict.\n{reply}"))?;
    let requirements = items(&stated.requirements).map(|it| requirement(project, it, results));
    let mut verdict = VerifierVerdict {
        pass: stated.pass,
        findings: items(&stated.findings)
            .map(|it| finding(project, it))
            .collect(),
        cleared: cleared(project, &stated.cleared),
        requirements: requirements.filter(|it| !it.text.is_empty()).collect(),
        title: words(project, &stated.title).map(|title| title.one_line(MAX_TITLE_BYTES)),
        description: description(project, &stated.description),
    };
    for unmet in verdict.requirements.iter().filter(|it| !it.met) {
        verdict.pass = false;
        verdict.findings.push(project.finding(RawFinding {
            kind: FindingKind::Verifier,
            path: String::new(),
            line: 1,
            message: format!("This requirement is not met: {}", unmet.text),
        }));
    }
    let unfounded = verdict.requirements.iter().filter(|it| !it.test_passed);
    let unfounded: Vec<_> = unfounded.filter_map(|it| it.test.as_deref()).collect();
    if verdict.pass && results.are_known() && !unfounded.is_empty() {
        return Err(format!(
            "It cites a test that did not pass when `verify` ran: {}. A requirement needs a test that did, or a line.",
            unfounded.join("; ")
        ));
    }
    Ok(verdict)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten().take(MAX_ITEMS)
}

/// `None` unless it is a string that says something.
fn words(project: &Project, value: &Value) -> Option<Redacted> {
    let text = project.sentence(value.as_str()?);
    let is_filler = ["", "none", "n/a", "null", "-"].contains(&text.to_lowercase().as_str());
    (!is_filler).then_some(text)
}

fn description(project: &Project, value: &Value) -> Option<Redacted> {
    words(project, value)?;
    let text = project.redactor.clean(value.as_str()?);
    Some(text.trimmed().head(MAX_DESCRIPTION_BYTES))
}

fn finding(project: &Project, stated: &Value) -> Finding {
    let path = stated["path"].as_str().unwrap_or_default();
    let message = stated.get("message").unwrap_or(stated).as_str();
    let clean = |text: &str| project.redactor.clean(text).one_line(1000);
    let line = stated["line"].as_u64().unwrap_or(1).clamp(1, 10_000_000);
    Finding::new(
        FindingKind::Verifier,
        clean(path.trim_start_matches("./")),
        line as usize,
        clean(message.unwrap_or_default()),
    )
}

/// From `[{"id": …, "reason": …}]`, or from `{ID: REASON}`. One without a reason clears nothing.
fn cleared(project: &Project, stated: &Value) -> Vec<Clearance> {
    let mut pairs = Vec::new();
    for item in stated.as_array().into_iter().flatten() {
        pairs.extend(item["id"].as_str().map(|id| (id, &item["reason"])));
    }
    pairs.extend(
        stated
            .as_object()
            .into_iter()
            .flatten()
            .map(|(id, reason)| (id.as_str(), reason)),
    );
    let clearances = pairs.into_iter().filter_map(|(id, reason)| {
        Some(Clearance {
            id: FindingId::parse(id)?,
            reason: words(project, reason)?,
        })
    });
    clearances.collect()
}

fn requirement(project: &Project, stated: &Value, results: &TestResults) -> Requirement {
    let text = ["requirement", "text"]
        .iter()
        .find_map(|key| words(project, &stated[key]));
    let test = words(project, &stated["test"]);
    let cited = stated["test"].as_str().unwrap_or_default();
    Requirement {
        text: text.unwrap_or_default(),
        met: stated["met"] == true,
        test_passed: test.is_some() && results.are_known() && citation::has_passed(cited, results),
        test,
        line: words(project, &stated["line"]),
    }
}
