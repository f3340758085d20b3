//! Gives Maven a local repository in which the project's own artifacts are apart from the user's.
//!
//! Maven keeps its downloads and the results of `mvn install` in one directory, and before 3.9 it
//! cannot read from a second. So the checks get a *mirror*: a directory of links into the user's
//! repository, in which only the project's own artifacts lead to the private prefix, a directory
//! that is restored before each run. No jar of another version of the source is then left for a
//! check, or for the user.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::Result;
use fs_err::{self as fs, os::unix::fs::symlink};
use roxmltree::{Document, Node};

use super::prefix::PrivatePrefix;
use crate::{process::ExecEnv, text};

const REPOSITORY_OPTION: &str = "-Dmaven.repo.local=";
const MAX_XML_BYTES: usize = 1 << 20;

/// What one `pom.xml` builds.
struct MavenArtifact {
    /// Its directory in a repository, such as `com/example/app`.
    dir: PathBuf,
    version: String,
}

/// Makes the mirror, and points `exec` at it, if any of `files` in `root` is a `pom.xml`.
pub(super) fn use_own_repository(
    exec: &mut ExecEnv,
    root: &Path,
    files: &[String],
    verify: &str,
    prefix: &PrivatePrefix,
) -> Result<()> {
    let poms = files.iter().filter(|it| Path::new(it).ends_with("pom.xml"));
    let artifacts: Vec<_> = poms
        .filter_map(|it| MavenArtifact::read(&root.join(it)))
        .collect();
    if artifacts.is_empty() {
        return Ok(());
    }
    let users = users_repository(exec, root, verify);
    let (mirror, own) = (prefix.kept.join("maven"), prefix.dir.join("maven"));
    let groups: BTreeSet<_> = artifacts
        .iter()
        .flat_map(|it| it.dir.ancestors().skip(1))
        .collect();
    for group in &groups {
        fs::create_dir_all(mirror.join(group))?;
    }
    for artifact in &artifacts {
        let dir = own.join(&artifact.dir);
        fs::create_dir_all(&dir)?;
        // An earlier release may be a plugin of the build, or the measure of its compatibility.
        let is_built_here = |name: &str| name.ends_with("-SNAPSHOT") || name == artifact.version;
        link_directories(&users.join(&artifact.dir), &dir, is_built_here)?;
        // The directory is there already if it is also a group's, or two files name one artifact.
        if !mirror.join(&artifact.dir).exists() {
            symlink(&dir, mirror.join(&artifact.dir))?;
        }
    }
    for group in groups {
        link_directories(&users.join(group), &mirror.join(group), |_| false)?;
    }
    exec.own(&mirror)?;
    exec.own(&own)?;
    // Of two such options, Java takes the later.
    let options = exec.get("MAVEN_OPTS").unwrap_or_default().to_string_lossy();
    exec.set(
        "MAVEN_OPTS",
        format!("{options} {REPOSITORY_OPTION}{}", mirror.display()),
    );
    Ok(())
}

/// Gives `to` a link to each directory in `from` that it lacks. Files are left out, since Maven
/// would write through a link to one, and makes them again.
fn link_directories(from: &Path, to: &Path, is_left_out: impl Fn(&str) -> bool) -> Result<()> {
    // The user's repository need not have the directory.
    for entry in from.read_dir().into_iter().flatten().flatten() {
        let link = to.join(entry.file_name());
        if entry.path().is_dir()
            && !link.exists()
            && !is_left_out(&entry.file_name().to_string_lossy())
        {
            symlink(entry.path(), link)?;
        }
    }
    Ok(())
}

/// The local repository that `verify` would use by itself. See Maven's "Settings Reference".
fn users_repository(exec: &ExecEnv, root: &Path, verify: &str) -> PathBuf {
    let option = |start: &str| {
        let values = ["JAVA_TOOL_OPTIONS", "MAVEN_OPTS"]
            .iter()
            .filter_map(|name| exec.get(name)?.to_str());
        let words = values.flat_map(str::split_whitespace);
        words
            .filter_map(|word| word.strip_prefix(start))
            .next_back()
            .map(PathBuf::from)
    };
    // Java takes the home directory from the account, and not from `HOME`. But a sandbox gives the
    // checks' account that home, in a list of accounts that Foreman may not see.
    let accounts_home = if exec.account.is_some() {
        exec.get("HOME").map(PathBuf::from)
    } else {
        let own = nix::unistd::User::from_uid(nix::unistd::geteuid());
        own.ok().flatten().map(|it| it.dir)
    };
    let home = option("-Duser.home=").or(accounts_home).unwrap_or_default();
    // `verify` may name its settings with `-s`.
    let named = verify
        .split([' ', '=', '\n'])
        .filter(|word| Path::new(word).extension().is_some_and(|it| it == "xml"));
    let mut settings = named
        .map(|it| root.join(it))
        .chain([home.join(".m2/settings.xml")]);
    let configured = settings.find_map(|file| {
        let text = read_xml(&file)?;
        let dir = child_text(
            Document::parse(&text).ok()?.root_element(),
            "localRepository",
        )?;
        Some(dir.replace("${user.home}", &home.to_string_lossy()).into())
    });
    root.join(
        option(REPOSITORY_OPTION)
            .or(configured)
            .unwrap_or_else(|| home.join(".m2/repository")),
    )
}

impl MavenArtifact {
    /// `None` if the file does not plainly name its artifact. Maven reports one that is broken.
    fn read(pom: &Path) -> Option<Self> {
        let text = read_xml(pom)?;
        let document = Document::parse(&text).ok()?;
        let project = document.root_element();
        let parent = project.children().find(|it| it.has_tag_name("parent"));
        let inherited = |name| child_text(project, name).or_else(|| child_text(parent?, name));
        let (group, name) = (inherited("groupId")?, child_text(project, "artifactId")?);
        let parts: Vec<_> = group.split('.').chain([name.as_str()]).collect();
        // The parts become a path that Foreman writes to.
        let is_a_name =
            |part: &&str| part.starts_with(char::is_alphanumeric) && !part.contains('/');
        parts.iter().all(is_a_name).then(|| Self {
            dir: parts.iter().collect(),
            version: inherited("version").unwrap_or_default(),
        })
    }
}

fn read_xml(file: &Path) -> Option<String> {
    file.is_file()
        .then(|| text::read_file(file, MAX_XML_BYTES).ok())?
}

fn child_text(parent: Node, name: &str) -> Option<String> {
    let child = parent.children().find(|it| it.has_tag_name(name))?;
    Some(child.text()?.trim().into())
}
