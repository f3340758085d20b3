//! The calls that make blobs, trees, commits and branches through GitHub's API.
//!
//! The coding agent's work is normally pushed with git. These calls are for a branch that takes
//! only signed commits, since GitHub signs a commit that it makes for an app. All can be repeated
//! safely: at worst a retry leaves an object that no branch refers to.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{
    client::{GitHubClient, Result, encode_ref},
    error::ApiError,
    transport::ApiRequest,
};
use crate::model::{CommitId, TreeId};

/// A repository's git database.
#[derive(Clone, Copy)]
pub struct GitData<'a>(pub &'a GitHubClient);

/// What a new tree is to have at one path (REST API, "Create a tree").
#[derive(Serialize)]
pub struct TreeEntry {
    pub path: String,
    /// The file's mode in octal, such as `100644`.
    pub mode: String,
    /// `blob`, or `commit` for a submodule.
    #[serde(rename = "type")]
    pub kind: &'static str,
    #[serde(flatten)]
    pub source: EntrySource,
}

/// Where an entry's content comes from.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum EntrySource {
    /// An object that GitHub has. `None` deletes the path.
    Sha(Option<String>),
    /// The file's text, of which GitHub makes a blob.
    Content(String),
}

/// A commit to create.
///
/// It names no author or committer, because GitHub would not sign it then (GitHub docs, "About
/// commit signature verification", under "Signature verification for bots").
#[derive(Serialize)]
pub struct NewCommit<'a> {
    pub message: &'a str,
    pub tree: &'a TreeId,
    pub parents: &'a [CommitId],
}

/// A blob to create.
#[derive(Serialize)]
struct NewBlob {
    content: String,
    encoding: &'static str,
}

/// A tree to create.
#[derive(Serialize)]
struct NewTree<'a> {
    base_tree: &'a TreeId,
    tree: &'a [TreeEntry],
}

/// A branch to create, or with no name, where to move one.
#[derive(Serialize)]
struct Reference<'a> {
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    sha: &'a CommitId,
}

/// An object that was created.
#[derive(Deserialize)]
struct Created {
    sha: String,
}

impl GitData<'_> {
    /// Creates one of `blobs` or `trees`, and returns its id.
    ///
    /// The action's `push-token` is used if there is one, since only that may change workflows.
    async fn create(self, kind: &str, object: impl Serialize) -> Result<String> {
        let request = ApiRequest::post(self.0.path(&format!("git/{kind}")), object);
        let created = self.0.send_with_push_token(&request, async || Ok(None));
        let Created { sha } = created.await?;
        Ok(sha)
    }

    /// Uploads a file's content, and returns the blob's id.
    pub async fn create_blob(self, content: &[u8]) -> Result<String> {
        let (content, encoding) = (STANDARD.encode(content), "base64");
        self.create("blobs", NewBlob { content, encoding }).await
    }

    /// Creates a tree that is `base_tree` with the entries of `tree` added, replaced or deleted.
    pub async fn create_tree(self, base_tree: &TreeId, tree: &[TreeEntry]) -> Result<TreeId> {
        Ok(TreeId::new(
            self.create("trees", NewTree { base_tree, tree }).await?,
        ))
    }

    /// Creates a commit that is on no branch yet. It takes the workflow's token, because GitHub
    /// would not sign for a `push-token` that is a person's.
    pub async fn create_commit(self, commit: &NewCommit<'_>) -> Result<CommitId> {
        let request = ApiRequest::post(self.0.path("git/commits"), commit);
        let Created { sha } = self.0.rest.send(&request).await?;
        Ok(CommitId::new(sha))
    }

    /// Creates `branch` at `sha`, or moves it forward to there. The action's `push-token` is used
    /// if there is one, so that the change starts the repository's workflows.
    ///
    /// Without `force`, GitHub accepts only a fast-forward (REST API, "Update a reference").
    pub async fn set_branch(self, branch: &str, sha: &CommitId) -> Result<()> {
        // There is no need to look for the effect of a lost request. If it made the branch, the
        // retry finds that it exists, and the update then changes nothing.
        let nothing = async || Ok(None::<IgnoredAny>);
        let name = Some(format!("refs/heads/{branch}"));
        let create = ApiRequest::post(self.0.path("git/refs"), Reference { name, sha });
        match self.0.send_with_push_token(&create, &nothing).await {
            Err(ApiError::BranchExists(_)) => {}
            created => return created.map(drop),
        }
        let path = self
            .0
            .path(&format!("git/refs/heads/{}", encode_ref(branch)));
        let update = ApiRequest::patch(path, Reference { name: None, sha });
        self.0.send_with_push_token(&update, &nothing).await?;
        Ok(())
    }
}
