//! `rillway plan`: what a query would need on a cluster.

use std::path::PathBuf;

use clap::ValueHint;
use rillway_core::options::{expand, process_environment};
use rillway_core::{Error, Result, types};
use rillway_crds::slots::executors_for;
use rillway_crds::status::StageStatus;
use rillway_storage::location::Places;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Output, counted, print, read_definition, sections};
use crate::definition::Definition;
use crate::driver::{Prospect, plan_against};
use crate::query::{Machine, Query};

#[derive(clap::Args)]
pub struct Arguments {
    /// A YAML file that holds a StreamingQuery.
    #[arg(value_hint = ValueHint::FilePath)]
    pub file: PathBuf,
    /// How the plan is printed.
    #[arg(long, value_enum, default_value_t)]
    output: Output,
    /// Also check that the query can take over this checkpoint. Nothing is written to it.
    #[arg(long, value_name = "LOCATION")]
    against: Option<String>,
    /// Put a stand-in for each `$(NAME)` that is not set, as in a pull request's check, which has no Secrets.
    #[arg(long, conflicts_with = "against")]
    allow_unset: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    schema: String,
    stages: Vec<StageStatus>,
    required_slots: u32,
    executors: u32,
    /// With `--against`: what becomes of each part of the checkpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    takeover: Option<Vec<String>>,
}

pub async fn main(arguments: Arguments) -> Result<()> {
    let mut definition = read_definition(&arguments.file, Output::Table)?;
    if arguments.allow_unset {
        let mut spec = json!(definition.manifest.spec);
        fill_unset(&mut spec, false);
        definition.manifest.spec = serde_json::from_value(spec).map_err(Error::internal)?;
    }
    let (query, takeover) = match &arguments.against {
        Some(location) => {
            plan_to_take_over(&definition, location).await.map(|(query, notes)| (query, Some(notes)))?
        }
        None => (Query::plan(definition.completed(&Default::default()).await?)?, None),
    };
    query.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
    let stage_tasks = query.stage_tasks(Machine::Cluster).await?;
    let (required_slots, slots_each) =
        (query.slot_layout(&stage_tasks).required(), query.spec().executor_slots());
    let summary = Summary {
        schema: query
            .flow
            .sinks
            .first()
            .map(|sink| types::columns_ddl(sink.schema.fields()))
            .unwrap_or_default(),
        stages: query.stage_statuses(&stage_tasks),
        required_slots,
        executors: executors_for(required_slots, slots_each, query.spec().max_executors()),
        takeover,
    };
    if summary.executors * slots_each < required_slots {
        tracing::warn!(
            "executor.maxCount allows {} of the {required_slots} slots, so the query would wait for ever",
            summary.executors * slots_each
        );
    }
    let text = match arguments.output {
        Output::Json => serde_json::to_string(&summary).map_err(Error::internal)?,
        Output::Table => summary.as_text(&query, slots_each),
    };
    print(&text)
}

/// Variables are read only within `options` and `args`.
fn fill_unset(value: &mut Value, is_expanded: bool) {
    match value {
        Value::String(text) if is_expanded => {
            let or_stand_in =
                |name: &str| process_environment(name).or_else(|| Some(format!("unset-{name}")));
            if let Ok(expanded) = expand(text, &or_stand_in) {
                *text = expanded.replace("$(", "$$(");
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fill_unset(item, is_expanded)),
        Value::Object(fields) => fields
            .iter_mut()
            .for_each(|(name, field)| fill_unset(field, is_expanded || name == "options" || name == "args")),
        _ => {}
    }
}

async fn plan_to_take_over(definition: &Definition, location: &str) -> Result<(Query, Vec<String>)> {
    // A path on the command line starts from the working folder, not from the manifest's.
    let folder = std::env::current_dir().map_err(Error::unavailable)?;
    let location = Definition { places: Places::in_folder(folder), ..definition.clone() }
        .open_checkpoint("--against", location)?;
    let Prospect { query, exists, notes } =
        plan_against(definition, &definition.hold(location.clone())).await?;
    if !exists {
        return Err(Error::invalid(format!("there is no checkpoint at {location}.")));
    }
    tracing::info!("the query can take over {location}");
    Ok((query, notes.into_iter().map(|note| note.text).collect()))
}

impl Summary {
    fn as_text(&self, query: &Query, slots_each: u32) -> String {
        let width = self.stages.iter().map(|stage| stage.name.chars().count()).max().unwrap_or(0);
        let stage =
            |StageStatus { name, tasks }: &StageStatus| format!("{name:width$}  {}", counted(*tasks, "task"));
        let pods = format!(
            "1 driver and {} of {}",
            counted(self.executors, "executor"),
            counted(slots_each, "slot")
        );
        // A single sink's schema is shown already.
        let sinks = query.flow.sinks.iter().filter(|_| query.flow.sinks.len() > 1);
        let sinks = sinks.map(|sink| format!("{}: {}", sink.name, types::columns_ddl(sink.schema.fields())));
        let states = query
            .flow
            .states()
            .map(|state| format!("{}: {}", state.id, state.bound.as_deref().unwrap_or("nothing bounds it")));
        sections(&[
            ("Schema:", vec![self.schema.clone()]),
            ("Stages:", self.stages.iter().map(stage).collect()),
            ("Slots:", vec![self.required_slots.to_string()]),
            ("Pods:", vec![pods]),
            ("Sinks:", sinks.collect()),
            ("State:", states.collect()),
            ("Takeover:", self.takeover.clone().unwrap_or_default()),
        ])
    }
}
