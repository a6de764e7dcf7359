//! A manifest, checked and planned. Making one does no I/O, so every process can make its own.

mod stages;

use std::sync::Arc;
use std::time::Duration;

use chrono_tz::Tz;
use rillway_connectors::SinkConfig;
use rillway_core::sink::Sink;
use rillway_core::source::Source;
use rillway_core::table::{Table, TableRows};
use rillway_core::{Error, Result};
use rillway_crds::StreamingQuerySpec;
use rillway_crds::checkpoint::Checkpointing;
use rillway_crds::validate::Trigger;
use rillway_sql::dataflow::{Stage, StageInput};
use rillway_sql::{Dataflow, Schemas};
use rillway_storage::location::Location;

pub use stages::Machine;

use crate::definition::{Definition, Input, options_at};

pub struct Query {
    pub definition: Definition,
    pub trigger: Trigger,
    pub checkpointing: Checkpointing,
    pub zone: Tz,
    /// As in the manifest, also those that no SQL reads.
    pub sources: Vec<Connector<dyn Source>>,
    pub tables: Vec<Connector<dyn Table>>,
    /// As in the dataflow.
    pub sinks: Vec<Connector<dyn Sink>>,
    pub flow: Dataflow,
    pub checkpoint: Option<Location>,
}

pub struct Connector<T: ?Sized> {
    pub name: String,
    pub format: String,
    pub connector: Arc<T>,
}

impl Query {
    pub fn plan(definition: Definition) -> Result<Self> {
        let (spec, zone) = (&definition.manifest.spec, definition.zone()?);
        let source = |input: Input| {
            Ok(Connector::new(
                input.name,
                input.format,
                rillway_connectors::source(definition.configure(&input)?)?,
            ))
        };
        let table = |input: Input| {
            Ok(Connector::new(
                input.name,
                input.format,
                rillway_connectors::table(definition.configure(&input)?)?,
            ))
        };
        let sources: Vec<_> = definition.sources().map(source).collect::<Result<_>>()?;
        let tables: Vec<_> = definition.tables().map(table).collect::<Result<_>>()?;
        let inputs: Vec<_> = definition.sources().chain(definition.tables()).collect();
        let configs: Vec<_> =
            inputs.iter().map(|input| definition.configure(input)).collect::<Result<_>>()?;
        rillway_connectors::check_cleaning(&configs)?;
        let checkpoint = definition.checkpoint()?;
        if let Some(checkpoint) = &checkpoint {
            rillway_connectors::check_checkpoint_apart(&configs, checkpoint)?;
        }
        let schemas = Schemas {
            sources: &sources.iter().map(|source| source.connector.schema()).collect::<Vec<_>>(),
            tables: &tables.iter().map(|table| table.connector.schema()).collect::<Vec<_>>(),
        };
        let (python, trigger) = (definition.python()?, Trigger::of(spec)?);
        let mut checkpointing = Checkpointing::of(spec.checkpoint.as_ref())?;
        let mut flow = rillway_sql::plan(spec, schemas, &python.user_code(&definition.processors)?, zone)?;
        if let Some(source) = sources.iter().find(|source| !source.connector.names_ranges()) {
            if trigger == Trigger::Once {
                let problem = format!("`{}` cannot be read in one batch. Use `availableNow`.", source.format);
                return Err(Error::invalid(problem).at("spec.trigger.once"));
            }
            if !trigger.is_real_time() {
                checkpointing.async_progress.get_or_insert(Duration::ZERO);
            }
        }

        let mut sinks = Vec::new();
        for (index, output) in spec.outputs().enumerate() {
            let connector = rillway_connectors::sink(SinkConfig {
                place: &output.place,
                format: &output.sink.format,
                name: output.name,
                query_name: definition.manifest.metadata.name.as_deref().unwrap_or_default(),
                schema: flow.sinks[index].schema.clone(),
                output_mode: output.sink.output_mode.unwrap_or_default(),
                options: options_at(&output.place, &output.sink.options)?,
                written: output.sink.options.clone(),
                places: &definition.places,
                checkpoint: checkpoint.as_ref(),
                compile: rillway_sql::condition,
                python: python.setting.clone(),
                time_zone: zone,
                console_style: definition.console_style,
            })?;
            if connector.needs_planned_batches()
                && (trigger.is_real_time() || checkpointing.async_progress.is_some())
            {
                return Err(Error::invalid(
                    "a batch's id must stand for the same rows after a restart, and under `realTime`, with \
                     `asyncProgress` or from Kinesis it does not. Use `foreach`, or plain micro-batches.",
                )
                .at(format_args!("{}.format", output.place)));
            }
            require_own_target(&output.place, &*connector, &sinks)?;
            let target = connector.publisher().map(|publisher| publisher.target());
            if let Some((source, _)) = (sources.iter().zip(definition.sources()))
                .find(|(source, input)| input.has_path() && Some(source.connector.identity()) == target)
            {
                let problem = format!(
                    "the source `{}` reads it, and would see only the query's own output. Choose another.",
                    source.name
                );
                return Err(Error::invalid(problem).at(format_args!("{}.options.path", output.place)));
            }
            if connector.runs_in_driver() {
                flow.gather_in_driver(index);
            }
            sinks.push(Connector::new(output.name, &output.sink.format, connector));
        }
        Ok(Self { trigger, checkpointing, checkpoint, definition, zone, sources, tables, sinks, flow })
    }

    /// What the user should know, though the query can run.
    pub fn warnings(&self) -> Vec<String> {
        let unbounded = self.flow.states().filter(|state| state.bound.is_none());
        let unbounded = unbounded.map(|state| {
            format!("No watermark bounds the state of `{}`: it keeps all its keys for ever.", state.id)
        });
        self.flow.warnings.iter().cloned().chain(unbounded).collect()
    }

    pub fn spec(&self) -> &StreamingQuerySpec {
        &self.definition.manifest.spec
    }

    /// Whether a batch starts while its plan is being recorded. Its rows then wait for that at the sinks.
    pub fn runs_ahead_of_plans(&self) -> bool {
        self.checkpointing.async_state
            && self.checkpointing.async_progress.is_none()
            && !self.trigger.is_real_time()
    }

    /// Of a process that runs tasks, in bytes.
    pub fn memory_limit(&self) -> Option<u64> {
        self.spec().executor_resources().and_then(|resources| resources.memory_limit())
    }

    pub fn require_checkpoint(&self) -> Result<&Location> {
        self.checkpoint.as_ref().ok_or_else(|| Error::internal("a query was run without a checkpoint"))
    }

    /// The sources that are read, by rising index, each with the index of its stage.
    pub fn read_sources(&self) -> Vec<(usize, usize)> {
        let source_of = |(stage, Stage { input, .. }): (usize, &Stage)| match input {
            StageInput::Source { index, .. } => Some((*index, stage)),
            StageInput::Shuffle { .. } => None,
        };
        let mut read: Vec<_> = self.flow.stages.iter().enumerate().filter_map(source_of).collect();
        read.sort_unstable();
        read
    }

    /// Equal in two processes only if they would compute the same rows.
    pub fn fingerprint(&self) -> u32 {
        crc32fast::hash(format!("{} {}", env!("CARGO_PKG_VERSION"), self.flow.describe()).as_bytes())
    }

    pub async fn check_sinks(&self) -> Result<()> {
        futures::future::try_join_all(
            self.sinks.iter().map(|sink| sink.connector.check()).collect::<Vec<_>>(),
        )
        .await
        .map(drop)
    }

    /// Fails if this process cannot reach a source or load a table.
    pub async fn check_inputs(&self) -> Result<()> {
        for (index, _) in self.read_sources() {
            self.sources[index].connector.check().await?;
        }
        for table in &self.tables {
            table.load().await?;
        }
        Ok(())
    }
}

fn require_own_target(place: &str, sink: &dyn Sink, earlier: &[Connector<dyn Sink>]) -> Result<()> {
    let Some((target, option)) = sink.exclusive_target() else { return Ok(()) };
    match earlier
        .iter()
        .find(|other| other.connector.exclusive_target().is_some_and(|other| other.0 == target))
    {
        Some(other) => {
            Err(Error::invalid(format!("the sink `{}` writes {target} too. Give each its own.", other.name))
                .at(format_args!("{place}.options.{option}")))
        }
        None => Ok(()),
    }
}

impl<T: ?Sized> Connector<T> {
    fn new(name: &str, format: &str, connector: Arc<T>) -> Self {
        Self { name: name.to_lowercase(), format: format.to_lowercase(), connector }
    }
}

impl Connector<dyn Table> {
    pub async fn load(&self) -> Result<TableRows> {
        let rows = self.connector.load().await;
        rows.map(TableRows::from).map_err(|error| error.at(format_args!("table `{}`", self.name)))
    }
}
