//! Uploads a zip file as an artifact of the workflow run, once Foreman's run has ended.
//!
//! Artifacts are uploaded by an internal protocol, and this follows npm's `@actions/artifact`
//! 6.3.1: `CreateArtifact` returns a signed URL, the content goes there as an Azure block blob, and
//! `FinalizeArtifact` completes the upload.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use backon::{ExponentialBuilder, Retryable};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use reqwest::{RequestBuilder, Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::Url;

use crate::clock;

const SERVICE_PATH: &str = "/twirp/github.actions.results.api.v1.ArtifactService";
/// The size of the blocks that `@actions/artifact` sends.
const BLOCK_BYTES: usize = 8 * 1024 * 1024;
/// The time allowed for one try of one request.
const TIMEOUT: Duration = Duration::from_secs(300);
const ZIP: &str = "application/zip";

/// The service that stores the artifacts of one job.
pub struct ArtifactService {
    http: reqwest::Client,
    origin: Url,
    token: SecretString,
    job: JobIds,
}

/// The service's own ids for the workflow run and the job. They differ from `GITHUB_RUN_ID`.
#[derive(Serialize)]
struct JobIds {
    workflow_run_backend_id: String,
    workflow_job_run_backend_id: String,
}

/// The body of a call: what every call has, and the `fields` of this one.
#[derive(Serialize)]
struct ArtifactCall<'a, Fields> {
    #[serde(flatten)]
    job: &'a JobIds,
    name: &'a str,
    #[serde(flatten)]
    fields: Fields,
}

/// The fields of `CreateArtifact`.
#[derive(Serialize)]
struct Create {
    /// The version of the upload protocol.
    version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    mime_type: Option<&'static str>,
}

/// The fields of `FinalizeArtifact`.
#[derive(Serialize)]
struct Finalize {
    /// The number of bytes, as a decimal string.
    size: String,
    /// `sha256:` and the digest in hex.
    hash: String,
}

/// The reply to a call.
#[derive(Deserialize)]
struct ArtifactReply {
    #[serde(default)]
    ok: bool,
    /// Where to send the content. Only `CreateArtifact` returns it.
    #[serde(alias = "signedUploadUrl")]
    signed_upload_url: Option<String>,
}

/// The part of the runner's token, a JWT, that names the job.
#[derive(Deserialize)]
struct Claims {
    #[serde(rename = "scp")]
    scopes: String,
}

impl ArtifactService {
    /// Takes the runner's `ACTIONS_RESULTS_URL` and `ACTIONS_RUNTIME_TOKEN`. Nothing is sent yet.
    pub fn new(http: &reqwest::Client, url: &str, token: SecretString) -> Result<Self> {
        Ok(Self {
            http: http.clone(),
            origin: Url::parse(url).context("the artifact service's address is not a URL")?,
            job: job_ids(&token).context("the runner's token names no run")?,
            token,
        })
    }

    /// Uploads `zip` as the artifact `name`.
    pub async fn upload_zip(&self, name: &str, zip: &[u8]) -> Result<()> {
        let signed_url = self.create(name).await?;
        self.put_blocks(&signed_url, zip).await?;
        let finalize = Finalize {
            size: zip.len().to_string(),
            hash: format!("sha256:{}", hex::encode(Sha256::digest(zip))),
        };
        self.call("FinalizeArtifact", name, finalize).await?;
        Ok(())
    }

    /// Creates the artifact, and returns the URL to upload to, whose `sig` parameter is a secret.
    async fn create(&self, name: &str) -> Result<SecretString> {
        let current = Create {
            version: 7,
            mime_type: Some(ZIP),
        };
        let reply = match self.call("CreateArtifact", name, current).await {
            Ok(reply) => reply,
            Err(error) => {
                // `act`, which runs workflows locally, and Gitea know only version 4, which older
                // clients send and which has no MIME type. If that fails too, the first error is
                // the one to report.
                let older = Create {
                    version: 4,
                    mime_type: None,
                };
                self.call("CreateArtifact", name, older)
                    .await
                    .or(Err(error))?
            }
        };
        let url = reply.signed_upload_url;
        Ok(url.context("the artifact service gave no URL")?.into())
    }

    /// Uploads `content` as an Azure block blob: first each block, and then the list of them.
    async fn put_blocks(&self, signed_url: &SecretString, content: &[u8]) -> Result<()> {
        let url = signed_url.expose_secret();
        let mut list = String::new();
        for (number, block) in content.chunks(BLOCK_BYTES).enumerate() {
            // Block ids must be base64, and of one length. Any eight digits are both.
            let id = format!("{number:08}");
            let request = self.http.put(format!("{url}&comp=block&blockid={id}"));
            send(
                &format!("PUT artifact block {number}"),
                request.body(block.to_vec()),
            )
            .await?;
            list += &format!("<Latest>{id}</Latest>");
        }
        let request = self
            .http
            .put(format!("{url}&comp=blocklist"))
            .header("x-ms-blob-content-type", ZIP)
            .body(format!(
                r#"<?xml version="1.0" encoding="utf-8"?><BlockList>{list}</BlockList>"#
            ));
        send("PUT artifact block list", request).await?;
        Ok(())
    }

    /// Calls one of the service's methods for the artifact `name`.
    async fn call(
        &self,
        method: &str,
        name: &str,
        fields: impl Serialize,
    ) -> Result<ArtifactReply> {
        let path = format!("{SERVICE_PATH}/{method}");
        let request = self
            .http
            .post(self.origin.join(&path)?)
            .bearer_auth(self.token.expose_secret())
            .json(&ArtifactCall {
                job: &self.job,
                name,
                fields,
            });
        let reply: ArtifactReply = send(&format!("POST {path}"), request).await?.json().await?;
        ensure!(reply.ok, "the artifact service refused {method}");
        Ok(reply)
    }
}

/// Sends `request`, and retries it after a transient failure.
///
/// The URL may hold a secret, so the log shows `label` in its place, and errors are stripped of it.
async fn send(label: &str, request: RequestBuilder) -> Result<Response> {
    let back_off = ExponentialBuilder::new()
        .with_min_delay(clock::first_back_off())
        .with_max_times(4);
    (|| send_once(label, &request))
        .retry(back_off)
        .when(is_transient)
        .notify(|error, wait| tracing::debug!(?wait, "will retry {label}: {error:#}"))
        .await
}

async fn send_once(label: &str, request: &RequestBuilder) -> Result<Response> {
    let request = request.try_clone().context("the request cannot be built")?;
    let began = Instant::now();
    let response = request.timeout(TIMEOUT).send().await;
    let ms = began.elapsed().as_millis();
    match &response {
        Ok(response) => tracing::debug!(status = response.status().as_u16(), ms, "{label}"),
        Err(_) => tracing::debug!(ms, "{label} got no reply"),
    }
    let checked = response.and_then(Response::error_for_status);
    Ok(checked.map_err(reqwest::Error::without_url)?)
}

/// Whether another try may pass: after a server error, a rate limit or no reply at all.
fn is_transient(error: &anyhow::Error) -> bool {
    let Some(error) = error.downcast_ref::<reqwest::Error>() else {
        return false;
    };
    match error.status() {
        Some(status) => status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS,
        None => true,
    }
}

/// Reads the ids from the token's scope `Actions.Results:RUN:JOB`.
///
/// `None` if the token is not a JWT with that scope. The signature is left for the service to
/// check.
fn job_ids(token: &SecretString) -> Option<JobIds> {
    let encoded = token.expose_secret().split('.').nth(1)?;
    let json = URL_SAFE_NO_PAD.decode(encoded.trim_end_matches('=')).ok()?;
    let claims: Claims = serde_json::from_slice(&json).ok()?;
    let mut scopes = claims.scopes.split(' ');
    let ids = scopes.find_map(|scope| scope.strip_prefix("Actions.Results:"))?;
    let (run, job) = ids.split_once(':')?;
    Some(JobIds {
        workflow_run_backend_id: run.to_owned(),
        workflow_job_run_backend_id: job.to_owned(),
    })
}
