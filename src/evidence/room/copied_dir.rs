//! The room's copy of one directory: the checkout, or another such as a virtual environment.
//!
//! The room is where `verify`, the user's check command, runs. A copy's untracked files come from
//! one of two *layers*: the *original* one from before the worker (the coding agent) started, or the
//! one that the latest install of dependencies left.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{
    contents::{Contents, Scan},
    layer::UntrackedLayer,
    survey::{Survey, SurveyOf},
    tracked::TrackedFiles,
};

/// One copied directory, with the layers that it can be reset to.
pub(super) struct CopiedDir {
    pub contents: Contents,
    layers: TwoLayers,
    /// Whether the layer in use has been written once, so that a missing file is a run's doing.
    is_filled: bool,
}

/// The original layer, and that of the latest install if there has been one.
struct TwoLayers {
    original: UntrackedLayer,
    installed: Option<UntrackedLayer>,
    /// Whether the copy is to hold `installed`, and not `original`.
    uses_installed: bool,
}

impl TwoLayers {
    fn in_use(&self) -> &UntrackedLayer {
        match &self.installed {
            Some(layer) if self.uses_installed => layer,
            _ => &self.original,
        }
    }

    fn in_use_mut(&mut self) -> &mut UntrackedLayer {
        match &mut self.installed {
            Some(layer) if self.uses_installed => layer,
            _ => &mut self.original,
        }
    }
}

impl CopiedDir {
    pub fn new(contents: Contents, original: UntrackedLayer) -> Self {
        Self {
            contents,
            layers: TwoLayers {
                original,
                installed: None,
                uses_installed: false,
            },
            is_filled: false,
        }
    }

    /// What the layer in use lists.
    pub fn survey(&self) -> &Survey {
        &self.layers.in_use().survey
    }

    /// What the original layer lists.
    pub fn original_survey(&self) -> &Survey {
        &self.layers.original.survey
    }

    /// Chooses the layer for the next reset.
    pub fn use_installed(&mut self, installed: bool) {
        let installed = installed && self.layers.installed.is_some();
        self.is_filled &= installed == self.layers.uses_installed;
        self.layers.uses_installed = installed;
    }

    /// Adds to the original layer what its survey held back at `path`. The next reset writes it.
    pub fn bring_in(&mut self, of: SurveyOf, path: &Path) -> Result<()> {
        self.is_filled = false;
        self.layers.original.add(of, path)
    }

    /// Undoes [`Self::bring_in`] for its latest `paths`.
    pub fn take_out(&mut self, paths: &[PathBuf]) {
        self.layers.original.survey.remove_latest(paths);
    }

    /// Deletes what a run has added or changed. Call [`Self::restore`] next.
    pub fn remove_strays(&mut self, tracked: &TrackedFiles, keeps_builds: bool) -> Result<Scan> {
        let layer = self.layers.in_use();
        self.contents.remove_strays(tracked, layer, keeps_builds)
    }

    /// Writes the untracked files that `scan` did not find, and the builds that `of` has and the
    /// copy lacks.
    pub fn restore(&mut self, of: SurveyOf, scan: &Scan) -> Result<()> {
        let layer = self.layers.in_use_mut();
        self.contents
            .restore(of.tracked, layer, scan, self.is_filled)?;
        self.is_filled = true;
        // These are a head start for a build, so only the first reset copies them. Such a build is
        // whole only with all its files, whoever wrote them.
        for path in std::mem::take(&mut self.layers.original.survey.kept) {
            if !self.contents.root.join(&path).exists() {
                self.copy_once(
                    SurveyOf {
                        earlier: None,
                        ..of
                    },
                    &path,
                )?;
            }
        }
        let layer = self.layers.in_use();
        self.contents.seal(of.tracked, layer);
        Ok(())
    }

    /// Copies all of `path` from the directory that `of` describes, in place of what is there.
    /// Nothing puts it back later.
    pub fn copy_once(&mut self, of: SurveyOf, path: &Path) -> Result<()> {
        if !self.contents.make_parents(path)? {
            return Ok(());
        }
        self.contents.remove(path)?;
        let mut layer = UntrackedLayer::without_backups(of, path)?;
        self.contents.fill(&mut layer)?;
        for kept in &layer.survey.kept {
            self.copy_once(of, kept)?;
        }
        Ok(())
    }

    /// Deletes the layer's files below `dir`, but for those that are `tracked` now.
    pub fn remove_untracked(&mut self, dir: &Path, tracked: &TrackedFiles) -> Result<()> {
        let survey = self.survey();
        let mut paths = vec![dir.to_owned()];
        if let Some(listed) = survey.dirs.get(dir) {
            let files = survey.files.keys().take(listed.files.end);
            paths.extend(files.skip(listed.files.start).cloned());
        }
        for path in paths.iter().filter(|path| !tracked.has(path)) {
            // The tree may have a link in the place of a directory above it.
            if self.contents.is_in_a_real_dir(path) {
                self.contents.remove(path)?;
            }
        }
        Ok(())
    }

    /// Gives every file of the original layer a backup, since an install is about to replace some.
    /// The copy must hold that layer.
    pub fn prepare_for_an_install(&mut self) -> Result<()> {
        self.layers.installed = None;
        self.layers.uses_installed = false;
        link_backups(&mut self.contents, &self.layers.original)
    }

    /// Takes the layer that an install has left. `of` describes the copy itself.
    pub fn keep_installed(&mut self, of: SurveyOf, layers: &Path) -> Result<()> {
        let mut layer = UntrackedLayer::take(of, layers)?;
        for (path, file) in &mut layer.survey.files {
            // A file that both layers have in one version stays in place when they are switched.
            if let Some(before) = self.layers.original.survey.files.get(path)
                && self.contents.is_as_placed(path, before.version)
            {
                file.version = before.version;
            }
            self.contents.accept(path, file.version)?;
        }
        link_backups(&mut self.contents, &layer)?;
        self.layers.installed = Some(layer);
        self.layers.uses_installed = true;
        Ok(())
    }

    /// Treats the latest install as if it had been there from the start.
    pub fn make_installed_the_original(&mut self) {
        if let Some(mut installed) = self.layers.installed.take() {
            let withheld = &mut installed.survey.withheld;
            let mut earlier = std::mem::take(&mut self.layers.original.survey.withheld);
            earlier.retain(|it| !withheld.contains(it));
            withheld.extend(earlier);
            installed.survey.kept.clear();
            self.layers.original = installed;
            self.layers.uses_installed = false;
        }
    }
}

/// Makes each file that is as `layer` has it a backup of itself.
fn link_backups(contents: &mut Contents, layer: &UntrackedLayer) -> Result<()> {
    for (index, (path, file)) in layer.survey.files.iter().enumerate() {
        if contents.is_as_placed(path, file.version) {
            layer.link_as_backup(index, &contents.root.join(path))?;
            // A new link counts as a change of the file (inode(7), on ctime).
            contents.accept(path, file.version)?;
        }
    }
    Ok(())
}
