//! The calls about accounts, commits, checks and issues. `pulls.rs` and `git_data.rs` have the rest.

use octocrab::{
    FromResponse,
    models::{CheckRunId, IssueState, issues::IssueStateReason},
    params::checks::CheckRunOutputAnnotation,
};
use secrecy::SecretString;
use serde::{Serialize, de::IgnoredAny};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::{
    error::ApiError,
    models::{
        Access, AccessLevel, BranchRule, CheckRun, CheckRunList, Comment, CommitComparison,
        GitHubUser, Issue, IssueNumber, ViewerReply,
    },
    requests::{
        CheckState, CheckText, IssueText, NewCheckRun, NewIssue, NewLabel, NewReaction, Query,
        Reactable, Reaction, StateChange, TextBody,
    },
    transport::{ApiRequest, IsNew, Transport},
};
use crate::model::CommitId;

/// The account of a workflow's own token.
const WORKFLOW_LOGIN: &str = "github-actions[bot]";
pub(super) const PER_PAGE: usize = 100;
const ANNOTATIONS_PER_REQUEST: usize = 50;

pub(super) type Result<T> = std::result::Result<T, ApiError>;

/// The addresses of a GitHub installation, as the runner gives them. None ends in `/`.
#[derive(Clone, Debug, Default)]
pub struct Server {
    /// For people and for git.
    pub web_url: String,
    pub api_url: String,
    pub graphql_url: Option<String>,
}

/// The tokens that the step was given.
#[derive(Clone, Default)]
pub struct Tokens {
    /// `github-token`.
    pub workflow: Option<SecretString>,
    /// `push-token`, for git and for opening pull requests. An app's token lasts an hour and a run
    /// may last longer, so the workflow's token is used whenever this one is rejected.
    pub push: Option<SecretString>,
}

/// GitHub's API for one repository. Calls are retried, and no retry creates anything twice.
pub struct GitHubClient {
    /// `owner/name`.
    pub(super) repository: String,
    pub(super) rest: Transport,
    rest_with_push_token: Option<Transport>,
    /// On GitHub Enterprise Server, GraphQL is not under the REST API's base URL.
    graphql: Option<Transport>,
    graphql_with_push_token: Option<Transport>,
    login: OnceCell<String>,
}

impl GitHubClient {
    pub fn new(
        http: &reqwest::Client,
        server: &Server,
        repository: &str,
        tokens: &Tokens,
        cancel: &CancellationToken,
    ) -> anyhow::Result<Self> {
        let graphql_url = server.graphql_url.as_deref();
        let graphql_url = graphql_url.and_then(|url| url.strip_suffix("/graphql"));
        let (workflow, push) = (tokens.workflow.as_ref(), tokens.push.as_ref());
        let connect = |url, token| Transport::new(http, url, token, cancel);
        Ok(Self {
            repository: repository.to_owned(),
            rest: connect(&server.api_url, workflow)?,
            rest_with_push_token: push.map(|_| connect(&server.api_url, push)).transpose()?,
            graphql: graphql_url.map(|url| connect(url, workflow)).transpose()?,
            graphql_with_push_token: push
                .and(graphql_url)
                .map(|url| connect(url, push))
                .transpose()?,
            login: OnceCell::new(),
        })
    }

    /// From now on only GET requests are sent. This cannot be undone.
    pub fn make_read_only(&self) {
        self.rest.make_read_only();
        let others = [
            &self.rest_with_push_token,
            &self.graphql,
            &self.graphql_with_push_token,
        ];
        for transport in others.into_iter().flatten() {
            transport.make_read_only();
        }
    }

    pub fn is_read_only(&self) -> bool {
        self.rest.is_read_only()
    }

    /// What is left of the hour's requests, as of the last reply.
    pub fn requests_left(&self) -> u64 {
        self.rest.requests_left()
    }

    pub(super) fn path(&self, rest: &str) -> String {
        format!("/repos/{}/{rest}", self.repository)
    }

    /// For what is to start the repository's own workflows, which the workflow's token does not.
    pub(super) async fn send_with_push_token<Reply: FromResponse>(
        &self,
        request: &ApiRequest<impl Serialize>,
        find_effect: impl AsyncFn() -> Result<Option<Reply>>,
    ) -> Result<Reply> {
        if let Some(preferred) = &self.rest_with_push_token {
            match preferred.send_at_most_once(request, &find_effect).await {
                Err(ApiError::TokenRejected(_)) => {}
                result => return result,
            }
        }
        self.rest.send_at_most_once(request, &find_effect).await
    }

    // Accounts

    /// The account that this client posts as.
    pub async fn login(&self) -> Result<&str> {
        let find = async || {
            let login = login_of(&self.rest, self.graphql.as_ref()).await?;
            Ok::<_, ApiError>(login.unwrap_or(WORKFLOW_LOGIN.into()))
        };
        Ok(self.login.get_or_try_init(find).await?)
    }

    /// Whether `login` is that account, or the one that opens pull requests with `push-token`.
    pub async fn is_own_account(&self, login: &str) -> Result<bool> {
        if login == self.login().await? {
            return Ok(true);
        }
        let Some(rest) = &self.rest_with_push_token else {
            return Ok(false);
        };
        let own = login_of(rest, self.graphql_with_push_token.as_ref()).await?;
        Ok(own.as_deref() == Some(login))
    }

    /// Whether all is done with the workflow's own token, which no ruleset can exempt.
    pub async fn has_only_the_workflows_token(&self) -> Result<bool> {
        Ok(self.rest_with_push_token.is_none() && self.login().await? == WORKFLOW_LOGIN)
    }

    pub async fn has_write_access(&self, login: &str) -> Result<bool> {
        let path = self.path(&format!("collaborators/{}/permission", encode(login)));
        match self.rest.send(&ApiRequest::get(path)).await {
            Ok(Access { permission }) => Ok(matches!(
                permission,
                AccessLevel::Admin | AccessLevel::Write
            )),
            Err(ApiError::NotFound(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    // Commits

    pub async fn merge_base(&self, base: &str, head: &CommitId) -> Result<CommitId> {
        let path = self.path(&format!("compare/{}...{head}?per_page=1", encode(base)));
        let comparison: CommitComparison = self.rest.send(&ApiRequest::get(path)).await?;
        Ok(comparison.merge_base_commit.sha)
    }

    /// The active rules for a branch of this name, which need not exist.
    pub async fn list_branch_rules(&self, branch: &str) -> Result<Vec<BranchRule>> {
        let path = format!("rules/branches/{}?per_page={PER_PAGE}", encode_ref(branch));
        self.rest.list(self.path(&path)).await
    }

    // Check runs

    pub async fn list_check_runs(&self, commit: &CommitId, name: &str) -> Result<Vec<CheckRun>> {
        let query = format!("check_name={}&filter=all&per_page={PER_PAGE}", encode(name));
        let path = self.path(&format!("commits/{commit}/check-runs?{query}"));
        let list: CheckRunList = self.rest.send(&ApiRequest::get(path)).await?;
        Ok(list.check_runs)
    }

    pub async fn find_check_run(
        &self,
        commit: &CommitId,
        name: &str,
        external_id: &str,
    ) -> Result<Option<CheckRun>> {
        let runs = self.list_check_runs(commit, name).await?;
        Ok(runs.into_iter().find(|run| run.external_id == external_id))
    }

    pub async fn create_check_run(&self, new: &NewCheckRun<'_>) -> Result<CheckRun> {
        let request = ApiRequest::post(self.path("check-runs"), new);
        let find = async || {
            self.find_check_run(new.head_sha, new.name, new.external_id)
                .await
        };
        self.rest.send_at_most_once(&request, find).await
    }

    pub async fn update_check_run(&self, id: CheckRunId, state: &CheckState) -> Result<CheckRun> {
        let request = ApiRequest::patch(self.path(&format!("check-runs/{id}")), state);
        self.rest.send(&request).await
    }

    /// Changes the text of a running check. It is tried only once, since a later call says more.
    pub async fn show_progress(&self, id: CheckRunId, text: &CheckText) -> Result<()> {
        let state = CheckState::with_output_only(text.to_output());
        let request = ApiRequest::patch(self.path(&format!("check-runs/{id}")), state);
        self.rest.send_without_retry::<IgnoredAny>(&request).await?;
        Ok(())
    }

    /// For a check run that has no annotations yet. GitHub requires its `text` again with each batch.
    pub async fn add_annotations(
        &self,
        id: CheckRunId,
        text: &CheckText,
        annotations: Vec<CheckRunOutputAnnotation>,
    ) -> Result<()> {
        let path = self.path(&format!("check-runs/{id}"));
        let mut unsent = annotations.into_iter().peekable();
        let mut expected = 0;
        while unsent.peek().is_some() {
            let mut output = text.to_output();
            output.annotations = unsent.by_ref().take(ANNOTATIONS_PER_REQUEST).collect();
            expected += output.annotations.len();
            let request = ApiRequest::patch(path.clone(), CheckState::with_output_only(output));
            // Each update adds its annotations, so a blind retry would show them twice.
            let find = async || {
                let run: CheckRun = self.rest.send(&ApiRequest::get(path.clone())).await?;
                Ok((run.annotation_count() >= expected).then_some(run))
            };
            self.rest.send_at_most_once(&request, find).await?;
        }
        Ok(())
    }

    // Issues

    pub async fn get_issue(&self, number: IssueNumber) -> Result<Issue> {
        let path = self.path(&format!("issues/{number}"));
        self.rest.send(&ApiRequest::get(path)).await
    }

    /// Without pull requests. This lists and does not search, because search lags by minutes.
    pub async fn list_open_issues(&self, creator: &str) -> Result<Vec<Issue>> {
        let query = format!("state=open&creator={}&per_page={PER_PAGE}", encode(creator));
        let mut issues: Vec<Issue> = self
            .rest
            .list(self.path(&format!("issues?{query}")))
            .await?;
        issues.retain(|issue| !issue.is_pull_request());
        Ok(issues)
    }

    /// `find` looks for the issue when it is unclear whether a try created it.
    pub async fn create_issue(
        &self,
        new: &NewIssue<'_>,
        find: impl AsyncFn() -> Result<Option<Issue>>,
    ) -> Result<Issue> {
        let request = ApiRequest::post(self.path("issues"), new);
        self.rest.send_at_most_once(&request, find).await
    }

    pub async fn edit_issue(&self, number: IssueNumber, title: &str, body: &str) -> Result<()> {
        let request = ApiRequest::patch(
            self.path(&format!("issues/{number}")),
            IssueText { title, body },
        );
        self.rest.send::<IgnoredAny>(&request).await?;
        Ok(())
    }

    pub async fn close_issue(&self, number: IssueNumber, reason: IssueStateReason) -> Result<()> {
        let change = StateChange {
            state: IssueState::Closed,
            state_reason: reason,
        };
        let request = ApiRequest::patch(self.path(&format!("issues/{number}")), change);
        self.rest.send::<IgnoredAny>(&request).await?;
        Ok(())
    }

    pub async fn list_comments(&self, issue: IssueNumber) -> Result<Vec<Comment>> {
        let path = self.path(&format!("issues/{issue}/comments?per_page={PER_PAGE}"));
        self.rest.list(path).await
    }

    /// `tag` becomes the first line. It must be unique, so that the comment can be found if the
    /// reply is lost.
    pub async fn create_comment(
        &self,
        issue: IssueNumber,
        tag: &str,
        text: &str,
    ) -> Result<Comment> {
        let body = &format!("{tag}\n{text}");
        let request = ApiRequest::post(
            self.path(&format!("issues/{issue}/comments")),
            TextBody { body },
        );
        let find = async || {
            let comments = self.list_comments(issue).await?;
            Ok(comments.into_iter().find(|it| it.body.starts_with(tag)))
        };
        self.rest.send_at_most_once(&request, find).await
    }

    /// Returns whether the reaction is new. After a lost reply, it counts as new.
    pub async fn react(&self, comment: Reactable, content: Reaction) -> Result<bool> {
        let path = match comment {
            Reactable::Comment(id) => format!("issues/comments/{id}/reactions"),
            Reactable::ReviewComment(id) => format!("pulls/comments/{id}/reactions"),
        };
        let request = ApiRequest::post(self.path(&path), NewReaction { content });
        let again = async || {
            self.rest
                .send(&request)
                .await
                .map(|IsNew(_)| Some(IsNew(true)))
        };
        Ok(self.rest.send_at_most_once(&request, again).await?.0)
    }

    /// Does nothing if the repository has the label already.
    pub async fn create_label(&self, name: &str, color: &str) -> Result<()> {
        let request = ApiRequest::post(self.path("labels"), NewLabel { name, color });
        match self.rest.send(&request).await {
            Ok(IgnoredAny) | Err(ApiError::Invalid(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

/// `None` if the token may not ask.
async fn login_of(rest: &Transport, graphql: Option<&Transport>) -> Result<Option<String>> {
    let user = rest
        .send::<GitHubUser>(&ApiRequest::get("/user".into()))
        .await;
    if let Some(user) = none_if_denied(user)? {
        return Ok(Some(user.login));
    }
    // An app's token has no user, and only GraphQL tells which app it is.
    let Some(graphql) = graphql else {
        return Ok(None);
    };
    let query = "{viewer{login}}";
    let request = ApiRequest::post("/graphql".into(), Query { query });
    let reply = none_if_denied(graphql.send::<ViewerReply>(&request).await)?;
    let app = reply.and_then(|reply| reply.data?.viewer);
    Ok(app.map(|app| format!("{}[bot]", app.login.trim_end_matches("[bot]"))))
}

fn none_if_denied<T>(reply: Result<T>) -> Result<Option<T>> {
    match reply {
        Ok(reply) => Ok(Some(reply)),
        Err(
            ApiError::TokenRejected(_)
            | ApiError::Forbidden(_)
            | ApiError::NotFound(_)
            | ApiError::ReadOnly,
        ) => Ok(None),
        Err(error) => Err(error),
    }
}

/// A branch's name keeps its slashes in a path.
pub fn encode_ref(name: &str) -> String {
    encode(name).replace("%2F", "/")
}

pub(super) fn encode(value: &str) -> String {
    url::form_urlencoded::byte_serialize(value.as_bytes()).collect()
}
