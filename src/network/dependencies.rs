//! Finds the hosts that a project gets its packages from, in its lockfiles and in the package
//! managers' configuration. No host is built in.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

use crate::{
    process::{ExecEnv, reaper},
    settings::Host,
    text,
};

const MAX_FILE_BYTES: u64 = 64 * 1024 * 1024;
/// Lockfiles also hold links to sponsors and home pages, so only the value after these words counts.
const LOCKFILES: [(&str, &[&str]); 11] = [
    ("package-lock.json", &["\"resolved\""]),
    ("npm-shrinkwrap.json", &["\"resolved\""]),
    ("yarn.lock", &["resolved ", "resolution:"]),
    ("pnpm-lock.yaml", &["tarball:", "repo:"]),
    ("uv.lock", &["url = ", "source = "]),
    ("pylock.toml", &["url = ", "index = "]),
    ("poetry.lock", &["url = "]),
    ("pdm.lock", &["url = ", "git = "]),
    ("pipfile.lock", &["\"url\"", "\"git\""]),
    // Its `registry+` source is only a name: cargo fetches from another host.
    ("cargo.lock", &["\"sparse+", "\"git+"]),
    ("gemfile.lock", &["remote:"]),
];
/// Every URL in these counts, in the project and in the worker's home.
const CONFIGURATION: [&str; 14] = [
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    "bunfig.toml",
    "uv.toml",
    ".config/uv/uv.toml",
    ".config/pip/pip.conf",
    ".pip/pip.conf",
    ".cargo/config.toml",
    ".gemrc",
    "gradle-wrapper.properties",
    "maven-wrapper.properties",
    "constraints.txt",
    ".m2/settings.xml",
];
const CONFIGURATION_VARIABLES: [&str; 3] =
    ["NPM_CONFIG_USERCONFIG", "PIP_CONFIG_FILE", "UV_CONFIG_FILE"];
/// A manifest, and a command that prints the default registry of its package manager.
const QUESTIONS: [(&str, &str); 4] = [
    ("package.json", "npm config get registry"),
    (
        "go.mod",
        "go env GOPROXY GOSUMDB | sed '2s|^|https://|;/\\/off$/d'",
    ),
    ("pyproject.toml", PIP_INDEX),
    ("requirements.txt", PIP_INDEX),
];
/// An index may keep its files on another host, which only the links on its pages name.
const PIP_INDEX: &str = r#"index=$(COLUMNS=999 python3 -m pip download --help | sed -n 's/.*-i, --index-url.*(default \([^)]*\)).*/\1/p')
echo "$index"; curl -fsL --max-time 5 "${index%/}/pip/" | grep -o 'href="[^"]*"' | tail -n 1"#;

static URL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"https?\\?://(?:[^/\s"'@]*@)?([\w.-]+)"#).expect("the pattern is valid")
});
static REGISTRY_VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)registry|index|mirror|^goproxy$|_dist_server$").expect("the pattern is valid")
});

/// `files` are the project's, relative to `root`. No worker may have written anything here yet.
pub fn hosts_of_project(root: &Path, files: &[PathBuf], exec: &ExecEnv) -> BTreeSet<Host> {
    let home = PathBuf::from(exec.get("HOME").unwrap_or_default());
    let mut paths: Vec<_> = files.iter().map(|file| root.join(file)).collect();
    paths.extend(CONFIGURATION.map(|name| home.join(name)));
    let mut hosts: BTreeSet<_> = paths.iter().flat_map(|path| in_file(path)).collect();
    for (name, value) in &exec.env {
        let name = name.to_string_lossy().to_uppercase();
        if CONFIGURATION_VARIABLES.contains(&name.as_str()) {
            hosts.extend(in_configuration(value.as_ref()));
        } else if REGISTRY_VARIABLE.is_match(&name) {
            hosts.extend(in_text(&value.to_string_lossy()));
        }
    }
    let cargo_home = exec.get("CARGO_HOME").map(PathBuf::from);
    if files.iter().any(|file| file.ends_with("Cargo.toml")) {
        hosts.extend(of_cargo(&cargo_home.unwrap_or(home.join(".cargo"))));
    }
    hosts.extend(ask_package_managers(root, files, exec));
    hosts
}

fn in_file(path: &Path) -> Vec<Host> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.to_lowercase();
    let is_requirements = name.ends_with(".txt")
        && (name.contains("requirements") || path.with_file_name("").ends_with("requirements"));
    match LOCKFILES.iter().find(|(lockfile, _)| *lockfile == name) {
        Some((_, keys)) => after_keys(path, keys),
        None if path.ends_with(".m2/settings.xml") => after_keys(path, &["<url>"]),
        None if is_requirements || CONFIGURATION.iter().any(|it| path.ends_with(it)) => {
            in_configuration(path)
        }
        None => Vec::new(),
    }
}

fn in_configuration(path: &Path) -> Vec<Host> {
    read(path)
        .lines()
        .map(without_comment)
        .flat_map(in_text)
        .collect()
}

fn after_keys(path: &Path, keys: &[&str]) -> Vec<Host> {
    let content = read(path);
    let rests = keys.iter().flat_map(|key| content.split(key).skip(1));
    let values = rests.filter_map(|rest| rest.split([',', '\n', '<']).next());
    values.flat_map(in_text).collect()
}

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

fn read(path: &Path) -> String {
    let is_readable = path
        .metadata()
        .is_ok_and(|file| file.is_file() && file.len() <= MAX_FILE_BYTES);
    let bytes = is_readable.then(|| fs_err::read(path).ok()).flatten();
    let name = path.to_string_lossy();
    text::from_file_bytes(&name, &bytes.unwrap_or_default(), usize::MAX).unwrap_or_default()
}

/// Cargo keeps each index that it has used in `HOST-HASH/`, with the address for downloads.
fn of_cargo(cargo_home: &Path) -> Vec<Host> {
    let indexes = cargo_home.join("registry/index").read_dir();
    let mut hosts = Vec::new();
    for index in indexes.into_iter().flatten().flatten() {
        let config = read(&index.path().join("config.json"));
        let Ok(config) = serde_json::from_str::<serde_json::Value>(&config) else {
            continue;
        };
        let name = index.file_name().to_string_lossy().into_owned();
        hosts.extend(
            name.rsplit_once('-')
                .and_then(|(host, _)| Host::parse(host)),
        );
        hosts.extend(in_text(config["dl"].as_str().unwrap_or_default()));
    }
    hosts
}

/// Side by side, since each takes a good part of a second to start.
fn ask_package_managers(root: &Path, files: &[PathBuf], exec: &ExecEnv) -> Vec<Host> {
    let applies = |manifest: &str| files.iter().any(|file| file.ends_with(manifest));
    let scripts = QUESTIONS.iter().filter(|(manifest, _)| applies(manifest));
    let scripts: BTreeSet<_> = scripts.map(|(_, script)| *script).collect();
    std::thread::scope(|scope| {
        let ask = |script| scope.spawn(move || reaper::output(&mut exec.shell(script, root), &[]));
        let asking: Vec<_> = scripts.into_iter().map(ask).collect();
        let answers = asking.into_iter().filter_map(|it| it.join().ok()?.ok());
        answers
            .flat_map(|answer| in_text(&text::lossy(&answer.stdout)))
            .collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_hosts_that_packages_come_from_count() {
        let dir = tempfile::tempdir().unwrap();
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
            let path = dir.path().join(name);
            fs_err::write(&path, content).unwrap();
            assert_eq!(in_file(&path), [Host::Name("wanted.test".into())], "{name}");
        }
    }
}
