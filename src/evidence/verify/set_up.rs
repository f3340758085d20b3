//! Sets the room up for a git tree, as the project's CI sets up a fresh clone.
//!
//! The *room* is one clean copy of the project, made before the agent starts. Its *original*
//! dependencies are those that the checkout had then. A [`RoomSetUp`] switches it to a tree, and
//! installs dependencies if that tree needs others. A *target* is a tree to run on, and an
//! *obstacle* is what kept a run from being made.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use anyhow::{Context, Result};

use super::{
    environment,
    outside::OutsideDependencies,
    test_run::{Obstacle, Target},
};
use crate::{
    evidence::{
        dependencies::{self, Install, InstallPlace},
        project::Project,
        room::{Relocation, Room, RoomOptions},
    },
    model::TreeId,
    process::{Captured, Child, ExecEnv, reaper},
    repo::hidden,
    util::blocking,
};

/// The room, with what is known about the dependencies in it.
pub struct RoomSetUp {
    project: Arc<Project>,
    /// The room is shared only with the thread that works on its files.
    room: Arc<Mutex<Room>>,
    /// The project's root in the room.
    pub path: PathBuf,
    /// Replaces the checkout's path with the room's.
    pub relocation: Relocation,
    /// The tree that the checkout held when the room was made.
    pub first_tree: TreeId,
    /// The environment from which that of each command in the room is made.
    pub exec: ExecEnv,
    /// The tree that the original dependencies were installed for. `None` if they lack files.
    installed_for: Option<TreeId>,
    /// The latest install that a tree has needed. The room keeps only one beside the original.
    installed: Option<InstalledFor>,
    /// The trees for which the original dependencies will do.
    needs_no_install: BTreeSet<TreeId>,
}

/// An install that has run, and the tree whose dependencies it installed.
struct InstalledFor {
    tree: TreeId,
    install: Install,
}

impl RoomSetUp {
    /// Makes the room from the checkout as it is now, and leaves it open.
    pub fn create(project: Arc<Project>) -> Result<Self> {
        let (repo, earlier) = (&project.repo, project.earlier_workers.as_ref());
        let files = repo.objects()?.files(&repo.opened.tree)?;
        let files: Vec<_> = files.iter().map(|it| it.name().into_owned()).collect();
        project.enter_the_checks_sandbox()?;
        let outside = OutsideDependencies::find(&project, &files);
        let hidden = if project.is_a_local_check() {
            hidden::by_the_change(repo)?
        } else {
            Vec::new()
        };
        let options = RoomOptions {
            hidden: &hidden,
            exec: &project.exec,
            outside: &outside.dirs,
            run_dir: &project.run_dir,
            earlier,
            kept_in: project.kept_room.as_deref(),
        };
        let mut room = Room::create(repo.clone(), &options)?;
        // `set_up_on` is the tree on which the user's `setup` script installed the dependencies, if
        // that is not the one checked out. `earlier` is set if this run resumes another.
        let installed_for = match (&project.set_up_on, earlier) {
            // An earlier agent changed installed packages, which the room leaves out.
            _ if room.lacks_dependencies() => None,
            (Some(tree), _) => Some(tree.clone()),
            // A resumed run's room has the dependencies from before the first agent.
            (None, Some(_)) => Some(repo.start_tree.clone()),
            (None, None) => Some(room.first_tree().clone()),
        };
        Ok(Self {
            exec: environment::for_room(&project, &mut room, &outside, &files)?,
            path: room.path().into(),
            relocation: room.relocation().clone(),
            first_tree: room.first_tree().clone(),
            room: Arc::new(Mutex::new(room)),
            project,
            installed_for,
            installed: None,
            needs_no_install: BTreeSet::new(),
        })
    }

    /// Makes the room hold `target`. Returns the environment for a program that runs there.
    pub async fn prepare(&mut self, target: &Target) -> Result<ExecEnv, Obstacle> {
        self.switch_with_its_dependencies(target).await?;
        // A run may have damaged a package whose original the agent has changed since.
        if self.peek(|room| room.lacks_dependencies()) && self.forget_the_install_for(target) {
            self.switch_with_its_dependencies(target).await?;
        }
        let install = self.install_for(target);
        Ok(environment::for_checks(self.exec.clone(), install))
    }

    /// As [`Self::prepare`], but with the original dependencies whatever `target` needs.
    pub async fn prepare_without_an_install(&self, target: &Target) -> Result<ExecEnv, Obstacle> {
        self.switch(target, false).await?;
        Ok(environment::for_checks(self.exec.clone(), None))
    }

    /// Installs what the checkout has plainly never had, as if it had been there from the start.
    /// Returns whether there was any such thing.
    pub async fn install_what_is_missing(&mut self) -> Result<bool, Obstacle> {
        let Some(tree) = self.installed_for.clone() else {
            return Ok(false);
        };
        let target = Target::base(&self.project.repo).with_tree(&tree);
        self.switch(&target, false).await?;
        let place = self.install_place(&tree, &tree);
        let Some(install) = Install::of_what_is_missing(&self.project, &place)? else {
            return Ok(false);
        };
        self.install(&install).await?;
        self.with_room(|room| room.keep_installed(true)).await?;
        Ok(true)
    }

    /// The command that has installed the dependencies of `target`, as a user would type it.
    pub fn install_command_for(&self, target: &Target) -> Option<String> {
        Some(self.command_of(self.install_for(target)?))
    }

    /// The script of `install` on one line, with the checkout's path in place of the room's.
    fn command_of(&self, install: &Install) -> String {
        let script = self.relocation.undone_in(&install.script);
        script.trim().replace('\n', "; ")
    }

    /// The install that has run for the dependencies of `target`, if it was the latest.
    fn install_for(&self, target: &Target) -> Option<&Install> {
        let InstalledFor { tree, install } = self.installed.as_ref()?;
        (*tree == target.dependencies).then_some(install)
    }

    /// Runs `script` in the room, and then ends all that it has started. `watch` gets its output as
    /// it comes.
    pub async fn run_script(
        &self,
        exec: &ExecEnv,
        script: &str,
        watch: impl FnMut(&[u8]),
    ) -> Result<Captured> {
        let script = self.relocation.in_text(script);
        run_script(&self.project, exec, &script, &self.path, watch).await
    }

    /// The output with the checkout's path in place of the room's, so that the agent looks for the
    /// fault in its own files.
    pub fn as_in_the_checkout(&self, captured: &Captured) -> String {
        self.relocation.undone_in(&captured.all.text())
    }

    /// Undoes in the room what the latest run did.
    pub async fn tidy(&self) -> Result<()> {
        self.with_room(Room::tidy).await
    }

    /// Has the builds that stay between runs, such as CMake's, deleted before the next. Returns
    /// whether the latest run began with one.
    pub fn discard_builds(&self) -> bool {
        self.peek(|room| room.builds().discard())
    }

    /// Runs `work` on the room, off the async thread, since it may copy many files.
    pub async fn with_room<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Room) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (room, has_own_account) = (self.room.clone(), self.exec.account.is_some());
        blocking(move || {
            // A server that `reset` left running could swap a directory for a link under root's
            // hands.
            let _paused = has_own_account.then(reaper::pause_services);
            work(&mut room.lock().unwrap_or_else(PoisonError::into_inner))
        })
        .await
    }

    /// Runs `look` on the room at once, so it has to be quick.
    pub fn peek<T>(&self, look: impl FnOnce(&mut Room) -> T) -> T {
        look(&mut self.room.lock().unwrap_or_else(PoisonError::into_inner))
    }

    async fn switch_with_its_dependencies(&mut self, target: &Target) -> Result<(), Obstacle> {
        if self.install_for(target).is_none()
            && !self.needs_no_install.contains(&target.dependencies)
        {
            self.install_if_changed(target).await?;
        }
        Ok(self
            .switch(target, self.install_for(target).is_some())
            .await?)
    }

    /// Gives up the dependencies that `target` has used, so that they are installed anew. Returns
    /// false if that has been tried.
    fn forget_the_install_for(&mut self, target: &Target) -> bool {
        if self.install_for(target).is_some() {
            self.installed = None;
            return true;
        }
        let had_them = self.installed_for.take().is_some();
        if had_them {
            self.needs_no_install.clear();
        }
        had_them
    }

    /// Installs the dependencies of `target`, if its manifests differ from those of the original
    /// ones.
    ///
    /// Each tree gets an install of its own, since an install script may build its source.
    async fn install_if_changed(&mut self, target: &Target) -> Result<(), Obstacle> {
        let (repo, tree) = (&self.project.repo, target.dependencies.clone());
        // Compared with an empty tree, every manifest has changed, so all are installed.
        let before = match &self.installed_for {
            Some(tree) => tree.clone(),
            None => repo.store.empty_tree()?,
        };
        let changed = dependencies::changed_manifests(&repo.objects()?, &before, &tree)?;
        if !changed.is_empty() {
            self.switch(&target.with_tree(&target.dependencies), false)
                .await?;
        }
        let place = self.install_place(&before, &tree);
        if let Some(install) = Install::for_changes(&self.project, &place, &changed)? {
            self.install(&install).await?;
            self.with_room(|room| room.keep_installed(false)).await?;
            self.installed = Some(InstalledFor { tree, install });
        } else {
            self.needs_no_install.insert(tree);
        }
        Ok(())
    }

    /// The room as the place for an install, once it holds `wanted`.
    fn install_place<'a>(
        &'a self,
        installed_for: &'a TreeId,
        wanted: &'a TreeId,
    ) -> InstallPlace<'a> {
        InstallPlace {
            root: &self.path,
            exec: &self.exec,
            installed_for,
            wanted,
        }
    }

    /// Runs `install` in the room.
    async fn install(&mut self, install: &Install) -> Result<(), Obstacle> {
        // The earlier install is about to be overwritten, even if this one fails.
        self.installed = None;
        self.with_room(Room::prepare_for_an_install).await?;
        // The user's own install command gets the environment as it is.
        let exec = match self.project.settings.install {
            Some(_) => self.exec.clone(),
            None => environment::for_usual_install(self.exec.clone()),
        };
        let captured = self.run_script(&exec, &install.script, |_| {}).await?;
        if !captured.exit.passed() {
            return Err(Obstacle::Install {
                script: self.command_of(install),
                exit: captured.exit,
                output: self.as_in_the_checkout(&captured),
            });
        }
        Ok(())
    }

    /// Opens the room, and makes it hold `target`. `installed` chooses the latest install over the
    /// original dependencies.
    async fn switch(&self, target: &Target, installed: bool) -> Result<()> {
        let (target, project) = (target.clone(), self.project.clone());
        self.with_room(move |room| {
            project.enter_the_checks_sandbox()?;
            room.open()?;
            // On the base and on the work, the result must be that of a fresh build. The other
            // trees are Foreman's experiments, which such a leftover cannot turn into a proof.
            if target.is_delivered() {
                room.builds()
                    .discard_if_outdated(&project.repo.objects()?, &target.tree)?;
            }
            room.switch(&target.tree, &target.parent, installed)
        })
        .await
    }
}

/// Runs one of the user's commands in `dir`, and then ends all that it has started. `watch` gets its
/// output as it comes.
pub(super) async fn run_script(
    project: &Project,
    exec: &ExecEnv,
    script: &str,
    dir: &Path,
    watch: impl FnMut(&[u8]),
) -> Result<Captured> {
    let shell = exec.strict_shell(script, dir);
    let mut child = Child::spawn(shell).context("cannot start `bash`")?;
    let silence = project.settings.idle_seconds.for_a_tool().duration();
    // The script gets no input, and is stopped if it prints nothing for `silence`.
    let captured = child.capture_and_watch("", silence, watch).await;
    child.end_with_descendants().await;
    Ok(captured)
}
