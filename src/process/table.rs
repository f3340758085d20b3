//! The system's processes at one moment.
//!
//! Foreman, and the watchdog process that cleans up if Foreman is killed, read this table to find
//! the programs that a run has left behind, which they then end. Processes come and go while it is
//! read, so both read it again until none is left.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
};

use sysinfo::{Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

/// The command lines of this process's parent and grandparent. An agent starts a hook through a
/// shell, so it is one of those.
pub fn commands_above() -> Vec<Vec<OsString>> {
    let table = ProcessTable::read_with(ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always));
    let parent = table.get(std::os::unix::process::parent_id());
    let grandparent = parent.and_then(|it| table.get(it.parent()?.as_u32()));
    let above = parent.into_iter().chain(grandparent);
    above.map(|process| process.cmd().to_vec()).collect()
}

/// Every process, with its parent. It is empty if the system cannot be asked.
pub(super) struct ProcessTable(Option<System>);

impl ProcessTable {
    /// Reads the id, the parent, the state and the start time of each process.
    pub fn read() -> Self {
        Self::read_with(ProcessRefreshKind::nothing())
    }

    /// Also reads each process's environment, which is slower. [`Self::with_variable`] needs it.
    pub fn read_with_environments() -> Self {
        Self::read_with(ProcessRefreshKind::nothing().with_environ(UpdateKind::Always))
    }

    /// Also reads each process's memory, for [`Self::resident_bytes`].
    pub fn read_with_memory() -> Self {
        Self::read_with(ProcessRefreshKind::nothing().with_memory())
    }

    fn read_with(details: ProcessRefreshKind) -> Self {
        // Tidying up is a best effort, which must not end a run or keep its work from being saved.
        let mut system = System::new()
            .inspect_err(|error| tracing::debug!("the processes cannot be listed: {error}"))
            .ok();
        if let Some(system) = &mut system {
            let all = ProcessesToUpdate::All;
            // `false` keeps dead processes listed, but a new `System` has none. Tasks are threads.
            system.refresh_processes_specifics(all, false, details.without_tasks());
        }
        Self(system)
    }

    /// Every process below `roots`, except those in `spared` and what is below them.
    pub fn descendants(
        &self,
        roots: impl IntoIterator<Item = u32>,
        spared: &BTreeSet<u32>,
    ) -> BTreeSet<u32> {
        let mut children_of = BTreeMap::<u32, Vec<u32>>::new();
        for process in self.processes() {
            let pid = process.pid().as_u32();
            if !spared.contains(&pid)
                && let Some(parent) = process.parent()
            {
                children_of.entry(parent.as_u32()).or_default().push(pid);
            }
        }
        let mut found = BTreeSet::new();
        let mut parents = Vec::from_iter(roots);
        while let Some(parent) = parents.pop() {
            let children = children_of.remove(&parent).unwrap_or_default();
            found.extend(&children);
            parents.extend(children);
        }
        found
    }

    /// The processes that were started with `assignment`, which is `NAME=value`.
    pub fn with_variable(&self, assignment: &str) -> BTreeSet<u32> {
        let found = self
            .processes()
            .filter(|process| process.environ().iter().any(|it| it == assignment));
        found.map(|process| process.pid().as_u32()).collect()
    }

    /// Whether the process has exited, and its parent has not collected it yet.
    pub fn is_zombie(&self, pid: u32) -> bool {
        self.get(pid)
            .is_some_and(|process| process.status() == ProcessStatus::Zombie)
    }

    /// When the process started, in seconds since the Unix epoch, which tells it from a later one
    /// with the same id. `None` if it is gone.
    pub fn start_time(&self, pid: u32) -> Option<u64> {
        self.get(pid).map(Process::start_time)
    }

    /// The process's resident memory, which is 0 if it is gone.
    pub fn resident_bytes(&self, pid: u32) -> u64 {
        self.get(pid).map_or(0, Process::memory)
    }

    fn get(&self, pid: u32) -> Option<&Process> {
        self.0.as_ref()?.process(sysinfo::Pid::from_u32(pid))
    }

    fn processes(&self) -> impl Iterator<Item = &Process> {
        self.0.iter().flat_map(|system| system.processes().values())
    }
}
