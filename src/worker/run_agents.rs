//! Sets up the agents of one run, and the gateway that they share.
//!
//! The *worker* does the job, the *verifier* reviews it, and the *judge* answers yes/no questions
//! about the run. The *gateway* is a proxy on loopback that holds their keys. The worker and the
//! verifier may be agents of two vendors, and each then reaches only its own.

use std::{path::Path, sync::Arc};

use anyhow::Result;

use super::handle::Worker;
use crate::{
    gateway::{Gateway, GatewayOptions, Ledger},
    model::{Mode, Role},
    network::Proxy,
    process::ExecEnv,
    settings::{NetworkMode, Settings, Variables},
};

/// The agent for each role of one run.
pub struct RunAgents {
    pub worker: Worker,
    pub verifier: Worker,
    /// The agent that can act as the judge. Whether it does is for the judge's settings to say.
    pub judge: Worker,
}

impl RunAgents {
    /// Sets up each role's agent, and starts the gateway if the settings ask for one and there is a
    /// key for it to hold.
    ///
    /// The gateway counts tokens into `ledger`. `proxy` is there if the network is restricted: it
    /// is another proxy, which lets the agents reach only the allowed hosts. The gateway then keeps
    /// the providers from reaching the web for them.
    pub fn start(
        settings: &Settings,
        exec: &ExecEnv,
        variables: &Variables,
        ledger: &Arc<Ledger>,
        proxy: Option<&Proxy>,
    ) -> Result<Self> {
        let roles = [Role::Worker, Role::Verifier, Role::Judge];
        let mut agents = roles.map(|role| Worker::new(role, settings, exec, variables));
        let options = GatewayOptions {
            variables,
            ledger: ledger.clone(),
            exec,
            network: match proxy {
                Some(_) => NetworkMode::Restricted,
                None => NetworkMode::Open,
            },
        };
        // A command of the user's holds its keys itself. But one that the gateway hides from
        // another role must not get out that way, so the command has a dummy for it too.
        let uses = |role, name: &str| {
            let agent = agents.iter().find(|agent| agent.choice().role == role);
            agent.is_some_and(|agent| agent.uses_variable(name))
                && agents.iter().any(|agent| agent.needs_from_gateway(name))
        };
        if let Some(gateway) = Gateway::start(options, uses)?.map(Arc::new) {
            for agent in &mut agents {
                agent.use_gateway(&gateway, exec);
            }
        }
        let [worker, verifier, judge] = agents;
        Ok(Self {
            worker,
            verifier,
            judge,
        })
    }

    /// The agent that may act as the judge in `mode`, if any. A check with no verifier starts none.
    pub fn to_judge_in(&self, mode: &Mode) -> Option<&Worker> {
        mode.allows_verifier().then_some(&self.judge)
    }

    /// Refuses an agent that `mode` calls for and that could not run in `dir`, and has the `proxy` of
    /// a restricted network allow the hosts of their models.
    pub fn prepare(
        &self,
        mode: &Mode,
        dir: &Path,
        variables: &Variables,
        proxy: Option<&Proxy>,
    ) -> Result<()> {
        let worker = mode.allows_worker().then_some(&self.worker);
        let verifier = mode.allows_verifier().then_some(&self.verifier);
        for agent in worker.into_iter().chain(verifier) {
            agent.check(dir)?;
            if let Some(proxy) = proxy {
                proxy.allow(agent.model_hosts(variables)?);
            }
        }
        Ok(())
    }
}
