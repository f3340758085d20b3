//! Gives the room the build output that `verify` needs and does not build itself.
//!
//! The *room*, the clean copy of the project in which the user's `verify` command runs, *withholds*
//! the output that the checkout has, since that was built from the old source. A *rebuild* makes it
//! again before each run, from the tree under test, as the project's install does in CI. Only if
//! nothing does that is the checkout's own *brought in*, and the report then says so.

use std::{
    collections::{BTreeSet, HashSet},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::Result;

use super::{
    set_up::RoomSetUp,
    test_run::{Obstacle, Target, kept},
};
use crate::{
    evidence::{
        dependencies::{self, Rebuild},
        project::Project,
        room::{Withheld, WithheldKind},
    },
    package_managers,
    process::{Captured, ExecEnv},
    secrets::Redacted,
    text,
};

/// What has been found out about the project's build output.
#[derive(Clone, Default)]
pub struct BuiltOutput {
    /// Whether the setting `install` has been seen to build output. It is then the only rebuild.
    is_built_by_the_install: bool,
    /// Whether `install` passes on the base with the dependencies in place. `None` until tried.
    can_repeat_the_install: Option<bool>,
    /// The rebuilds that have run so far.
    pub used: BTreeSet<String>,
    /// Whether `verify` has been seen to pass only without them.
    pub are_rebuilds_off: bool,
    /// Whether conventional commands such as `npm run build` are among the rebuilds.
    uses_guesses: bool,
    /// The rebuilds that fail on the base, as one may that needs the network. On other trees they
    /// are still tried, since the job may be to mend them, but their failure decides nothing.
    failing_on_the_base: HashSet<String>,
    /// What the first of those printed. Any later one may have failed only for want of it.
    first_failure_on_the_base: Option<String>,
    pub brought_in: Vec<Withheld>,
}

/// A rebuild that has failed on a tree, as it would fail the project's CI.
pub struct FailedRebuild {
    pub script: String,
    pub captured: Captured,
}

impl FailedRebuild {
    /// What it printed, and then a sentence that names the command.
    pub fn output(&self, set_up: &RoomSetUp) -> String {
        let Self { script, captured } = self;
        let (output, exit) = (set_up.as_in_the_checkout(captured), captured.exit);
        format!("{output}\n`{script}`, which builds the project before `verify`, {exit}.")
    }
}

impl BuiltOutput {
    /// Finds out whether the setting `install` builds any ignored code, by running it on
    /// the base.
    pub async fn try_the_install(
        &mut self,
        project: &Project,
        set_up: &mut RoomSetUp,
    ) -> Result<(), Obstacle> {
        let Some(install) = project.install_command() else {
            return Ok(());
        };
        let began = SystemTime::now();
        let count_unbuilt = |set_up: &RoomSetUp| set_up.peek(|room| room.count_unbuilt(began));
        if count_unbuilt(set_up) == 0 {
            return Ok(());
        }
        let base = Target::base(&project.repo);
        let exec = set_up.prepare(&base).await?;
        // These take less time than a whole install, and may be all that is needed.
        self.rebuild(project, set_up, &base, &exec).await?;
        let before = count_unbuilt(set_up);
        if before > 0 {
            let captured = set_up.run_script(&exec, &install, |_| {}).await?;
            self.is_built_by_the_install = count_unbuilt(set_up) < before && captured.exit.passed();
        }
        Ok(())
    }

    /// If `target` changes a file that the setting `install` names, finds out whether that can be run
    /// on top of itself. Otherwise its failure would be laid to the work.
    pub async fn try_the_install_for(
        &mut self,
        project: &Project,
        set_up: &mut RoomSetUp,
        target: &Target,
    ) -> Result<(), Obstacle> {
        if let Some(install) = project.install_command()
            && !self.is_built_by_the_install
            && self.can_repeat_the_install.is_none()
            && names_a_changed_file(project, &install, target)?
        {
            let exec = set_up.prepare(&Target::base(&project.repo)).await?;
            let captured = set_up.run_script(&exec, &install, |_| {}).await?;
            self.can_repeat_the_install = Some(captured.exit.passed());
        }
        Ok(())
    }

    /// Runs the rebuilds of `target`, which the room must hold, up to the first that fails.
    pub async fn rebuild(
        &mut self,
        project: &Project,
        set_up: &RoomSetUp,
        target: &Target,
        exec: &ExecEnv,
    ) -> Result<Option<FailedRebuild>> {
        if self.are_rebuilds_off {
            return Ok(None);
        }
        let is_the_base = target.tree == project.repo.old_tree();
        for script in self.scripts(project, set_up, target, exec)? {
            let may_fail = self.failing_on_the_base.contains(&script);
            if may_fail && is_the_base {
                continue;
            }
            self.used.insert(script.clone());
            let captured = set_up.run_script(exec, &script, |_| {}).await?;
            if captured.exit.passed() || may_fail {
                continue;
            }
            let failed = FailedRebuild { script, captured };
            if !is_the_base {
                return Ok(Some(failed));
            }
            let output = failed.output(set_up);
            tracing::debug!("on the base: {output}");
            self.first_failure_on_the_base.get_or_insert(output);
            self.failing_on_the_base.insert(failed.script);
        }
        Ok(None)
    }

    /// The rebuilds that come before each run of `verify`.
    pub fn rebuilds_in_use(&self) -> Vec<String> {
        if self.are_rebuilds_off {
            return Vec::new();
        }
        let sound = self
            .used
            .iter()
            .filter(|it| !self.failing_on_the_base.contains(*it));
        sound.cloned().collect()
    }

    /// The output of the first rebuild that has failed on the base, as the timeline records it.
    pub fn failure_on_the_base(&self, project: &Project) -> Option<Redacted> {
        let output = self.first_failure_on_the_base.as_ref()?;
        Some(kept(project, output))
    }

    /// Has conventional build commands run before `verify`. Returns false if there is none, or if
    /// they run already.
    pub fn start_guessing(&mut self, project: &Project, set_up: &RoomSetUp) -> Result<bool> {
        if self.uses_guesses || self.is_built_by_the_install {
            return Ok(false);
        }
        let base = Target::base(&project.repo);
        let rebuilds = known_rebuilds(project, set_up, &base, &set_up.exec)?;
        self.uses_guesses = rebuilds.iter().any(|it| !it.is_part_of_install);
        Ok(self.uses_guesses)
    }

    /// Gives the room these files of the checkout, for all later runs.
    pub async fn bring_in(&mut self, set_up: &RoomSetUp, files: Vec<Withheld>) -> Result<()> {
        let paths = paths_of(&files);
        self.brought_in.extend(files);
        set_up.with_room(move |room| room.bring_in(&paths)).await
    }

    /// Goes back to what was known at the time of `earlier`.
    pub fn go_back_to(&mut self, earlier: &Self, set_up: &RoomSetUp) {
        let needless = self.brought_in.split_off(earlier.brought_in.len());
        set_up.peek(|room| room.take_out(&paths_of(&needless)));
        self.uses_guesses = earlier.uses_guesses;
    }

    /// The sentences for the report, if `verify` runs with what the old source has made.
    pub fn gaps(&self, project: &Project) -> impl Iterator<Item = String> + use<> {
        let databases = self.brought_in.iter();
        let databases = databases.filter(|it| it.kind == WithheldKind::Database);
        let names: Vec<_> = databases.map(|it| it.path.to_string_lossy()).collect();
        let is_stale = !names.is_empty() && project.settings.reset.is_none();
        let about_databases = is_stale.then(|| {
            format!(
                "`verify` ran on the database {} as it was before the work, which a fresh clone \
                 lacks. Set `reset` to the command that makes it anew.",
                text::code_list(&names)
            )
        });
        let about_rebuilds = self.are_rebuilds_off.then(|| {
            format!(
                "`verify` fails after {}, so what that builds was not built again. Set `install` \
                 to the right command.",
                text::code_list(&Vec::from_iter(&self.used))
            )
        });
        [self.gap_of_output(), about_databases, about_rebuilds]
            .into_iter()
            .flatten()
    }

    fn gap_of_output(&self) -> Option<String> {
        let stale = self.brought_in.iter();
        let stale = stale.filter(|it| it.kind >= WithheldKind::MaybeOutput);
        let names: Vec<_> = stale.map(|it| it.path.to_string_lossy()).collect();
        (!names.is_empty()).then(|| {
            format!(
                "`verify` needs {}, which it does not build, so it ran with the version from \
                 before the work. If that is built from the source, build it in `verify`, or set \
                 `install` to the command that does.",
                text::code_list(&names)
            )
        })
    }

    fn scripts(
        &self,
        project: &Project,
        set_up: &RoomSetUp,
        target: &Target,
        exec: &ExecEnv,
    ) -> Result<Vec<String>> {
        if let Some(install) = project.install_command()
            && (self.is_built_by_the_install
                || self.can_repeat_the_install == Some(true)
                    && names_a_changed_file(project, &install, target)?)
        {
            return Ok(vec![install]);
        }
        let mut rebuilds = known_rebuilds(project, set_up, target, exec)?;
        rebuilds.retain(|it| it.is_part_of_install || self.uses_guesses);
        Ok(rebuilds.into_iter().map(|it| it.script).collect())
    }
}

/// Whether `install`, or a script that it names, names a file that `target` has changed.
///
/// Such an install may generate code among the packages, where Foreman cannot tell it from them.
fn names_a_changed_file(project: &Project, install: &str, target: &Target) -> Result<bool> {
    let (objects, base) = (project.repo.objects()?, project.repo.old_tree());
    let mut named: HashSet<String> = paths_in(install).map(String::from).collect();
    let dir = project.settings.working_dir(Path::new(""));
    for path in paths_in(install) {
        let path = dir.join(path);
        let script = objects.text(objects.entry(&base, path.as_os_str().as_bytes()));
        named.extend(paths_in(&script.unwrap_or_default()).map(String::from));
    }
    let changes = objects.changes(&base, &target.tree)?;
    Ok(changes.iter().any(|change| {
        let path = change.relative_path();
        let path = path.strip_prefix(&dir).unwrap_or(path).to_string_lossy();
        // A change to the dependencies has an install of its own.
        named.contains(&*path) && !package_managers::declares_dependencies(&path)
    }))
}

/// Each word of a command or a script that may be a relative path.
fn paths_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|it: char| !it.is_alphanumeric() && !"_-./".contains(it));
    words.map(|word| word.trim_start_matches("./"))
}

/// The rebuilds that the manifests of `target` call for.
fn known_rebuilds(
    project: &Project,
    set_up: &RoomSetUp,
    target: &Target,
    exec: &ExecEnv,
) -> Result<Vec<Rebuild>> {
    let mut output = set_up.peek(|room| room.withheld().to_vec());
    output.retain(|it| it.kind >= WithheldKind::ConfiguredBuild);
    let objects = project.repo.objects()?;
    dependencies::rebuilds(
        &objects,
        &target.tree,
        &set_up.path,
        exec,
        &paths_of(&output),
    )
}

fn paths_of(files: &[Withheld]) -> Vec<PathBuf> {
    files.iter().map(|it| it.path.clone()).collect()
}
