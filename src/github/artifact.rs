//! Uploads the run directory, by the protocol of `actions/upload-artifact`.

use std::{fs, io::Cursor, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use backon::{ExponentialBuilder, Retryable};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use reqwest::{Client, RequestBuilder, StatusCode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::settings::Variables;

const SERVICE: &str = "/twirp/github.actions.results.api.v1.ArtifactService";
const BLOCK: usize = 8 * 1024 * 1024;

/// Returns `false` where there is no artifact service, as on GitHub Enterprise Server.
pub async fn upload(variables: &Variables, name: &str, run_dir: &Path) -> Result<bool> {
    let Some((url, token)) = variables
        .get("ACTIONS_RESULTS_URL")
        .zip(variables.get("ACTIONS_RUNTIME_TOKEN"))
    else {
        return Ok(false);
    };
    let (run, job) = backend_ids(token).context("the runner's token names no run")?;
    let (client, origin) = (
        Client::builder()
            .timeout(Duration::from_secs(300))
            .build()?,
        url::Url::parse(url)?,
    );
    let call = async |method: &str, mut body: Value| {
        body["workflow_run_backend_id"] = run.as_str().into();
        body["workflow_job_run_backend_id"] = job.as_str().into();
        body["name"] = name.into();
        let url = origin.join(&format!("{SERVICE}/{method}"))?;
        let reply: Value = send(|| client.post(url.clone()).bearer_auth(token).json(&body))
            .await?
            .json()
            .await?;
        ensure!(reply["ok"] == true, "the artifact service refused {method}");
        Ok(reply)
    };
    let zip = zip(run_dir)?;
    let created = match call(
        "CreateArtifact",
        json!({"version": 7, "mime_type": "application/zip"}),
    )
    .await
    {
        Ok(created) => created,
        // `act` and Gitea know only the version before the type was required.
        Err(error) => call("CreateArtifact", json!({"version": 4}))
            .await
            .or(Err(error))?,
    };
    let target = created["signed_upload_url"]
        .as_str()
        .or(created["signedUploadUrl"].as_str())
        .context("the artifact service gave no URL")?;
    let mut list = String::new();
    for (number, block) in zip.chunks(BLOCK).enumerate() {
        // Ids must be base64, and of one length.
        let id = format!("{number:08}");
        send(|| {
            client
                .put(format!("{target}&comp=block&blockid={id}"))
                .body(block.to_vec())
        })
        .await?;
        list += &format!("<Latest>{id}</Latest>");
    }
    let list = format!(r#"<?xml version="1.0" encoding="utf-8"?><BlockList>{list}</BlockList>"#);
    let commit = format!("{target}&comp=blocklist");
    send(|| {
        client
            .put(&commit)
            .header("x-ms-blob-content-type", "application/zip")
            .body(list.clone())
    })
    .await?;

    call(
        "FinalizeArtifact",
        json!({"size": zip.len().to_string(), "hash": format!("sha256:{}", hex::encode(Sha256::digest(&zip)))}),
    )
    .await?;
    Ok(true)
}

async fn send(request: impl Fn() -> RequestBuilder) -> Result<reqwest::Response> {
    let may_pass = |error: &reqwest::Error| {
        error.status().is_none_or(|status| {
            status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS
        })
    };
    let back_off = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(500))
        .with_max_times(4);
    let sent = (async || request().send().await?.error_for_status())
        .retry(back_off)
        .when(may_pass)
        .await;
    // The upload's URL holds a secret.
    Ok(sent.map_err(reqwest::Error::without_url)?)
}

fn backend_ids(token: &str) -> Option<(String, String)> {
    let claims: Value = serde_json::from_slice(
        &URL_SAFE_NO_PAD
            .decode(token.split('.').nth(1)?.trim_end_matches('='))
            .ok()?,
    )
    .ok()?;
    let (run, job) = claims["scp"]
        .as_str()?
        .split(' ')
        .find_map(|scope| scope.strip_prefix("Actions.Results:"))?
        .split_once(':')?;
    Some((run.into(), job.into()))
}

fn zip(dir: &Path) -> Result<Vec<u8>> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        zip.start_file(
            entry.file_name().to_string_lossy(),
            zip::write::SimpleFileOptions::default(),
        )?;
        std::io::copy(&mut fs::File::open(entry.path())?, &mut zip)?;
    }
    Ok(zip.finish()?.into_inner())
}
