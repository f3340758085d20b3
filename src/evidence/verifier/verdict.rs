//! Reads the verdict in the reply of the *verifier*, the agent that reviews the work.
//!
//! A model may give any field in another shape than it was asked. Where the meaning is plain, as with
//! `"true"` for `true`, the field is read. Otherwise the verifier is asked again: a field that cannot be
//! read must neither pass the work nor reject it. A *probe* is a script that shows one claim.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::citation::has_passed;
use crate::{
    evidence::{project::Project, room::Relocation},
    model::{
        Clearance, Finding, FindingId, FindingKind, Probe, ProbeFault, ProbeId, Requirement,
        VerifierVerdict, Withdrawal,
    },
    secrets::Redacted,
    test_results::TestResults,
    text,
};

/// The most probes of one verdict that are run.
pub(super) const MAX_PROBES: usize = 30;
const MAX_SCRIPT_BYTES: usize = 8000;
const MAX_TITLE_BYTES: usize = 100;
const MAX_DESCRIPTION_BYTES: usize = 8000;

static PASS_FIELD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"[{,]\s*"pass"\s*:"#).expect("the pattern is valid"));

/// Why a reply cannot be accepted, in words that the verifier is shown if it is asked again.
type Unreadable = String;

/// The JSON object in the reply, which is the last one that has a `pass`.
#[derive(Deserialize)]
struct Stated {
    pass: Value,
    #[serde(flatten)]
    fields: Value,
}

/// The verdict's JSON Schema, for an agent that can be made to answer in one. It has to agree with
/// `FORMAT` in `instructions.rs`, which tells every agent the same in the prompt.
pub fn schema() -> Value {
    let (string, boolean) = (json!({"type": "string"}), json!({"type": "boolean"}));
    let line = json!({"type": "integer"});
    let reasons = list_of(&["id", "reason"], json!({"id": string, "reason": string}));
    let requirement = json!({"requirement": string, "met": boolean, "probe": string, "test": string, "line": string});
    let finding = json!({"path": string, "line": line, "message": string, "blocking": boolean, "probe": string});
    json!({
        "type": "object",
        "properties": {
            "pass": boolean,
            "title": string,
            "description": string,
            "requirements": list_of(&["requirement", "met"], requirement),
            "findings": list_of(&["message"], finding),
            "needless_changes": list_of(&["message"], json!({"path": string, "line": line, "message": string})),
            "cleared": reasons,
            "withdrawn": reasons,
        },
        "required": ["pass"],
        "additionalProperties": false,
    })
}

fn list_of(required: &[&str], properties: Value) -> Value {
    let item = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    json!({"type": "array", "items": item})
}

/// The verdict in `reply`, as it is stated. `results` are those of `verify` on the work, and
/// `relocation` leads to the copy that the verifier worked in.
pub fn read_verdict(
    project: &Project,
    relocation: &Relocation,
    reply: &str,
    results: &TestResults,
) -> Result<VerifierVerdict, Unreadable> {
    // A later run has its copy elsewhere, so a probe is kept with the checkout's path.
    let reply = relocation.undone_in(reply);
    // The next verifier is a new conversation, and must not lose what this one has found.
    read_fields(project, &reply, results).map_err(|why| format!("{why}\n{reply}"))
}

fn read_fields(
    project: &Project,
    reply: &str,
    results: &TestResults,
) -> Result<VerifierVerdict, Unreadable> {
    let found = text::last_json_and_rest(reply);
    // A draft or an example in the prose must not stand in for a verdict that does not parse.
    let rest = found.as_ref().map_or(reply, |(_, rest)| rest);
    if PASS_FIELD.is_match(rest) {
        return Err(
            "Its verdict is not valid JSON. Look at the quotes and backslashes in its strings."
                .into(),
        );
    }
    let (Stated { pass, fields }, _) = found.ok_or("Its reply holds no verdict.")?;
    let reader = VerdictReader { project, results };
    let mut verdict = VerifierVerdict {
        pass: yes_or_no(&pass, "pass")?.ok_or("`pass` must be true or false.")?,
        cleared: reader.clearances(&fields["cleared"]),
        withdrawn: reader.withdrawals(&fields["withdrawn"]),
        title: reader
            .line(&fields["title"])
            .map(|title| title.one_line(MAX_TITLE_BYTES)),
        description: reader.description(&fields["description"]),
        ..VerifierVerdict::default()
    };
    for stated in items(&fields, "requirements")? {
        verdict.requirements.extend(reader.requirement(stated)?);
    }
    // A model may list a requirement as not met, or a finding as blocking, and still pass the work.
    verdict.pass &= verdict.requirements.iter().all(|it| it.met);
    reader.add_findings(&mut verdict, items(&fields, "findings")?)?;
    for unmet in verdict.requirements.iter().filter(|it| !it.met) {
        verdict.findings.push(unmet.as_a_finding());
    }
    for stated in items(&fields, "needless_changes")? {
        let remark = reader.finding(FindingKind::NeedlessChange, stated)?;
        verdict.remarks.extend(remark);
    }
    discard_surplus_probes(&mut verdict);
    check_citations(&verdict, results)?;
    Ok(verdict)
}

/// Refuses a pass that rests on an invented or failing test. That can be checked only if each test's
/// result is known.
fn check_citations(verdict: &VerifierVerdict, results: &TestResults) -> Result<(), Unreadable> {
    let requirements = verdict.requirements.iter();
    // With a probe, the requirement does not rest on the test.
    let unfounded = requirements.filter(|it| !it.test_passed && it.probe.is_none());
    let unfounded: Vec<_> = unfounded.filter_map(|it| it.test.as_deref()).collect();
    if verdict.pass && results.are_known() && !unfounded.is_empty() {
        return Err(format!(
            "It cites a test that did not pass when `verify` ran: {}. A requirement needs a probe, a test that did, or a line.",
            unfounded.join("; ")
        ));
    }
    Ok(())
}

fn discard_surplus_probes(verdict: &mut VerifierVerdict) {
    let mut scripts = Vec::new();
    for probe in verdict.probes_mut().filter(|it| it.discarded.is_none()) {
        if scripts.contains(&probe.script) {
            continue;
        }
        if scripts.len() < MAX_PROBES {
            scripts.push(probe.script.clone());
        } else {
            probe.discarded = Some(ProbeFault::TooMany);
        }
    }
}

/// Turns the fields of one verdict into redacted values.
struct VerdictReader<'a> {
    project: &'a Project,
    results: &'a TestResults,
}

impl VerdictReader<'_> {
    /// One requirement of the job, with whether the test that it cites has passed.
    fn requirement(&self, stated: &Value) -> Result<Option<Requirement>, Unreadable> {
        let named = ["requirement", "text"]
            .iter()
            .find_map(|key| self.line(&stated[key]));
        let met = yes_or_no(&stated["met"], "met")?;
        let (text, met) = match (named, met) {
            (Some(text), Some(met)) => (text, met),
            (None, Some(true)) => return Ok(None),
            _ => {
                return Err(
                    "Each requirement needs `requirement`, and `met` as true or false.".into(),
                );
            }
        };
        let test = self.line(&stated["test"]);
        // The citation is matched as it was written, since `test` has been shortened and redacted.
        let cited = stated["test"].as_str().unwrap_or_default();
        Ok(Some(Requirement {
            test_passed: test.is_some()
                && self.results.are_known()
                && has_passed(cited, self.results),
            test,
            line: self.line(&stated["line"]),
            probe: self.probe(&text, &stated["probe"])?,
            text,
            met,
        }))
    }

    /// Adds each of `stated` to the findings of `verdict`, or to its remarks if it does not block.
    fn add_findings(
        &self,
        verdict: &mut VerifierVerdict,
        stated: &[Value],
    ) -> Result<(), Unreadable> {
        let says_pass = verdict.pass;
        for stated in stated {
            let Some(mut finding) = self.finding(FindingKind::Verifier, stated)? else {
                continue;
            };
            let blocking = yes_or_no(&stated["blocking"], "blocking")?;
            verdict.pass &= blocking != Some(true);
            // Under a pass, a finding that does not say whether it blocks does so if its probe fails.
            if blocking.unwrap_or(!says_pass || finding.probe.is_some()) {
                verdict.findings.push(finding);
            } else {
                finding.kind = FindingKind::FaultNearby;
                verdict.remarks.push(finding);
            }
        }
        Ok(())
    }

    /// A finding from an object or from a bare string, or `None` for a filler such as `n/a`. Its path
    /// and message are cut to 1000 bytes, and its line is kept in a plausible range.
    fn finding(&self, kind: FindingKind, stated: &Value) -> Result<Option<Finding>, Unreadable> {
        let message = stated.get("message").unwrap_or(stated).as_str();
        let message = message.ok_or("Each finding needs a `message`, as a string.")?;
        if is_filler(message) && self.line(&stated["probe"]).is_none() {
            return Ok(None);
        }
        let clean = |text: &str| {
            self.project
                .redactor
                .clean(&self.without_the_root(text))
                .one_line(1000)
        };
        let path = stated["path"].as_str().unwrap_or_default();
        let line = &stated["line"];
        let line = line.as_u64().or_else(|| line.as_str()?.trim().parse().ok());
        let line = line.unwrap_or(1).clamp(1, 10_000_000) as usize;
        let mut finding = Finding::new(
            kind,
            clean(path.trim_start_matches("./")),
            line,
            clean(message),
        );
        finding.probe = self
            .probe(&finding.message, &stated["probe"])?
            .map(Box::new);
        Ok(Some(finding))
    }

    /// The probe for `claim`. One that cannot be recorded whole is discarded, since a part of a script,
    /// or one with a mask in it, would test something else.
    fn probe(&self, claim: &Redacted, stated: &Value) -> Result<Option<Probe>, Unreadable> {
        let script = match stated {
            Value::Null => return Ok(None),
            Value::String(script) if is_filler(script) => return Ok(None),
            Value::String(script) => script.trim().replace("\r\n", "\n"),
            _ => return Err("A `probe` must be one string: a shell script, or empty.".into()),
        };
        let redactor = &self.project.redactor;
        let discarded = if redactor.has_a_secret(&script) {
            Some(ProbeFault::Secret)
        } else if script.len() > MAX_SCRIPT_BYTES {
            Some(ProbeFault::TooLong)
        } else {
            None
        };
        Ok(Some(Probe {
            claim: claim.clone(),
            script: redactor.clean(&script).head(MAX_SCRIPT_BYTES),
            discarded,
            ..Probe::default()
        }))
    }

    fn clearances(&self, stated: &Value) -> Vec<Clearance> {
        let with_ids = self.reasons(stated).filter_map(|(id, reason)| {
            let id = FindingId::parse(id)?;
            Some(Clearance { id, reason })
        });
        with_ids.collect()
    }

    fn withdrawals(&self, stated: &Value) -> Vec<Withdrawal> {
        let with_ids = self.reasons(stated).filter_map(|(id, reason)| {
            let id = ProbeId::parse(id)?;
            Some(Withdrawal { id, reason })
        });
        with_ids.collect()
    }

    /// The ids that have a reason, from `[{"id": …, "reason": …}]` or from `{ID: REASON}`.
    fn reasons<'v>(&self, stated: &'v Value) -> impl Iterator<Item = (&'v str, Redacted)> {
        let pairs: Vec<(&str, &Value)> = match stated {
            Value::Array(items) => items
                .iter()
                .filter_map(|item| Some((item["id"].as_str()?, &item["reason"])))
                .collect(),
            Value::Object(reasons) => reasons
                .iter()
                .map(|(id, reason)| (id.as_str(), reason))
                .collect(),
            _ => Vec::new(),
        };
        pairs
            .into_iter()
            .filter_map(|(id, reason)| Some((id, self.line(reason)?)))
    }

    /// `value` as one redacted line. `None` unless it is a string that says something.
    fn line(&self, value: &Value) -> Option<Redacted> {
        let text = value.as_str().filter(|text| !is_filler(text))?;
        Some(self.project.sentence(&self.without_the_root(text)))
    }

    /// The description for the pull request. Unlike the other fields, it keeps its lines.
    fn description(&self, value: &Value) -> Option<Redacted> {
        let text = value.as_str().filter(|text| !is_filler(text))?;
        let text = self.project.redactor.clean(&self.without_the_root(text));
        Some(text.trimmed().head(MAX_DESCRIPTION_BYTES))
    }

    /// The verifier may name a file by its absolute path.
    fn without_the_root(&self, text: &str) -> String {
        text.replace(
            &format!("{}/", self.project.repo.checkout.root.display()),
            "",
        )
    }
}

/// The items of the list that is the field `name`.
fn items<'a>(fields: &'a Value, name: &str) -> Result<&'a [Value], Unreadable> {
    match &fields[name] {
        Value::Array(items) => Ok(items),
        Value::Null => Ok(&[]),
        Value::String(text) if is_filler(text) => Ok(&[]),
        _ => Err(format!("`{name}` must be a list.")),
    }
}

/// The field `name`, or `None` if it is missing.
fn yes_or_no(value: &Value, name: &str) -> Result<Option<bool>, Unreadable> {
    let as_text = || value.as_str()?.trim().to_lowercase().parse().ok();
    match value.as_bool().or_else(as_text) {
        None if !value.is_null() => Err(format!("`{name}` must be true or false, and is {value}.")),
        answer => Ok(answer),
    }
}

fn is_filler(text: &str) -> bool {
    ["", "none", "n/a", "null", "-"].contains(&text.trim().to_lowercase().as_str())
}
