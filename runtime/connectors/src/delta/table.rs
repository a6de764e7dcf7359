//! A static table: all rows of one version.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use async_trait::async_trait;
use delta_kernel::SnapshotRef;
use rillway_core::Result;
use rillway_core::table::Table;

use super::log::{self, Log};
use super::scanner::Scanner;
use super::schema::to_arrow;
use crate::SourceConfig;
use crate::formats::conform::our_fields;
use crate::options::check_names;
use crate::tables::Loaded;

const VERSION: &str = "versionAsOf";

#[derive(Clone)]
struct DeltaTable {
    log: Arc<Log>,
    version: Option<u64>,
    subject: String,
    schema: SchemaRef,
}

pub fn table(config: SourceConfig) -> Result<Arc<dyn Table>> {
    check_names(&config.options, &[log::OPTIONS, &[VERSION]], &[&["timestampAsOf"]])?;
    Ok(Arc::new(DeltaTable {
        log: Log::new(&config.options, config.places)?,
        version: config.options.integer(VERSION, 0..=u64::MAX)?,
        subject: format!("table `{}`", config.name),
        schema: config.require_schema()?,
    }))
}

pub async fn find_schema(config: &SourceConfig<'_>) -> Result<SchemaRef> {
    let (log, version) =
        (Log::new(&config.options, config.places)?, config.options.integer(VERSION, 0..=u64::MAX)?);
    let snapshot = log.off_runtime(move |log| snapshot_at(log, version)).await?;
    let fields = to_arrow(&snapshot.schema()).and_then(|schema| {
        our_fields(schema.fields()).map_err(|problem| format!("it {problem}. Write a `schema` without it."))
    });
    Ok(Arc::new(Schema::new(fields.map_err(|problem| log.misfit(problem))?)))
}

fn snapshot_at(log: &Log, version: Option<u64>) -> Result<SnapshotRef> {
    let Some(version) = version else { return log.require_latest() };
    // The latest version only explains a failure: it may be unreadable where this one is not.
    log.at(version).or_else(|error| {
        let latest = log.require_latest()?.version();
        Err(if version > latest { log.ends_before(VERSION, latest) } else { error })
    })
}

#[async_trait]
impl Table for DeltaTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    async fn load(&self) -> Result<Vec<RecordBatch>> {
        let Self { log: shared, version, subject, schema } = self.clone();
        let read = move |log: &Log| {
            let snapshot = snapshot_at(log, version)?;
            let (mut scanner, mut rows) = (Scanner::new(shared, &snapshot, schema)?, Loaded::new(&subject));
            scanner.begin(log.files(snapshot)?);
            while let Some(batch) = scanner.next()? {
                rows.push(batch)?;
            }
            Ok(rows.finish())
        };
        self.log.off_runtime(read).await
    }
}
