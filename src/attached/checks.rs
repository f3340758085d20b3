//! `verify` and the findings, for a run in a trusted repository.

use std::sync::Arc;

use anyhow::Result;

use super::open_run::{OpenRun, exec_env};
use crate::{
    evidence::{Inspector, Project},
    model::TreeState,
    observe::AgentInstructions,
    secrets::Redactor,
    settings::Settings,
};

/// The work of a request so far, and what can check it.
pub struct Checks {
    pub work: TreeState,
    pub inspector: Inspector,
}

impl Checks {
    /// `None` if there is nothing to check. Without a tool call, any change is somebody else's.
    pub fn open(run: &OpenRun, settings: Settings, redactor: Redactor) -> Result<Option<Self>> {
        let Some(state) = run.starting_state.as_ref().filter(|_| run.has_used_a_tool) else {
            return Ok(None);
        };
        let exec = exec_env();
        let repo = Arc::new(state.reopen(&run.place.root, &exec)?);
        let work = repo.capture()?;
        if work.files == 0 {
            return Ok(None);
        }
        let project = Project {
            earlier_workers: Some(state.workers_since(&repo)?),
            repo,
            settings,
            // They are for the verifier and for protected paths, and neither applies here.
            rules: AgentInstructions::default(),
            exec,
            redactor,
            run_dir: run.dir.clone(),
            session: None,
            set_up_on: None,
            proposal: None,
        };
        let inspector = Inspector::new(project);
        Ok(Some(Self { work, inspector }))
    }
}
