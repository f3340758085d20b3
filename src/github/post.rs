//! The post step, which tidies up after a main step that was killed. It can run any number of times.

use anyhow::Result;
use serde::{Serialize, de::DeserializeOwned};

use super::{Boundary, Check, GitHub, check::Conclusion, commands};

impl GitHub {
    /// Leaves word for the post step. `()` takes it back.
    pub(super) fn remember(&self, name: &str, state: &impl Serialize) {
        let saved = serde_json::to_string(state)
            .map_err(Into::into)
            .and_then(|state| commands::set("GITHUB_STATE", name, &state));
        self.tolerate("The post step cannot tidy up after this run", saved);
    }

    fn recall<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(self.variables.get(&format!("STATE_{name}"))?).ok()
    }

    pub async fn post(&self) -> Result<()> {
        let restored = self
            .recall::<std::path::PathBuf>("boundary")
            .map_or(Ok(()), |record| Boundary::restore_from(&record));
        if let Some(check) = self.recall::<Check>("check")
            && let Some(Some(run)) =
                self.tolerate("The check run was not found", self.find(&check).await)
            && run["status"] != "completed"
        {
            let summary = format!(
                "Foreman was stopped before it could report. [The run]({}) has its log.",
                self.workflow.run_url()
            );
            let end = Conclusion {
                conclusion: "cancelled",
                title: "CANCELLED: Foreman was stopped",
                summary: &summary,
                annotations: &[],
            };
            self.tolerate(
                "The check run was not completed",
                self.complete(&check, &end).await,
            );
        }
        restored
    }
}
