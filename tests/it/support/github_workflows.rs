//! The runs of a repository's workflows, with their jobs and logs, for the fake GitHub.

use serde_json::{Value, json};

use super::{
    github::{State, error, index, passes},
    http::{Reply, Request},
};

/// `parts` is the path below `actions`.
pub(super) fn answer(state: &mut State, request: &Request, parts: &[&str]) -> Reply {
    if state.hides_workflows {
        return error(403, "Resource not accessible by integration");
    }
    match parts {
        ["runs"] => {
            let reply = runs(state, request, None);
            // A run that is under way ends as its `then` says, once it has been seen so.
            for run in state
                .workflow_runs
                .iter_mut()
                .filter(|it| it["then"].is_string())
            {
                run["conclusion"] = run["then"].take();
                run["status"] = "completed".into();
            }
            reply
        }
        ["workflows", id, "runs"] => runs(state, request, id.parse().ok()),
        ["runs", id, "jobs"] => {
            let mut jobs = state.workflow_runs[index(id)]["jobs"].clone();
            for job in jobs.as_array_mut().unwrap() {
                job["log"].take();
            }
            Reply::json(200, json!({"jobs": jobs}))
        }
        ["jobs", id, "logs"] if job(state, id)["log"].is_null() => error(410, "Gone"),
        ["jobs", id, "logs"] => {
            // As on GitHub, the text is on another host.
            let port = request.header("host").rsplit(':').next().unwrap();
            Reply::text(302, "").with("location", &format!("http://localhost:{port}/logs/{id}"))
        }
        _ => error(404, "Not Found"),
    }
}

pub(super) fn log(state: &State, id: &str) -> Reply {
    Reply::text(200, job(state, id)["log"].as_str().unwrap())
}

fn job<'a>(state: &'a State, id: &str) -> &'a Value {
    let runs = state.workflow_runs.iter();
    let mut jobs = runs.flat_map(|run| run["jobs"].as_array().unwrap());
    jobs.find(|job| job["id"] == index(id) + 1).unwrap()
}

fn runs(state: &State, request: &Request, workflow: Option<u64>) -> Reply {
    let newest_first = state.workflow_runs.iter().rev().filter(|run| {
        workflow.is_none_or(|id| run["workflow_id"] == id)
            && passes(request, "head_sha", &run["head_sha"])
            && passes(request, "branch", &run["head_branch"])
            && passes(request, "status", &run["status"])
    });
    let runs: Vec<_> = newest_first.map(without_its_jobs).collect();
    Reply::json(
        200,
        json!({"total_count": runs.len(), "workflow_runs": runs}),
    )
}

pub(super) fn without_its_jobs(run: &Value) -> Value {
    let fields = run.as_object().unwrap().iter();
    let fields = fields.filter(|(name, _)| *name != "jobs");
    fields.map(|(name, value)| (name, value.clone())).collect()
}
