//! Learns from the kernel which directories of the room a run has written to.
//!
//! The room is the copy of the project in which the checks run. Looking at each of 50,000 installed
//! files after every run would cost as much as copying them did. On Linux, inotify(7) names the few
//! directories that need a look. Elsewhere there is no watcher, and every file gets one.

#[cfg(target_os = "linux")]
pub(super) use linux::DirWatcher;

#[cfg(target_os = "linux")]
mod linux {
    use std::{
        collections::{HashMap, HashSet},
        io,
        mem::MaybeUninit,
        os::fd::OwnedFd,
        path::{Path, PathBuf},
    };

    use rustix::{
        fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags},
        io::Errno,
    };

    /// Every way to change a directory or a file in it. A write through a mapping is reported only
    /// when the file is closed.
    const CHANGES: WatchFlags = WatchFlags::MODIFY
        .union(WatchFlags::CLOSE_WRITE)
        .union(WatchFlags::ATTRIB)
        .union(WatchFlags::CREATE)
        .union(WatchFlags::DELETE)
        .union(WatchFlags::MOVE)
        .union(WatchFlags::DELETE_SELF)
        .union(WatchFlags::MOVE_SELF);

    /// Watches directories under one root. Paths are from that root.
    pub struct DirWatcher {
        inotify: OwnedFd,
        /// The directory of each watch.
        dirs: HashMap<i32, PathBuf>,
        watched: HashSet<PathBuf>,
    }

    impl DirWatcher {
        /// A watcher for `count` directories. `None` if those would take more than half of the
        /// account's watches, which the tests and the user's editor need too.
        pub fn new(count: usize) -> Option<Self> {
            let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?;
            if count > limit.trim().parse::<usize>().ok()? / 2 {
                return None;
            }
            Some(Self {
                inotify: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?,
                dirs: HashMap::new(),
                watched: HashSet::new(),
            })
        }

        pub fn has(&self, dir: &Path) -> bool {
            self.watched.contains(dir)
        }

        pub fn add(&mut self, root: &Path, dir: &Path) -> io::Result<()> {
            let flags = CHANGES | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
            let watch = inotify::add_watch(&self.inotify, root.join(dir), flags)?;
            self.dirs.insert(watch, dir.into());
            self.watched.insert(dir.into());
            Ok(())
        }

        /// The directories with a change since the last call. `None` if there were too many changes
        /// to tell.
        pub fn take_changed(&mut self) -> Option<HashSet<PathBuf>> {
            let mut buffer = vec![MaybeUninit::uninit(); 64 * 1024];
            let mut reader = Reader::new(&self.inotify, &mut buffer);
            let (mut watches, mut is_complete) = (HashSet::new(), true);
            loop {
                match reader.next() {
                    Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                        is_complete = false;
                    }
                    Ok(event) => _ = watches.insert(event.wd()),
                    Err(Errno::AGAIN) => break,
                    Err(_) => return None,
                }
            }
            let changed = watches.iter().filter_map(|it| self.dirs.get(it)).cloned();
            is_complete.then(|| changed.collect())
        }
    }
}

/// Stands in where there is no inotify. None is ever made.
#[cfg(not(target_os = "linux"))]
pub(super) enum DirWatcher {}

#[cfg(not(target_os = "linux"))]
impl DirWatcher {
    pub fn new(_: usize) -> Option<Self> {
        None
    }

    pub fn has(&self, _: &std::path::Path) -> bool {
        match *self {}
    }

    pub fn add(&mut self, _: &std::path::Path, _: &std::path::Path) -> std::io::Result<()> {
        match *self {}
    }

    pub fn take_changed(&mut self) -> Option<std::collections::HashSet<std::path::PathBuf>> {
        match *self {}
    }
}
