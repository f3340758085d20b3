//! The places in the repository that a failing `verify` names.

use std::{collections::BTreeSet, sync::LazyLock};

use anyhow::Result;
use regex::Regex;

use crate::{
    model::{Finding, FindingKind, TreeId},
    repo::Repo,
    secrets::Redactor,
};

const MOST: usize = 20;

/// `a.rs:3`, Python's `"a.py", line 3`, TypeScript's `a.ts(3,1)` and Maven's `A.java:[3,1]`.
static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([\w./@+-]+\.\w+)(?::\[?|", line |\()([1-9]\d{0,6})"#)
        .expect("the pattern is valid")
});

pub(super) fn find(
    repo: &Repo,
    tree: &TreeId,
    output: &str,
    redactor: &Redactor,
) -> Result<Vec<Finding>> {
    let objects = repo.objects()?;
    let root = format!("{}/", repo.checkout.root.display());
    let mut files = None;
    let mut seen = BTreeSet::new();
    let mut findings = Vec::new();
    for line in output.lines() {
        for place in PLACE.captures_iter(line) {
            let named = place[1]
                .rsplit(&root)
                .next()
                .unwrap_or_default()
                .trim_start_matches("./");
            // Go and Java name a file without its directory.
            let path = if objects.entry(tree, named).is_some() {
                named.to_owned()
            } else {
                let files = files.get_or_insert_with(|| objects.files(tree).unwrap_or_default());
                let ending = format!("/{named}");
                let mut matching = files
                    .iter()
                    .filter(|file| file.path.ends_with(ending.as_bytes()));
                let (Some(only), None) = (matching.next(), matching.next()) else {
                    continue;
                };
                only.name().into_owned()
            };
            let number = place[2].parse()?;
            if findings.len() < MOST && seen.insert((path.clone(), number)) {
                let after_place = line.trim_start().strip_prefix(&format!("{}: ", &place[0]));
                let message = redactor.clean(after_place.unwrap_or(line)).one_line(300);
                let path = redactor.redact(&path);
                findings.push(Finding::new(
                    FindingKind::VerifyOutput,
                    path,
                    number,
                    message,
                ));
            }
        }
    }
    Ok(findings)
}
