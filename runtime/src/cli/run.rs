//! `rillway run`: a driver that is its own executor.

use std::path::PathBuf;

use clap::ValueHint;
use rillway_connectors::console;
use rillway_core::{Error, Result};
use rillway_crds::restart::RestartPolicy;
use rillway_crds::validate::Trigger;

use super::status_line::StatusLine;
use super::{Output, WatchArguments, print, process, read_definition, start_monitor};
use crate::api;
use crate::definition::Definition;
use crate::driver::{Cluster, Driver};
use crate::query::Query;

#[derive(clap::Args)]
pub struct Arguments {
    /// A YAML file that holds a StreamingQuery.
    #[arg(value_hint = ValueHint::FilePath)]
    pub file: PathBuf,
    #[command(flatten)]
    watch: WatchArguments,
    /// At the end, print the result of this SQL over the memory sink's table.
    #[arg(long, value_name = "SQL")]
    then_sql: Option<String>,
}

pub async fn main(arguments: Arguments) -> Result<()> {
    let stop = process::stop_on_signal()?;
    let mut definition = read_definition(&arguments.file, arguments.watch.output)?;
    if let Some(sql) = &arguments.then_sql {
        // Over the empty table, so that a mistake is found before the run and not after it.
        let query = Query::plan(definition.completed(&Default::default()).await?)?;
        api::sql::run(&query, sql)
            .err()
            .filter(|error| error.kind().is_refusal())
            .map_or(Ok(()), |error| Err(error.at("--then-sql")))?;
    }
    let _scratch =
        definition.checkpoint()?.is_none().then(|| use_temporary_checkpoint(&mut definition)).transpose()?;
    let monitor = start_monitor(arguments.watch.progress.as_deref())?;
    if let Some(address) = arguments.watch.listen {
        api::serve(address, monitor.clone(), None)
            .await
            .map_err(|error| Error::invalid(error).at("--listen"))?;
    }
    let spec = &definition.manifest.spec;
    // A script that runs a query to its end expects to hear of a failure.
    let restarts = spec.restart.is_some() || !Trigger::of(spec)?.is_finite();
    let policy = restarts.then_some(RestartPolicy::of(spec.restart.as_ref())?);
    let driver = Driver::new(definition, Cluster::local(), monitor.clone(), stop)?;
    let status_line = StatusLine::start(monitor.clone());
    let ending = driver.drive(policy).await;
    if let Some(line) = status_line {
        line.finish(&ending).await;
    }
    ending?;
    let (Some(sql), Some(query)) = (&arguments.then_sql, monitor.query()) else { return Ok(()) };
    let rows = api::sql::run(&query, sql).map_err(|error| error.at("--then-sql"))?;
    print(&match arguments.watch.output {
        Output::Json => api::sql::as_json(&query, &rows)?,
        Output::Table => console::show(&rows, query.zone)?,
    })
}

fn use_temporary_checkpoint(definition: &mut Definition) -> Result<tempfile::TempDir> {
    let folder = tempfile::Builder::new().prefix("rillway-checkpoint-").tempdir();
    let folder =
        folder.map_err(|error| Error::unavailable(format!("cannot make a temporary checkpoint: {error}")))?;
    definition.manifest.spec.checkpoint.get_or_insert_default().location =
        Some(folder.path().to_string_lossy().into_owned());
    tracing::info!(
        "the checkpoint is in the temporary folder {}, which is deleted at the end. Set spec.checkpoint.location to resume later",
        folder.path().display()
    );
    Ok(folder)
}
