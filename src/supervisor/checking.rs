//! The tasks that run `verify`, each as one event.

use std::{sync::Arc, time::Duration};

use anyhow::Result;

use super::context::RunContext;
use crate::{
    model::{Event, TreeId, TreeState, TurnId},
    util::blocking,
};

pub(super) async fn run_baseline(context: Arc<RunContext>, within_ms: u64) -> Result<Event> {
    let within = Duration::from_millis(within_ms);
    let network = context.network.as_ref().filter(|it| it.trusts_the_base);
    let _learning = network.map(|network| network.proxy.learn());
    let baseline = context.inspector.run_baseline(within).await;
    Ok(Event::BaselineEnded(Box::new(baseline)))
}

pub(super) async fn inspect(
    context: Arc<RunContext>,
    turn: TurnId,
    work: TreeState,
    within_ms: u64,
) -> Result<Event> {
    let within = Duration::from_millis(within_ms);
    let mut inspection = context.inspector.inspect(turn, &work, within).await?;
    if let Some(delivery) = context.delivery.clone().filter(|_| work.files > 0) {
        let review = blocking(move || delivery.review(context.repo(), &context.redactor, &work));
        match review.await {
            Ok(reminders) => inspection.notes.extend(reminders),
            Err(error) => tracing::debug!("cannot tell whether the work is ready: {error:#}"),
        }
    }
    Ok(Event::Inspected(Box::new(inspection)))
}

pub(super) async fn prove(context: Arc<RunContext>, tree: TreeId, within_ms: u64) -> Result<Event> {
    let proof = context
        .inspector
        .prove(&tree, Duration::from_millis(within_ms))
        .await?;
    Ok(Event::Proved(Box::new(proof)))
}
