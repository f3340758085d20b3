//! Chooses the optional dependencies of a Python project that an install asks for.
//!
//! A project names *sets* of them: extras, which its users may ask for, and groups, which are for
//! its developers. Some sets exclude each other, and one that CI leaves out would hide a missing
//! requirement. So an install asks for the sets that the environment had.

use std::cmp::Reverse;

use serde_json::Value;

use super::python::{PythonEnvironment, normalized};

/// The names of the sets that a project's tests usually need.
const FOR_TESTS: &[&str] = &["test", "tests", "testing", "dev"];

/// One extra or group.
#[derive(Clone, Debug)]
pub(super) struct OptionalSet {
    /// `extra` or `group`, as uv calls them.
    pub kind: &'static str,
    pub name: String,
    /// Lines such as `attrs>=23`.
    pub requirements: Vec<String>,
}

impl OptionalSet {
    fn is_named_as(&self, other: &Self) -> bool {
        self.kind == other.kind && self.name == other.name
    }

    /// Whether an entry of the `conflicts` in `uv.lock` means this set.
    fn is_meant_by(&self, entry: &Value) -> bool {
        entry[self.kind] == *self.name
    }
}

/// The sets of a `pyproject.toml`.
pub(super) fn in_pyproject(document: &Value) -> Vec<OptionalSet> {
    let own_name = document["project"]["name"].as_str().map(normalized);
    let poetry = &document["tool"]["poetry"];
    let mut sets = Vec::new();
    for (kind, table) in [
        ("extra", &document["project"]["optional-dependencies"]),
        ("extra", &poetry["extras"]),
        ("group", &document["dependency-groups"]),
        ("group", &poetry["group"]),
    ] {
        for (name, value) in table.as_object().into_iter().flatten() {
            let mut requirements = requirements_in(value.get("dependencies").unwrap_or(value));
            // A set such as `all` names other sets through the project itself.
            requirements.retain(|it| Some(normalized(it)) != own_name);
            let name = name.clone();
            sets.push(OptionalSet {
                kind,
                name,
                requirements,
            });
        }
    }
    sets
}

/// The requirements in a list, or the names in one of Poetry's tables.
pub(super) fn requirements_in(value: &Value) -> Vec<String> {
    let listed = value
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let keys = value.as_object().into_iter().flat_map(|it| it.keys());
    let named = keys.map(String::as_str).filter(|name| *name != "python");
    listed.chain(named).map(String::from).collect()
}

/// The packages of a `uv.lock` that are the project's own.
pub(super) fn members_in_uv_lock(lock: &Value) -> Vec<&Value> {
    let listed = lock["manifest"]["members"].as_array();
    let is_member = |package: &&Value| match listed {
        Some(names) => names.contains(&package["name"]),
        None => ["editable", "virtual"]
            .iter()
            .any(|key| package["source"][key] == "."),
    };
    let packages = lock["package"].as_array().into_iter().flatten();
    packages.filter(is_member).collect()
}

/// The sets of all the members in a `uv.lock`.
pub(super) fn in_uv_lock(lock: &Value) -> Vec<OptionalSet> {
    let mut sets = Vec::new();
    for member in members_in_uv_lock(lock) {
        for (kind, key) in [
            ("extra", "optional-dependencies"),
            ("group", "dev-dependencies"),
        ] {
            for (name, entries) in member[key].as_object().into_iter().flatten() {
                let entries = entries.as_array().into_iter().flatten();
                sets.push(OptionalSet {
                    kind,
                    name: name.clone(),
                    requirements: entries.filter_map(locked_requirement).collect(),
                });
            }
        }
    }
    sets
}

/// An entry has a version only if the lockfile has several of that package. Its marker then only
/// chooses among them.
fn locked_requirement(entry: &Value) -> Option<String> {
    let name = entry["name"].as_str()?;
    Some(
        match (entry["version"].as_str(), entry["marker"].as_str()) {
            (Some(version), _) => format!("{name}=={version}"),
            (None, Some(marker)) => format!("{name}; {marker}"),
            (None, None) => name.into(),
        },
    )
}

/// The sets among `new` to install, with the surest first. `environment` was installed from `old`.
pub(super) fn choose(
    old: &[OptionalSet],
    new: Vec<OptionalSet>,
    environment: Option<&PythonEnvironment>,
) -> Vec<OptionalSet> {
    let is_for_tests = |set: &OptionalSet| FOR_TESTS.contains(&set.name.as_str());
    let mut chosen = new;
    let Some(environment) = environment else {
        chosen.retain(|set| set.kind == "group" || is_for_tests(set));
        chosen.sort_by_key(|set| !is_for_tests(set));
        return chosen;
    };
    let old: Vec<_> = old
        .iter()
        .filter(|it| !it.requirements.is_empty())
        .collect();
    let was_installed = |set: &&OptionalSet| environment.has_most_of(&set.requirements);
    let earlier = |set: &OptionalSet| -> Vec<&OptionalSet> {
        old.iter()
            .copied()
            .filter(|it| it.is_named_as(set))
            .collect()
    };
    chosen.retain(|set| {
        if !earlier(set).is_empty() {
            return earlier(set).iter().any(was_installed);
        }
        if old.is_empty() && was_installed(&set) {
            return true;
        }
        // A new set is installed by a CI that asks for all of its kind.
        let of_its_kind: Vec<_> = old
            .iter()
            .copied()
            .filter(|it| it.kind == set.kind)
            .collect();
        is_for_tests(set) || (!of_its_kind.is_empty() && of_its_kind.iter().all(was_installed))
    });
    // Sets that exclude each other often differ only in a version.
    chosen.sort_by_cached_key(|set| {
        let sets = earlier(set);
        let requirements = sets.iter().flat_map(|it| &it.requirements);
        let exact = requirements
            .clone()
            .filter(|it| environment.has_exactly(it));
        let missing = requirements.filter(|it| !environment.has(it));
        (sets.is_empty(), Reverse(exact.count()), missing.count())
    });
    chosen
}

/// The options of `uv sync` for `sets`, less each that conflicts with an earlier one in `lock`.
pub(super) fn uv_options(sets: &[OptionalSet], lock: &Value) -> Vec<String> {
    let conflicts = lock["conflicts"].as_array().into_iter().flatten();
    let conflicts: Vec<_> = conflicts.filter_map(Value::as_array).collect();
    let mut taken: Vec<&OptionalSet> = Vec::new();
    let conflicts_with = |set: &OptionalSet, taken: &[&OptionalSet]| {
        let has =
            |entries: &[Value], set: &OptionalSet| entries.iter().any(|it| set.is_meant_by(it));
        let mut own = conflicts.iter().filter(|entries| has(entries, set));
        own.any(|entries| {
            taken
                .iter()
                .any(|other| !other.is_named_as(set) && has(entries, other))
        })
    };
    for set in sets {
        if !conflicts_with(set, &taken) && !taken.iter().any(|it| it.is_named_as(set)) {
            taken.push(set);
        }
    }
    let mut options: Vec<_> = taken
        .iter()
        .map(|it| format!("--{}={}", it.kind, it.name))
        .collect();
    // uv adds the project's default groups by itself.
    for set in in_uv_lock(lock) {
        if set.kind == "group" && conflicts_with(&set, &taken) {
            options.push(format!("--no-group={}", set.name));
        }
    }
    options
}
