//! Finds the hosts that a project gets its packages from, so that a restricted network can allow
//! them.
//!
//! The GitHub Action does this once, after the user's `setup` script and before the worker (the
//! coding agent) starts. The hosts come from the project's lockfiles, from the package managers'
//! configuration and from the managers themselves. None is built in. A source that cannot be read
//! adds no host and ends no run: the report names each host that was refused, and the user can
//! allow it.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::Value;

use crate::{
    package_managers::{self, ECOSYSTEMS, RUST, UrlPlaces},
    process::{ExecEnv, reaper},
    settings::Host,
    text,
};

const MAX_FILE_BYTES: usize = 64 << 20;

/// Captures a URL's host, after any login. A `.properties` file writes the colon as `\:`.
static URL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"https?\\?://(?:[^/\s"'@]*@)?([\w.-]+)"#).expect("the pattern is valid")
});
/// The name of a variable that sets a registry, such as `PIP_INDEX_URL` or `RUSTUP_DIST_SERVER`.
static REGISTRY_VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)registry|index|mirror|^goproxy$|_dist_server$").expect("the pattern is valid")
});

/// The hosts that the project at `root` installs from. `files` are its files, relative to `root`.
/// `exec` is the worker's environment.
///
/// No worker may have written anything here yet, or it could choose the hosts that it reaches.
pub fn hosts_of_project(root: &Path, files: &[PathBuf], exec: &ExecEnv) -> BTreeSet<Host> {
    let mut hosts = BTreeSet::new();
    for file in files {
        hosts.extend(in_file(&root.join(file), url_places(file)));
    }
    let home = PathBuf::from(exec.get("HOME").unwrap_or_default());
    for file in package_managers::all().flat_map(|it| it.configuration) {
        hosts.extend(in_file(&home.join(file.name), file.urls));
    }
    for (name, value) in &exec.env {
        let name = name.to_string_lossy().to_uppercase();
        if package_managers::all().any(|it| it.configuration_variables.contains(&name.as_str())) {
            hosts.extend(in_file(value.as_ref(), UrlPlaces::Everywhere));
        } else if REGISTRY_VARIABLE.is_match(&name) {
            hosts.extend(in_text(&value.to_string_lossy()));
        }
    }
    if has_file(files, RUST.manifest()) {
        let cargo_home = exec.get("CARGO_HOME").map(PathBuf::from);
        hosts.extend(in_cargos_cache(&cargo_home.unwrap_or(home.join(".cargo"))));
    }
    hosts.extend(ask_package_managers(root, files, exec));
    hosts
}

fn has_file(files: &[PathBuf], name: &str) -> bool {
    files.iter().any(|file| file.ends_with(name))
}

/// Where the project's file at `path` has URLs that count.
fn url_places(path: &Path) -> UrlPlaces {
    let name = path.file_name().unwrap_or_default();
    for ecosystem in ECOSYSTEMS {
        let Some(file) = ecosystem
            .files()
            .find(|it| name.eq_ignore_ascii_case(it.name))
        else {
            continue;
        };
        // An installed package may come with a lockfile of its own, from which nothing is
        // installed.
        let packages_dir = ecosystem.packages_dir;
        if packages_dir.is_some_and(|dir| path.iter().any(|part| part == dir.name)) {
            return UrlPlaces::Nowhere;
        }
        return file.urls;
    }
    if package_managers::is_requirements_file(&path.to_string_lossy().to_lowercase()) {
        return UrlPlaces::Everywhere;
    }
    let mut configuration = package_managers::all().flat_map(|it| it.configuration);
    let file = configuration.find(|it| path.ends_with(it.name));
    file.map_or(UrlPlaces::Nowhere, |it| it.urls)
}

/// The hosts of the URLs that the file at `path` has in these `places`.
fn in_file(path: &Path, places: UrlPlaces) -> Vec<Host> {
    match places {
        UrlPlaces::Nowhere => Vec::new(),
        UrlPlaces::Everywhere => {
            let content = read(path);
            let lines = content.lines().map(without_comment);
            lines.flat_map(in_text).collect()
        }
        UrlPlaces::After(keys) => {
            let content = read(path);
            let rests = keys.iter().flat_map(|key| content.split(key).skip(1));
            // A value ends at a comma in JSON and TOML, at a tag in XML, or with its line.
            let values = rests.filter_map(|rest| rest.split([',', '\n', '<']).next());
            values.flat_map(in_text).collect()
        }
        UrlPlaces::InJsonPackages { lists, first_of } => {
            let document = read_json(path);
            let lists = lists
                .iter()
                .filter_map(|it| document.pointer(it)?.as_array());
            let mut hosts = Vec::new();
            for package in lists.flatten() {
                let url = first_of.iter().find_map(|it| package.pointer(it)?.as_str());
                hosts.extend(url.into_iter().flat_map(in_text));
            }
            hosts
        }
    }
}

/// A `#` begins a comment only after a space, since a URL may have a fragment.
fn without_comment(line: &str) -> &str {
    if line.trim_start().starts_with(['#', ';']) {
        return "";
    }
    line.split_once(" #").map_or(line, |(code, _)| code)
}

fn in_text(text: &str) -> Vec<Host> {
    let urls = URL.captures_iter(text);
    urls.filter_map(|url| Host::parse(&url[1])).collect()
}

/// The text of a file. It is empty if the file is absent, or cannot be read.
fn read(path: &Path) -> String {
    // Opening a named pipe would block.
    if !path.is_file() {
        return String::new();
    }
    text::read_file(path, MAX_FILE_BYTES).unwrap_or_else(|error| {
        tracing::debug!("a file was not searched for hosts: {error:#}");
        String::new()
    })
}

/// The document in a file. It is null if the file is absent, or is not JSON.
fn read_json(path: &Path) -> Value {
    serde_json::from_str(&read(path)).unwrap_or_else(|error| {
        tracing::debug!("{} was not searched for hosts: {error}", path.display());
        Value::Null
    })
}

/// The registries that Cargo has used on this machine.
///
/// Cargo 1.95 keeps each index in `registry/index/HOST-HASH/`, with the address for downloads in
/// its `config.json`.
fn in_cargos_cache(cargo_home: &Path) -> Vec<Host> {
    let indexes = match fs_err::read_dir(cargo_home.join("registry/index")) {
        Ok(indexes) => indexes,
        Err(error) => {
            tracing::debug!("Cargo's cache names no registry: {error}");
            return Vec::new();
        }
    };
    let mut hosts = Vec::new();
    for index in indexes.flatten() {
        let config = read_json(&index.path().join("config.json"));
        // Without a readable `config.json`, the directory does not count as an index.
        if config.is_null() {
            continue;
        }
        if let Some((host, _hash)) = index.file_name().to_string_lossy().rsplit_once('-') {
            hosts.extend(Host::parse(host));
        }
        hosts.extend(in_text(config["dl"].as_str().unwrap_or_default()));
    }
    hosts
}

/// The default registries, as the package managers of the project's ecosystems report them.
fn ask_package_managers(root: &Path, files: &[PathBuf], exec: &ExecEnv) -> Vec<Host> {
    let queries = ECOSYSTEMS.iter().filter_map(|it| it.registry_query);
    let queries = queries.filter(|query| query.if_any_of.iter().any(|it| has_file(files, it)));
    // They run side by side, since each takes a good part of a second to start.
    std::thread::scope(|scope| {
        let threads: Vec<_> = queries
            .map(|query| scope.spawn(move || ask(query.script, root, exec)))
            .collect();
        let answers = threads.into_iter().filter_map(|it| it.join().ok());
        answers.flatten().collect()
    })
}

/// The hosts of the URLs that the shell `script` prints.
fn ask(script: &str, root: &Path, exec: &ExecEnv) -> Vec<Host> {
    // The exit status does not matter: a tool that is not installed prints no URL.
    match reaper::output(&mut exec.shell(script, root), &[]) {
        Ok(answer) => in_text(&text::lossy(&answer.stdout)),
        Err(error) => {
            tracing::debug!("a package manager was not asked for its registry: {error:#}");
            Vec::new()
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The hosts that a project's file with this content opens, with spaces between them.
    fn hosts(name: &str, content: &str) -> String {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs_err::write(file.path(), content).unwrap();
        let found = in_file(file.path(), url_places(name.as_ref()));
        Vec::from_iter(found.iter().map(ToString::to_string)).join(" ")
    }

    #[test]
    fn only_the_hosts_that_packages_come_from_count() {
        for (name, content) in [
            (
                "package-lock.json",
                "\u{feff}\"resolved\": \"https://u:p@wanted.test/a.tgz\",\"url\": \"https://sponsor.test\"",
            ),
            (
                "yarn.lock",
                "# see https://docs.test\n  resolved \"https://wanted.test/a.tgz#abc\"",
            ),
            (
                "pnpm-lock.yaml",
                "resolution: {tarball: https://wanted.test/a}\ndeprecated: see https://blog.test",
            ),
            (
                "bun.lock",
                r#""a": ["a@1.0.0", "https://wanted.test/a.tgz", {}, "sha512-a//b"],"#,
            ),
            ("bun.lock", r#""a": ["a@git+https://wanted.test/a#1", {}],"#),
            (
                "composer.lock",
                r#"{"_readme": ["https://docs.test"], "packages": [{
                    "source": {"url": "https://clone.test/a.git"},
                    "dist": {"url": "https://wanted.test/a.zip"},
                    "funding": [{"url": "https://sponsor.test"}]}]}"#,
            ),
            (
                "composer.lock",
                r#"{"packages-dev": [{"source": {"url": "https://wanted.test/a.git"}}]}"#,
            ),
            (
                "Cargo.lock",
                "source = \"registry+https://name.test/i\"\nsource = \"git+https://WANTED.test/a\"",
            ),
            (
                "uv.lock",
                "source = { registry = \"https://wanted.test/simple\" }",
            ),
            (
                "requirements-dev.txt",
                "-i http://wanted.test:8080/simple\nsix # https://issue.test/1",
            ),
            (
                ".npmrc",
                "; https://docs.test\n@a:registry=https://wanted.test/",
            ),
            (
                "gradle-wrapper.properties",
                "distributionUrl=https\\://wanted.test/g.zip",
            ),
        ] {
            assert_eq!(hosts(name, content), "wanted.test", "{name}");
        }
    }

    #[test]
    fn a_manifest_a_broken_lockfile_and_a_packages_own_open_no_host() {
        let lockfile = r#"{"packages": [{"dist": {"url": "https://a.test"}}]}"#;
        assert_eq!(hosts("vendor/a/b/composer.lock", lockfile), "");
        assert_eq!(hosts("composer.lock", &lockfile[1..]), "");
        assert_eq!(hosts("composer.json", lockfile), "");
    }

    #[test]
    fn the_files_of_every_package_manager_are_read_as_the_table_says() {
        let url = "https://wanted.test/a";
        for manager in package_managers::all() {
            for file in manager.lockfiles.iter().chain(manager.configuration) {
                let content = match file.urls {
                    UrlPlaces::Nowhere => {
                        assert_eq!(hosts(file.name, url), "", "{}", file.name);
                        continue;
                    }
                    UrlPlaces::Everywhere => url.to_owned(),
                    UrlPlaces::After(keys) => format!("https://other.test\n{}{url}", keys[0]),
                    UrlPlaces::InJsonPackages { lists, first_of } => {
                        at(lists[0], json!([at(first_of[0], url.into())])).to_string()
                    }
                };
                assert_eq!(hosts(file.name, &content), "wanted.test", "{}", file.name);
            }
        }
    }

    /// A document that has `value` at this JSON pointer.
    fn at(pointer: &str, value: Value) -> Value {
        let keys = pointer[1..].rsplit('/');
        keys.fold(value, |inner, key| json!({ key: inner }))
    }
}
