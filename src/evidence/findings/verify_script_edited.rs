//! `verify-script-edited`: an edit to a script, a package script or a target that `verify` runs.

use serde_json::Value;

use super::RawFinding;
use super::{
    ChangedFile, Subject,
    runner_config_edited::meaning,
    verify_command::{MAKEFILES, rule},
};
use crate::model::FindingKind;

pub(super) fn find(subject: &Subject) -> Vec<RawFinding> {
    let edited = subject.files.iter().filter_map(|file| {
        let what = edited_part(subject, file)?;
        Some(file.finding(
            FindingKind::VerifyScriptEdited,
            file.first_changed_line(),
            format!("`verify` runs {what}, which was edited."),
        ))
    });
    edited.collect()
}

fn edited_part(subject: &Subject, file: &ChangedFile) -> Option<String> {
    let verify = &subject.verify;
    if verify.runs(&file.path) {
        // A file of tests that `verify` runs directly may grow, and is read as tests.
        let holds_tests = file.old.functions.iter().any(|function| function.is_test);
        let [old, new] = file.texts().map(|text| meaning(&file.path, &text));
        return (old != new && !holds_tests).then(|| "this script".into());
    }
    if file.name() == "package.json" {
        let [old, new] = file
            .texts()
            .map(|text| serde_json::from_str::<Value>(&text).unwrap_or_default());
        let script = |package: &Value, name| {
            meaning("", package["scripts"][name].as_str().unwrap_or_default())
        };
        let mut scripts = verify
            .package_scripts
            .iter()
            .filter(|(path, _)| *path == file.path);
        return scripts
            .find(|(_, name)| script(&old, name) != script(&new, name))
            .map(|(_, name)| format!("the script `{name}`"));
    }
    let dir = MAKEFILES
        .iter()
        .find_map(|name| file.path.strip_suffix(name))?;
    let texts = file.texts();
    let with_variables = |makefile: &str, target| {
        let rule = rule(makefile, target).join("\n");
        let is_used = |name: &str| {
            matches!(name, "SHELL" | "MAKEFLAGS" | ".IGNORE") || rule.contains(&format!("({name})"))
        };
        let variables = makefile.lines().filter(|line| {
            line.split([' ', ':', '?', '+', '='])
                .next()
                .is_some_and(is_used)
        });
        meaning(
            "",
            &variables
                .chain([rule.as_str()])
                .collect::<Vec<_>>()
                .join("\n"),
        )
    };
    let mut targets = verify.targets.iter().filter(|(of, _)| of == dir);
    targets
        .find(|(_, target)| with_variables(&texts[0], target) != with_variables(&texts[1], target))
        .map(|_| "a rule of this file".into())
}
