//! From a checkpoint's head to the record that a query goes on from: before a run, and at its start.

use std::collections::BTreeMap;

use rillway_core::Result;
use rillway_core::sink::Author;
use rillway_crds::checkpoint::{Checkpointing, Restore};
use rillway_storage::checkpoint::{Checkpoint, Inspected, Recovered};
use rillway_storage::location::Location;
use rillway_storage::log::Log;
use rillway_storage::record::{OutputRecord, Record};
use rillway_storage::restore;
use uuid::Uuid;

use super::from_spark::Cutover;
use super::inputs::Input;
use super::takeover::{Note, take_over};
use crate::definition::{Definition, options_at};
use crate::query::Query;

/// A query that has been planned to go on from a checkpoint.
pub struct Prospect {
    pub query: Query,
    /// Whether there is anything to go on from.
    pub exists: bool,
    pub notes: Vec<Note>,
}

/// Learns all that the checkpoint and the sinks' targets could refuse a query for. It only reads.
pub async fn plan_against(definition: &Definition, checkpoint: &Checkpoint) -> Result<Prospect> {
    // Where nothing else can change the plan, a wrong query is refused even if the store is away.
    let planned = (!definition.is_incomplete()?).then(|| Query::plan(definition.clone())).transpose()?;
    let Inspected { query_id, head } = checkpoint.inspect().await?;
    let (mut exists, mut head, mut notes) = (head.is_some(), head.unwrap_or_default(), Vec::new());
    let due = due_restore(definition, checkpoint.location(), &head)?;
    if let Some((restore, from)) = &due {
        (exists, head) = (true, restore::resolve(restore, from, &head).await?);
    }
    let query = match planned {
        Some(query) => query,
        None => Query::plan(definition.completed(&head).await?)?,
    };
    if let Some((restore, from)) = &due {
        let text = match &restore.from_spark {
            Some(spark) => Cutover::survey(&query, spark).await?.describe(&restore.id),
            None => describe(restore, from, &head),
        };
        notes.push(Note { text, is_change: true });
    }
    notes.extend(take_over(&query, &head)?.notes);
    match check_targets(&query, query_id, &head).await {
        // Another driver of this query may have made the checkpoint since, and claimed them.
        Err(_) if query_id.is_none() => {
            check_targets(&query, checkpoint.inspect().await?.query_id, &head).await?
        }
        checked => checked?,
    }
    Ok(Prospect { query, exists, notes })
}

async fn check_targets(query: &Query, query_id: Option<Uuid>, head: &Record) -> Result<()> {
    for sink in &query.sinks {
        if let Some(publisher) = sink.connector.publisher() {
            let output = head.output_to(&sink.name, &publisher.target());
            let made = output.map_or(0, |output| output.next - u64::from(output.pending.is_some()));
            publisher.check(&author(query_id, &sink.name), made).await?;
        }
    }
    Ok(())
}

/// A run that holds the checkpoint, and has recorded all that must be before its first read.
pub struct Recovery {
    pub query_id: Uuid,
    pub log: Log,
    pub record: Record,
    pub inputs: Vec<Input>,
}

/// Fences all earlier runs and finishes what the last one left. `placement` is by stage and task.
pub async fn recover(
    query: &Query,
    checkpoint: &mut Checkpoint,
    placement: &[Vec<usize>],
) -> Result<Recovery> {
    let Recovered { query_id, head, mut log } = checkpoint.begin_run().await?;
    let mut head = head.unwrap_or_default();
    publish(query, query_id, &mut head.outputs).await?;
    let mut record = match due_restore(&query.definition, log.location(), &head)? {
        None => take_over(query, &head)?.record,
        Some((restore, from)) => {
            let mut record = take_over(query, &restore::resolve(&restore, &from, &head).await?)?.record;
            if restore.from.is_some() {
                restore::copy_files(&mut record, &from, &mut log).await?;
            }
            if let Some(spark) = &restore.from_spark {
                Cutover::survey(query, spark).await?.enter(query, &mut record, &mut log).await?;
            }
            record
        }
    };
    let mut inputs = Vec::new();
    for (source, stage) in query.read_sources() {
        inputs.push(Input::open(query, source, placement[stage].len(), &mut record).await?);
    }
    record.outputs = claim(query, query_id, &head).await?;
    let settled = |record: &Record| {
        (record.sources.clone(), record.schemas.clone(), record.outputs.clone(), record.restores.len())
    };
    if settled(&record) != settled(&head) {
        log.append(&record).await?;
        log.fence.check().await?;
    }
    Ok(Recovery { query_id, log, record, inputs })
}

/// Makes each pending publication. The record that holds them is durable, and its run was checked after that.
pub async fn publish(
    query: &Query,
    query_id: Uuid,
    outputs: &mut BTreeMap<String, OutputRecord>,
) -> Result<()> {
    let publish_one = async |(name, output): (&String, &mut OutputRecord)| {
        let Some(pending) = output.pending.take() else { return Ok(()) };
        let present =
            query.sinks.iter().find(|sink| sink.name == *name).and_then(|sink| sink.connector.publisher());
        // The manifest's own options come first, since their credentials are the newest.
        let publisher = match present.filter(|publisher| publisher.target() == output.target) {
            Some(publisher) => publisher,
            None => {
                let place = format!("the checkpoint's last commit to the sink `{name}`");
                let options = options_at(&place, &pending.options)?;
                rillway_connectors::publisher(
                    &place,
                    &output.format,
                    &options,
                    &query.definition.places,
                    query.require_checkpoint()?,
                )?
            }
        };
        publisher.publish(&author(Some(query_id), name), output.next - 1, &pending.parts).await
    };
    let mut publications = Vec::new();
    outputs.iter_mut().for_each(|output| publications.push(publish_one(output)));
    futures::future::try_join_all(publications).await.map(drop)
}

async fn claim(query: &Query, query_id: Uuid, head: &Record) -> Result<BTreeMap<String, OutputRecord>> {
    let mut outputs = BTreeMap::new();
    for sink in &query.sinks {
        let Some(publisher) = sink.connector.publisher() else { continue };
        let target = publisher.target();
        let expected = head.output_to(&sink.name, &target).map(|output| output.next);
        let next = publisher.claim(&author(Some(query_id), &sink.name), expected).await?;
        outputs.insert(
            sink.name.clone(),
            OutputRecord {
                format: sink.format.clone(),
                target,
                layout: publisher.layout(),
                next,
                pending: None,
            },
        );
    }
    Ok(outputs)
}

fn author(query_id: Option<Uuid>, sink: &str) -> Author {
    Author { query_id: query_id.map(|id| id.to_string()), sink: sink.to_owned() }
}

/// The manifest's restore unless it has been applied, with the checkpoint that keeps its commit.
fn due_restore(
    definition: &Definition,
    own: &Location,
    head: &Record,
) -> Result<Option<(Restore, Location)>> {
    let restore = Checkpointing::of(definition.manifest.spec.checkpoint.as_ref())?.restore;
    let Some(restore) = restore.filter(|restore| !head.restores.contains(&restore.id)) else {
        return Ok(None);
    };
    let from = restore.from.as_deref().map_or_else(
        || Ok(own.clone()),
        |from| definition.open_checkpoint("spec.checkpoint.restore.from", from),
    )?;
    Ok(Some((restore, from)))
}

fn describe(restore: &Restore, from: &Location, record: &Record) -> String {
    match record.committed {
        Some(commit) => {
            format!("the restore `{}` goes back to commit {} of {from}", restore.id, commit.batch_id)
        }
        None => format!("the restore `{}` starts over", restore.id),
    }
}
