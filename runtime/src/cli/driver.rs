//! `rillway driver`: one attempt at a query. Whoever starts it decides about the next.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rillway_core::{ErrorKind, Result};
use rillway_crds::driver::{DriverPhase, DriverStatus, LAST_FAILURE_VARIABLE};

use super::process::{self, FlightArguments};
use super::{WatchArguments, read_definition, start_monitor};
use crate::api::{self, Monitor};
use crate::driver::{Cluster, Driver, Ending, succession};
use crate::net::Token;

/// The kubelet keeps no more of a termination message.
const MOST_TERMINATION_BYTES: usize = 4096;

#[derive(clap::Args)]
pub struct Arguments {
    /// A YAML file that holds a StreamingQuery with a checkpoint location.
    file: PathBuf,
    #[command(flatten)]
    network: FlightArguments,
    #[command(flatten)]
    watch: WatchArguments,
    /// Take over from another driver: only when all is checked, and when the one at this Flight address has ended.
    #[arg(long, value_name = "HOST:PORT", require_equals = true)]
    after: Option<Option<String>>,
    /// Write the last status to this file, as JSON, before exiting.
    #[arg(long, value_name = "FILE")]
    termination_log: Option<PathBuf>,
}

pub async fn main(arguments: Arguments) -> Result<()> {
    let monitor = start_monitor(arguments.watch.progress.as_deref())?;
    let last_failure =
        std::env::var(LAST_FAILURE_VARIABLE).ok().and_then(|json| serde_json::from_str(&json).ok());
    last_failure.inspect(|failure| monitor.recall_failure(failure));
    let outcome = drive(&arguments, &monitor).await;
    match &outcome {
        Ok(Ending::Completed) => monitor.enter(DriverPhase::Completed, "Read all the input that there was."),
        Ok(Ending::Stopped) => monitor.enter(DriverPhase::Stopped, "Stopped at a checkpoint."),
        Err(error) if error.kind().is_refusal() => monitor.failed(DriverPhase::Refused, error),
        Err(error) if error.kind() == ErrorKind::Displaced => monitor.failed(DriverPhase::Displaced, error),
        Err(error) => monitor.failed(DriverPhase::Failed, error),
    }
    if let Some(path) = &arguments.termination_log
        && let Err(error) = write_termination_log(path, monitor.status())
    {
        tracing::warn!("cannot write {}: {error}", path.display());
    }
    outcome.map(drop)
}

async fn drive(arguments: &Arguments, monitor: &Arc<Monitor>) -> Result<Ending> {
    let stop = process::stop_on_signal()?;
    let token = Token::from_environment()?;
    if let Some(address) = arguments.watch.listen {
        api::serve(address, monitor.clone(), Some(token.clone())).await?;
    }
    let definition = read_definition(&arguments.file, arguments.watch.output)?;
    let predecessor = arguments.after.clone().map(|address| succession::watch(address, token.clone()));
    let cluster = Cluster::listen(arguments.network.flight, token, monitor.clone(), |bound| {
        arguments.network.advertised(bound)
    })?;
    Driver::new(definition, cluster, monitor.clone(), stop)?.after(predecessor).drive(None).await
}

/// Shortens the status until it fits, since JSON that is cut off would say nothing at all.
fn write_termination_log(path: &Path, mut status: DriverStatus) -> std::io::Result<()> {
    let halve = |text: &mut String| text.truncate(text.floor_char_boundary(text.len() / 2));
    status.executors.clear();
    loop {
        let json = serde_json::to_vec(&status)?;
        let cause = status
            .last_failure
            .as_mut()
            .map(|failure| &mut failure.message)
            .filter(|cause| cause.len() > MOST_TERMINATION_BYTES / 4);
        match cause {
            _ if json.len() <= MOST_TERMINATION_BYTES => return std::fs::write(path, json),
            _ if status.message.len() > MOST_TERMINATION_BYTES / 16 => halve(&mut status.message),
            Some(cause) => halve(cause),
            None if status.stages.pop().is_some() => {}
            None => return std::fs::write(path, json),
        }
    }
}
