//! The branches and tags that GitHub has.

use std::collections::BTreeMap;

use crate::model::CommitId;

/// What `git ls-remote --symref` listed.
#[derive(Default)]
pub struct RemoteRefs {
    pub default_branch: Option<String>,
    /// By full name. An annotated tag has the commit that it points to.
    tips: BTreeMap<String, CommitId>,
}

impl RemoteRefs {
    pub(super) fn parse(listing: &str) -> Self {
        let mut refs = Self::default();
        for (value, name) in listing.lines().filter_map(|line| line.split_once('\t')) {
            match value.strip_prefix("ref: refs/heads/") {
                Some(branch) if name == "HEAD" => refs.default_branch = Some(branch.into()),
                Some(_) => {}
                None => {
                    let name = name.trim_end_matches("^{}");
                    refs.tips.insert(name.into(), CommitId::new(value));
                }
            }
        }
        refs
    }

    pub fn branch(&self, name: &str) -> Option<&CommitId> {
        self.tips.get(&format!("refs/heads/{name}"))
    }

    pub fn has_tag(&self, name: &str) -> bool {
        self.tips.contains_key(&format!("refs/tags/{name}"))
    }

    pub fn branches_at<'a>(&'a self, commit: &'a CommitId) -> impl Iterator<Item = &'a str> {
        let tips = self.tips.iter().filter(move |(_, tip)| *tip == commit);
        tips.filter_map(|(name, _)| name.strip_prefix("refs/heads/"))
    }

    /// Whether a branch or a tag is at `commit`.
    pub fn has_tip(&self, commit: &CommitId) -> bool {
        self.tips.values().any(|tip| tip == commit)
    }
}
