//! `restore.fromSpark`: goes on where a stopped Spark query ended.

use rillway_core::entries::Due;
use rillway_core::key_group::{KeyGroup, KeyGroups};
use rillway_core::source::{Position, SparkSource};
use rillway_core::state::Change;
use rillway_core::{Error, Result};
use rillway_storage::changelog::{ChangelogWriter, Logged};
use rillway_storage::contents::{Contents, StateFile};
use rillway_storage::log::Log;
use rillway_storage::record::{Record, SourceRecord};
use rillway_storage::restore;
use rillway_storage::spark::SparkCheckpoint;

use crate::query::Query;

const PLACE: &str = "spec.checkpoint.restore.fromSpark";

pub struct Cutover {
    /// Spark's last whose rows are in the output.
    batch: u64,
    /// Each source's index, with its position and state.
    sources: Vec<(usize, Position, Vec<Change>)>,
}

impl Cutover {
    /// It only reads.
    pub async fn survey(query: &Query, location: &str) -> Result<Self> {
        let spark = SparkCheckpoint::open(query.definition.open_checkpoint(PLACE, location)?)
            .await
            .map_err(placed)?;
        let own_state =
            query.flow.states().next().map(|state| format!("this query has the state `{}`", state.id));
        if let Some(problem) = own_state.or(spark.has_state.then(|| "the Spark query has state".to_owned())) {
            return Err(refuse(format_args!(
                "{problem}, and Spark's state is not imported. Remove `restore` and read the input again from far enough back \
                 (`startingTimestamp`) into a new output, or run both queries until this one's windows are whole. A \
                 `transformWithState` can also start from Spark's state, exported as its `initialState` table."
            )));
        }
        let batch = last_batch(query, &spark).await?;
        Ok(Self { batch, sources: pair(query, spark.sources_after(batch).await?)? })
    }

    pub fn describe(&self, id: &str) -> String {
        format!("the restore `{id}` goes on after Spark's batch {}", self.batch)
    }

    /// Stores the sources' state, and enters it in a record that has none.
    pub async fn enter(self, query: &Query, record: &mut Record, log: &mut Log) -> Result<()> {
        restore::begin_log(log).await?;
        record.next_batch_id = record.next_batch_id.max(self.batch + 1);
        for (index, position, changes) in self.sources {
            let (source, mut writer) = (&query.sources[index], ChangelogWriter::new(KeyGroups::ALL));
            for Change { key, value } in &changes {
                writer.push(KeyGroup::of(key), Logged { key, value: value.as_deref(), due: Due::NEVER });
            }
            let mut contents = Contents { entries: changes.len() as u64, ..Contents::default() };
            if let Some(changelog) = writer.finish() {
                let file = StateFile::new(log.run(), &changelog);
                log.location().put(&file.path, changelog.bytes.into()).await?;
                contents.files.push(file);
            }
            let (format, identity) = (source.format.clone(), source.connector.identity());
            record.sources.insert(source.name.clone(), SourceRecord { format, identity, position, contents });
        }
        Ok(())
    }
}

/// Spark publishes a batch before it commits it, and may have ended in between.
async fn last_batch(query: &Query, spark: &SparkCheckpoint) -> Result<u64> {
    let mut published = None;
    for publisher in query.sinks.iter().filter_map(|sink| sink.connector.publisher()) {
        published = published.max(publisher.last_batch_of_spark(&spark.query_id).await?);
    }
    if let Some(batch) = published.filter(|_| published > spark.planned) {
        return Err(refuse(format_args!(
            "the output holds Spark's batch {batch}, which this checkpoint never planned. Stop the Spark query, and name the \
             checkpoint with which it wrote that output."
        )));
    }
    published.max(spark.committed).ok_or_else(|| {
        refuse("the Spark query has committed no batch. Remove `restore`, and say in the sources' options where to start.")
    })
}

/// Spark numbers sources by their place in its plan, so they are told apart by what they have read.
fn pair(query: &Query, mut of_spark: Vec<SparkSource>) -> Result<Vec<(usize, Position, Vec<Change>)>> {
    // One that has read nothing could be any.
    of_spark.sort_by_key(|source| source.offset.is_null());
    let (mut unpaired, mut paired) = (query.read_sources(), Vec::new());
    for spark in of_spark {
        let mut successors = unpaired
            .iter()
            .filter_map(|(index, _)| Some((*index, query.sources[*index].connector.succeed(&spark)?)));
        let succeeded = successors.next();
        if let Some(((one, _), (other, _))) =
            succeeded.as_ref().zip(successors.next()).filter(|_| !spark.offset.is_null())
        {
            return Err(refuse(format_args!(
                "`{}` and `{}` both read what one source of Spark's has read. Leave one out until the first commit here.",
                query.sources[*one].name, query.sources[other].name
            )));
        }
        let Some((index, (position, changes))) = succeeded else {
            let input = spark
                .files
                .first()
                .map_or_else(|| format!("a source up to `{}`", spark.offset), |(uri, _)| format!("`{uri}`"));
            return Err(refuse(format_args!(
                "the Spark query has read {input}, and no source here reads the same. Give each Kafka or file source the same \
                 topics or path as in Spark. Other formats cannot be taken over."
            )));
        };
        unpaired.retain(|(other, _)| *other != index);
        paired.push((index, position, changes));
    }
    match unpaired.first() {
        Some((index, _)) => Err(refuse(format_args!(
            "the Spark query has no source like `{}`. Add it after the first commit here.",
            query.sources[*index].name
        ))),
        None => Ok(paired),
    }
}

fn refuse(problem: impl std::fmt::Display) -> Error {
    placed(Error::invalid(problem))
}

fn placed(error: Error) -> Error {
    error.at(PLACE)
}
