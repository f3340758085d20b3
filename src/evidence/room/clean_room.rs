//! Makes the room, and switches it from one version of the project to another.
//!
//! The room is the copy of the project in which `verify`, the user's check command, runs. It is
//! made once, before the worker (the coding agent) starts. Before each run it is given a git tree,
//! such as the code with or without the worker's changes, and a layer: the untracked files, which
//! hold the installed dependencies.

use std::{
    collections::HashSet,
    io::Read,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use anyhow::Result;
use walkdir::WalkDir;

use super::{
    builds::KeptBuilds,
    contents::Contents,
    copied_dir::CopiedDir,
    files,
    git_dir::GitDir,
    ignored,
    layer::UntrackedLayer,
    listing::{Leftovers, RoomListing},
    relocate::Relocation,
    room_dir::{KnownFiles, RoomDir},
    stale_programs,
    surroundings::RoomSurroundings,
    survey::{SurveyOf, Withheld, WithheldKind},
    tracked::TrackedFiles,
};
use crate::{
    model::{CommitId, TreeId},
    process::ExecEnv,
    repo::{Entry, Objects, Repo, submodules},
    session::EarlierWorkers,
    temp_dir,
};

/// A copy of the project.
///
/// No process of the worker's account may be alive while it is changed, since one could swap a
/// directory for a link under Foreman's hands.
pub struct Room {
    originals: Originals,
    surroundings: RoomSurroundings,
    tracked: TrackedFiles,
    project: CopiedDir,
    /// The copies of [`RoomOptions::outside`], and then the scratch directories that are restored.
    outside: Vec<CopiedDir>,
    git_dir: GitDir,
    builds: KeptBuilds,
    /// The tree that the checkout held when the room was made.
    first_tree: TreeId,
    /// This is last, so that it is removed after the layers that lie in it.
    dir: RoomDir,
}

/// How to make a room.
pub struct RoomOptions<'a> {
    /// The account and the environment of the checks.
    pub exec: &'a ExecEnv,
    /// Directories outside the checkout that get a copy too, such as a virtual environment.
    pub outside: &'a [PathBuf],
    /// Foreman's own directory for this run, which may be inside the checkout.
    pub run_dir: &'a Path,
    /// Ignored paths, from the checkout's root, that the room must not have.
    pub hidden: &'a [PathBuf],
    /// In a resumed run, what the workers of the runs before did to ignored files. That is left
    /// out, as far as it can be.
    pub earlier: Option<&'a EarlierWorkers>,
    /// A directory in which the room outlasts this process, so that the next copies only what has
    /// changed. With `None` the room is temporary.
    pub kept_in: Option<&'a Path>,
}

/// The directories that the room is a copy of.
struct Originals {
    repo: Arc<Repo>,
    relocation: Relocation,
    /// Foreman's own directories, and [`RoomOptions::hidden`].
    left_out: Vec<PathBuf>,
    earlier: Option<EarlierWorkers>,
}

impl Originals {
    /// Describes `root`, which is the checkout or a directory outside it, for a survey.
    fn at<'a>(&'a self, root: &'a Path, tracked: &'a TrackedFiles) -> SurveyOf<'a> {
        SurveyOf {
            root,
            tracked,
            relocation: &self.relocation,
            left_out: &self.left_out,
            earlier: self.earlier.as_ref(),
            withholds: root == self.repo.checkout.root,
        }
    }

    /// Describes the room's own `copy` of a directory, for a survey after an install.
    fn in_the_room<'a>(&'a self, copy: &'a Path, tracked: &'a TrackedFiles) -> SurveyOf<'a> {
        SurveyOf {
            left_out: &[],
            earlier: None,
            ..self.at(copy, tracked)
        }
    }
}

impl Room {
    /// Copies the checkout as it is now, and leaves the room open.
    pub fn create(repo: Arc<Repo>, options: &RoomOptions) -> Result<Self> {
        let (exec, checkout) = (options.exec, repo.checkout.root.clone());
        let dir = RoomDir::open(options.kept_in, exec.account)?;
        let mut left_out = vec![options.run_dir.into(), dir.path().into()];
        left_out.extend(options.hidden.iter().map(|path| checkout.join(path)));
        let originals = Originals {
            relocation: Relocation::new(dir.copies(), &checkout, options.outside),
            left_out,
            earlier: options.earlier.cloned(),
            repo: repo.clone(),
        };
        let relocation = &originals.relocation;
        let surroundings = RoomSurroundings::record(relocation, exec.account);
        surroundings.restore()?;
        let first_tree = repo.capture()?.tree;
        let tracked = TrackedFiles::of_the_checkout(&repo, first_tree.clone())?;
        let known = dir.read_what_is_known();
        let copy = |root: &Path, tracked: &TrackedFiles| -> Result<CopiedDir> {
            let layer = UntrackedLayer::take(originals.at(root, tracked), &dir.layers())?;
            let mut contents = Contents::new(relocation.copy_of(root), relocation, exec.account);
            contents.receipts.clone_from(&known.receipts);
            contents
                .unchanged_dirs
                .take_over(&known.seals, &layer.survey);
            Ok(CopiedDir::new(contents, layer))
        };
        let project = copy(&checkout, &tracked)?;
        let outside = relocation.outside().iter();
        let outside = outside.map(|root| copy(root, &TrackedFiles::default()));
        let mut room = Self {
            outside: outside.collect::<Result<_>>()?,
            git_dir: GitDir::new(&repo, exec, relocation)?,
            builds: KeptBuilds::default(),
            originals,
            surroundings,
            tracked,
            project,
            first_tree,
            dir,
        };
        // git writes some of the files, as the account of the checks.
        room.open()?;
        room.reset(TrackedSource::Checkout)?;
        Ok(room)
    }

    /// The project's root in the room.
    pub fn path(&self) -> &Path {
        &self.project.contents.root
    }

    /// Turns paths into the checkout into paths into the room.
    pub fn relocation(&self) -> &Relocation {
        &self.originals.relocation
    }

    /// A directory of Foreman's, outside the project, that a check can read.
    pub fn scratch_dir(&self) -> PathBuf {
        self.dir.scratch()
    }

    /// An empty directory under the scratch directory, which a check can write to.
    pub fn fresh_dir(&self, name: &str) -> Result<PathBuf> {
        self.dir.fresh_dir(name)
    }

    /// Has `dir`, a directory under the scratch directory, put back as it is now before each run.
    /// Like the copied directories, it keeps what an install adds.
    pub fn restore_from_now_on(&mut self, dir: &Path) -> Result<()> {
        let (layers, none) = (self.dir.layers(), TrackedFiles::default());
        let of = self.originals.in_the_room(dir, &none);
        let contents = Contents::new(dir.into(), self.relocation(), self.dir.owner);
        let mut copy = CopiedDir::new(contents, UntrackedLayer::take(of, &layers)?);
        copy.keep_installed(of, &layers)?;
        copy.make_installed_the_original();
        self.outside.push(copy);
        Ok(())
    }

    /// Whether files of installed packages are missing, because a worker changed their originals.
    pub fn lacks_dependencies(&self) -> bool {
        self.copies().any(|it| it.survey().lacks_dependencies)
    }

    /// The tree that the checkout held when the room was made.
    pub fn first_tree(&self) -> &TreeId {
        &self.first_tree
    }

    /// The ignored files that the room has as an earlier worker changed them.
    pub fn changed_by_a_worker(&self) -> impl Iterator<Item = &PathBuf> {
        self.project.original_survey().as_left.iter()
    }

    /// The ignored files that the checkout has, and that the room was made without.
    pub fn withheld(&self) -> &[Withheld] {
        &self.project.original_survey().withheld
    }

    /// The withheld files that the latest run has not made either. A database is always among them,
    /// since the mere attempt to read one creates its file.
    pub fn still_missing(&self) -> Vec<Withheld> {
        let is_absent = |it: &&Withheld| {
            it.kind == WithheldKind::Database
                || self.path().join(&it.path).symlink_metadata().is_err()
        };
        self.withheld().iter().filter(is_absent).cloned().collect()
    }

    /// How many of the checkout's ignored files and directories may be built from the source, and
    /// have not been built in the room `since` that time.
    pub fn count_unbuilt(&self, since: SystemTime) -> usize {
        let survey = self.project.original_survey();
        let withheld = survey.withheld.iter();
        let output = withheld.filter(|it| it.kind != WithheldKind::LargeData);
        let paths = output.map(|it| &it.path).chain(&survey.may_be_built);
        let unbuilt = paths.filter(|path| !files::has_any_since(&self.path().join(path), since));
        unbuilt.count()
    }

    /// Gives the room these withheld files from the next switch on, as the checkout has them now.
    pub fn bring_in(&mut self, paths: &[PathBuf]) -> Result<()> {
        let checkout = &self.originals.repo.checkout.root;
        for path in paths {
            let of = self.originals.at(checkout, &self.tracked);
            self.project.bring_in(of, path)?;
        }
        Ok(())
    }

    /// Undoes [`Self::bring_in`] for its latest `paths`.
    pub fn take_out(&mut self, paths: &[PathBuf]) {
        if !paths.is_empty() {
            self.project.take_out(paths);
            self.builds.discard();
        }
    }

    /// Lets the Unix account of the checks into the room. That account is the worker's too.
    pub fn open(&self) -> Result<()> {
        self.dir.let_in()
    }

    /// Keeps the worker out of the room between runs, if it has an account of its own.
    pub fn close(&mut self) -> Result<()> {
        if self.dir.is_kept() {
            let mut known = KnownFiles::default();
            for copy in self.outside.iter_mut().chain([&mut self.project]) {
                copy.contents.unchanged_dirs.note_changes();
                known.receipts.extend(&copy.contents.receipts);
                known.seals.extend(&copy.contents.unchanged_dirs.seals);
            }
            self.dir.leave(&known)?;
        }
        self.dir.shut_out()
    }

    /// Makes the open room hold exactly `tree`, which git there sees as a commit after `parent`.
    ///
    /// With `installed` it has the dependencies of the latest install, and otherwise the original
    /// ones.
    pub fn switch(&mut self, tree: &TreeId, parent: &CommitId, installed: bool) -> Result<()> {
        let repo = self.originals.repo.clone();
        for copy in self.outside.iter_mut().chain([&mut self.project]) {
            copy.use_installed(installed);
        }
        self.tracked.switch_to(&repo, tree)?;
        self.reset(TrackedSource::Store)?;
        self.builds.note(tree);
        self.follow_submodules()?;
        self.git_dir.point_at(&repo, tree, parent)
    }

    /// Undoes what the latest run did, while the originals are still there to be copied.
    pub fn tidy(&mut self) -> Result<()> {
        self.reset(TrackedSource::Store)
    }

    /// Deletes the programs with these `names` from the builds that outlast a switch of trees.
    pub fn remove_built_programs(&self, names: &HashSet<String>) -> Result<()> {
        self.surroundings.restore()?;
        stale_programs::remove(self.path(), &self.tracked, names)
    }

    /// What the room holds now, for [`Self::go_back_to`].
    pub fn list(&mut self) -> Result<RoomListing> {
        let mut listing = RoomListing::default();
        for copy in &mut self.outside {
            listing.add(copy, &TrackedFiles::default())?;
        }
        listing.add(&mut self.project, &self.tracked)?;
        Ok(listing)
    }

    /// Deletes what has been added since the `earlier` listing, and says what else has changed.
    pub fn go_back_to(&mut self, earlier: &RoomListing) -> Result<Leftovers> {
        self.surroundings.restore()?;
        let now = self.list()?;
        let changed: Vec<_> = earlier.changed(&now).collect();
        if changed.is_empty() {
            earlier
                .added(&now)
                .try_for_each(|it| temp_dir::remove(it))?;
            return Ok(Leftovers::None);
        }
        let objects = self.originals.repo.objects()?;
        Ok(if changed.iter().any(|it| self.is_edited(&objects, it)) {
            Leftovers::EditedSource
        } else {
            Leftovers::ChangedFiles
        })
    }

    /// Whether `file` is tracked, and has other content than in the tree. A generator may write a
    /// tracked file again as it was.
    fn is_edited(&self, objects: &Objects, file: &Path) -> bool {
        let path = file.strip_prefix(self.path()).unwrap_or(file);
        let entry = objects.entry(&self.tracked.tree, path.as_os_str().as_bytes());
        let Some(blob) = entry
            .filter(|it| it.is_file())
            .and_then(|it| objects.blob(it))
        else {
            return false;
        };
        let mut content = Vec::new();
        let read = files::open(file)
            .and_then(|(file, _)| file.take(blob.size() as u64 + 1).read_to_end(&mut content));
        read.is_err() || content != blob.content()
    }

    /// The builds that stay from one run to the next.
    pub fn builds(&mut self) -> &mut KeptBuilds {
        &mut self.builds
    }

    /// Makes sure that the original dependencies, which the room must hold, survive an install.
    pub fn prepare_for_an_install(&mut self) -> Result<()> {
        let mut copies = self.outside.iter_mut().chain([&mut self.project]);
        copies.try_for_each(CopiedDir::prepare_for_an_install)
    }

    /// Records the untracked files as they are now, after an install.
    ///
    /// If that `is_for_every_tree`, it is treated as if it had been there from the start, and so
    /// what it has built from the source is withheld.
    pub fn keep_installed(&mut self, is_for_every_tree: bool) -> Result<()> {
        // The install may have put a link in the place of a copy.
        self.surroundings.restore()?;
        let project_root = self.path().to_owned();
        let (layers, none) = (self.dir.layers(), TrackedFiles::default());
        let outside = self.outside.iter_mut().map(|copy| (copy, &none));
        for (copy, tracked) in outside.chain([(&mut self.project, &self.tracked)]) {
            let root = copy.contents.root.clone();
            let of = SurveyOf {
                withholds: is_for_every_tree && root == project_root,
                ..self.originals.in_the_room(&root, tracked)
            };
            copy.keep_installed(of, &layers)?;
            if is_for_every_tree {
                copy.make_installed_the_original();
            }
        }
        Ok(())
    }

    /// The files with one of these extensions that a run wrote after `time`, such as test reports.
    pub fn written_since(&self, time: SystemTime, extensions: &[&str]) -> Vec<PathBuf> {
        let entries = WalkDir::new(self.path())
            .follow_root_links(false)
            .sort_by_file_name()
            .into_iter();
        let mut written = Vec::new();
        // What the run has made unreadable holds no report that Foreman could use.
        for entry in entries.filter_entry(may_hold_reports).flatten() {
            let path = entry.path();
            let extension = path.extension().unwrap_or_default();
            if entry.file_type().is_file()
                && extensions.iter().any(|wanted| extension == *wanted)
                && !self.is_as_placed(path.strip_prefix(self.path()).unwrap_or(path))
                && path.metadata().and_then(|file| file.modified()).ok() >= Some(time)
            {
                written.push(entry.into_path());
            }
        }
        written
    }

    fn is_as_placed(&self, path: &Path) -> bool {
        let untracked = self.project.survey().files.get(path);
        let version = self.tracked.files.get(path);
        let version = version.or(untracked.map(|file| &file.version));
        version.is_some_and(|version| self.project.contents.is_as_placed(path, *version))
    }

    fn copies(&self) -> impl Iterator<Item = &CopiedDir> {
        self.outside.iter().chain([&self.project])
    }

    /// Makes the room hold its tree and its layers, and nothing else but its builds.
    ///
    /// Only files that differ are written, so only they look new to a build.
    fn reset(&mut self, source: TrackedSource) -> Result<()> {
        self.surroundings.restore()?;
        let (originals, none) = (&self.originals, TrackedFiles::default());
        let mut roots = originals.relocation.outside().iter();
        for copy in &mut self.outside {
            // A scratch directory is its own original.
            let root = roots.next().unwrap_or(&copy.contents.root).clone();
            let scan = copy.remove_strays(&none, false)?;
            copy.restore(originals.at(&root, &none), &scan)?;
        }
        let keeps_builds = self.builds.may_stay();
        let scan = self.project.remove_strays(&self.tracked, keeps_builds)?;
        self.builds.note_reset(scan.has_kept_a_build);
        self.write_tracked(&scan.missing(&self.tracked), source)?;
        let checkout = &self.originals.repo.checkout.root;
        self.project
            .restore(self.originals.at(checkout, &self.tracked), &scan)
    }

    fn write_tracked(&mut self, paths: &[PathBuf], source: TrackedSource) -> Result<()> {
        let (repo, contents) = (&self.originals.repo, &mut self.project.contents);
        let mut from_store = Vec::new();
        for path in paths {
            contents.make_parents(path)?;
            let (original, copy) = (repo.checkout.root.join(path), contents.root.join(path));
            // A link, or a file that cannot be read, comes from the store in either case.
            if source == TrackedSource::Store || copy_as_new(&original, &copy).is_err() {
                from_store.push(path.clone());
            }
        }
        repo.store
            .check_out(&self.tracked.tree, &from_store, &contents.root)?;
        for path in paths {
            contents.adopt_tracked(path, self.tracked.files[path])?;
        }
        Ok(())
    }

    /// Copies from the checkout each submodule that the room's tree has moved to another commit, and
    /// deletes each that it lacks.
    ///
    /// The layer has a submodule's old files. Those of another commit are in the checkout, or in the
    /// submodule's history.
    fn follow_submodules(&mut self) -> Result<()> {
        let repo = &self.originals.repo;
        let objects = repo.objects()?;
        // This is the tree that the checkout held when Foreman last read it.
        let latest = repo.last_seen().unwrap_or_default().work.tree;
        for change in objects.changes(&self.first_tree, &self.tracked.tree)? {
            let is_a_submodule = |entry: Option<Entry>| entry.is_some_and(Entry::is_submodule);
            if is_a_submodule(change.old) && !is_a_submodule(change.new) {
                self.project
                    .remove_untracked(change.relative_path(), &self.tracked)?;
            }
            let (Some(entry), path) = (
                change.new.filter(|it| it.is_submodule()),
                change.relative_path(),
            ) else {
                continue;
            };
            // The checkout's files are right only while it is at the same commit of the submodule.
            if change.new == objects.entry(&latest, &change.path) {
                let of = self.originals.at(&repo.checkout.root, &self.tracked);
                self.project.copy_once(of, path)?;
                continue;
            }
            let exported = temp_dir::TempDir::new("submodule")?;
            match submodules::export(
                &repo.checkout.root.join(path),
                entry.id,
                &exported.path().join(path),
            ) {
                Ok(()) => {
                    let of = self.originals.at(exported.path(), &self.tracked);
                    self.project.copy_once(of, path)?;
                }
                // It may not be checked out, and then the room has none of its files either.
                Err(error) => tracing::debug!("{} stays at its commit: {error:#}", path.display()),
            }
        }
        Ok(())
    }
}

/// Where the tracked files that the room lacks are taken from.
#[derive(Clone, Copy, PartialEq)]
enum TrackedSource {
    /// The user's checkout, where they have been through git's filters already.
    Checkout,
    /// Foreman's own git directory.
    Store,
}

/// Copies a regular file, so that the copy looks newer than any build.
///
/// A copied build may have the checkout's path compiled in, as Cargo 1.95 has `CARGO_MANIFEST_DIR`.
/// Source that looks newer makes it build again.
fn copy_as_new(original: &Path, copy: &Path) -> std::io::Result<()> {
    let (content, mut stamp) = files::open(original)?;
    stamp.modified = SystemTime::now();
    files::create(copy, content, stamp, None).map(drop)
}

fn may_hold_reports(entry: &walkdir::DirEntry) -> bool {
    entry.file_name() != ".git" && !ignored::is_package_dir(entry.file_name())
}
