//! Commits files to a table's log. The commit's `txn` holds the number of the next publication, which drops a repeat.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use delta_kernel::committer::FileSystemCommitter;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::expressions::ColumnName;
use delta_kernel::schema::{DataType, StructField, StructType};
use delta_kernel::table_features::{ColumnMappingMode, TableFeature};
use delta_kernel::transaction::create_table::create_table;
use delta_kernel::transaction::data_layout::DataLayout;
use delta_kernel::transaction::{
    CommitResult, Transaction, UpdateTableOperation, UpdateTableTransactionBuilder,
};
use delta_kernel::{EngineData, KernelError, KernelResult, Snapshot, SnapshotRef};
use parking_lot::Mutex;
use percent_encoding::utf8_percent_encode;
use rillway_core::options::Options;
use rillway_core::sink::{Author, Publisher};
use rillway_core::{Error, Result};
use rillway_storage::location::{Location, Places};
use serde_json::{Map, Value, json};

use super::log::{Log, plain};
use super::schema::{Addition, additions, to_arrow, to_kernel};
use crate::files::partition;
use crate::spark_log::{ENCODED_IN_URIS, Part};

const ENGINE: &str = concat!("Rillway/", env!("CARGO_PKG_VERSION"));
/// Each loses a version to another writer, or its answer.
const MOST_ATTEMPTS: usize = 50;
const USUAL_CHECKPOINT_INTERVAL: u64 = 10;

#[derive(Clone)]
pub struct DeltaPublisher {
    pub log: Arc<Log>,
    options: Options,
    adopts: bool,
    /// None for a sink that the manifest no longer has.
    wanted: Option<Wanted>,
    /// The table's columns, when they were last found to fit.
    fitted: Arc<Mutex<Option<Arc<StructType>>>>,
}

/// The rows that the query gives now.
#[derive(Clone)]
pub struct Wanted {
    pub schema: SchemaRef,
    pub partition_by: Vec<String>,
    pub merges: bool,
}

pub fn publisher(options: &Options, places: &Places, _checkpoint: &Location) -> Result<Arc<dyn Publisher>> {
    Ok(Arc::new(DeltaPublisher::new(options, places, None)?))
}

fn application(author: &Author) -> String {
    format!("rillway/{}/{}", author.query_id.as_deref().unwrap_or_default(), author.sink)
}

impl DeltaPublisher {
    pub fn new(options: &Options, places: &Places, wanted: Option<Wanted>) -> Result<Self> {
        Ok(Self {
            log: Log::new(options, places)?,
            options: options.clone(),
            adopts: options.boolean("adopt")? == Some(true),
            wanted,
            fitted: Arc::default(),
        })
    }

    async fn off_runtime<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let own = self.clone();
        self.log.off_runtime(move |_| work(&own)).await
    }

    fn refuse(&self, problem: impl std::fmt::Display) -> Error {
        self.options
            .refuse("path", format_args!("cannot write to the Delta table `{}`: {problem}", self.log.root))
    }

    fn cursor(&self, snapshot: &Snapshot, application: &str) -> Result<Option<u64>> {
        let version = snapshot
            .get_app_id_version(application, self.log.engine()?.as_ref())
            .map_err(self.log.failed("read"))?;
        Ok(version.and_then(|version| version.try_into().ok()))
    }

    fn require_all_made(&self, next: u64, made: u64) -> Result<()> {
        match next >= made || self.adopts {
            true => Ok(()),
            false => Err(self.refuse("it has lost commits of this query. Put them back, or set `adopt: true` to go on without their rows.")),
        }
    }

    /// Refuses a table that cannot take the rows or is another stream's. Returns the cursor, and the columns to add.
    fn admit(
        &self,
        snapshot: &SnapshotRef,
        application: &str,
        wanted: &Wanted,
    ) -> Result<(Option<u64>, Vec<Addition>)> {
        let (cursor, table) = (self.cursor(snapshot, application)?, snapshot.table_configuration());
        if cursor.is_none()
            && !self.adopts
            && let Some(other) = self.log.any_stream(snapshot)?
        {
            return Err(self.refuse(format_args!(
                "it is the output of the query `{other}`. Write to another path, or set `adopt: true`."
            )));
        }
        if table.column_mapping_mode() != ColumnMappingMode::None {
            return Err(self
                .refuse("Rillway does not write with the feature `columnMapping`. Use a table without it."));
        }
        let unsupported = [TableFeature::AllowColumnDefaults, TableFeature::MaterializePartitionColumns];
        if let Some(feature) = unsupported.iter().find(|feature| table.is_feature_supported(feature)) {
            return Err(self.refuse(format_args!(
                "Rillway does not write with the feature `{feature}`. Use a table without it."
            )));
        }
        let stored = table.logical_partition_columns();
        if (!wanted.partition_by.is_empty() && wanted.partition_by != stored)
            || stored.iter().any(|name| wanted.schema.index_of(name).is_err())
        {
            return Err(self.refuse(format_args!(
                "it is partitioned by [{}]. Give the rows those columns, and leave `partitionBy` out.",
                stored.join(", ")
            )));
        }
        let added = to_arrow(&snapshot.schema())
            .and_then(|table| additions(wanted.schema.fields(), table.fields(), &[]));
        let added = added.map_err(|problem| self.refuse(problem))?;
        if let Some((_, field)) = added.first().filter(|_| !wanted.merges) {
            return Err(self.refuse(format_args!(
                "it has no column `{}`. Leave that out, or set `mergeSchema: true`.",
                field.name()
            )));
        }
        // The kernel refuses other features here.
        self.begin(snapshot.clone(), |update| with_columns(update, &added)).map(|_| (cursor, added))
    }

    fn begin(
        &self,
        snapshot: SnapshotRef,
        shape: impl FnOnce(UpdateTableTransactionBuilder) -> UpdateTableTransactionBuilder,
    ) -> Result<Transaction> {
        let update = shape(snapshot.update_table(UpdateTableOperation::StreamingUpdate, ENGINE, true));
        update
            .build(self.log.engine()?.as_ref(), Box::new(FileSystemCommitter::new()))
            .map_err(self.log.failed("write to"))
    }

    pub fn summarised_columns(&self, snapshot: SnapshotRef) -> Result<Vec<ColumnName>> {
        Ok(self.begin(snapshot, |update| update)?.stats_columns())
    }

    /// Returns whether it is known to have landed. If not, the log must be read again.
    fn landed<State>(&self, outcome: KernelResult<CommitResult<State>>) -> Result<bool> {
        match outcome.map_err(plain) {
            Ok(CommitResult::Committed(_)) => Ok(true),
            Ok(CommitResult::Conflicted(_)) | Err(KernelError::TableAlreadyExistsAtPath(_)) => Ok(false),
            Ok(CommitResult::Retryable(retryable)) => Err(self.log.failed("write to")(retryable.error)),
            Err(error) => Err(self.log.failed("write to")(error)),
        }
    }

    fn until_landed(&self, attempt: impl Fn() -> Result<bool>) -> Result<()> {
        for _ in 0..MOST_ATTEMPTS {
            if attempt()? {
                return Ok(());
            }
        }
        Err(Error::unavailable(format_args!(
            "other writers have taken {MOST_ATTEMPTS} versions in a row of the Delta table `{}`",
            self.log.root
        )))
    }

    fn create(&self, application: &str, next: u64, wanted: &Wanted) -> Result<bool> {
        let (engine, schema) =
            (self.log.engine()?.as_ref(), to_kernel(&wanted.schema).map_err(|problem| self.refuse(problem))?);
        let layout = if wanted.partition_by.is_empty() {
            DataLayout::None
        } else {
            DataLayout::partitioned(&wanted.partition_by)
        };
        self.log.missing_folder().map_or(Ok(()), std::fs::create_dir_all).map_err(|error| {
            Error::unavailable(format_args!("cannot create the folder `{}`: {error}", self.log.root))
        })?;
        let creation = create_table(&self.log.url, Arc::new(schema), ENGINE, true)
            .with_data_layout(layout)
            .with_transaction_id(application, next as i64);
        match creation.build(engine, Box::new(FileSystemCommitter::new())).map_err(plain) {
            Err(KernelError::Schema(problem) | KernelError::Generic(problem)) => Err(self.refuse(problem)),
            built => self.landed(built.and_then(|creation| creation.commit(engine))),
        }
    }

    /// Makes the table, or fits it to the rows, and enters the application in it.
    fn take(&self, application: &str, expected: Option<u64>, wanted: &Wanted) -> Result<u64> {
        let next = expected.unwrap_or(0);
        self.until_landed(|| {
            let Some(snapshot) = self.log.latest()? else {
                self.require_all_made(0, next)?;
                return self.create(application, next, wanted);
            };
            let (cursor, added) = self.admit(&snapshot, application, wanted)?;
            self.require_all_made(cursor.unwrap_or(0), next)?;
            if expected.is_some() && cursor > expected && !self.adopts {
                return Err(self.refuse("it has commits that the checkpoint has lost, whose rows would be written again. Put the checkpoint's last records back, or set `adopt: true` to go on."));
            }
            if cursor >= Some(next) && added.is_empty() {
                return Ok(true);
            }
            let next = cursor.unwrap_or(0).max(next) as i64;
            let update = self.begin(snapshot, |update| with_columns(update, &added).with_transaction_id(application, next))?;
            self.landed(update.commit(self.log.engine()?.as_ref()))
        })?;
        let snapshot = self.log.require_latest()?;
        *self.fitted.lock() = Some(snapshot.schema());
        Ok(self.cursor(&snapshot, application)?.unwrap_or(next))
    }

    fn append(&self, application: &str, number: u64, parts: &[Part]) -> Result<()> {
        self.until_landed(|| {
            let snapshot = self.log.latest()?;
            let cursor =
                snapshot.as_ref().map(|snapshot| self.cursor(snapshot, application)).transpose()?.flatten();
            let Some(snapshot) = snapshot.filter(|_| cursor == Some(number)) else {
                return if cursor > Some(number) {
                    Ok(true)
                } else {
                    self.require_all_made(number, number + 1).map(|()| true)
                };
            };
            let has_changed = self.fitted.lock().as_ref().is_some_and(|fitted| *fitted != snapshot.schema());
            if let Some(wanted) = self.wanted.as_ref().filter(|_| has_changed) {
                return self.take(application, Some(number), wanted).map(|_| false);
            }
            let mut update = self.begin(snapshot.clone(), |update| {
                update.with_blind_append().with_transaction_id(application, number as i64 + 1)
            })?;
            update.add_files(self.described(&update, &snapshot, parts)?);
            let has_landed = self.landed(update.commit(self.log.engine()?.as_ref()))?;
            if has_landed && let Err(error) = self.write_checkpoint() {
                tracing::warn!(
                    "{error}. Until a later checkpoint of its log succeeds, the table opens more slowly."
                );
            }
            Ok(has_landed)
        })
    }

    fn write_checkpoint(&self) -> Result<()> {
        let snapshot = self.log.require_latest()?;
        let interval =
            snapshot.table_properties().checkpoint_interval.map_or(USUAL_CHECKPOINT_INTERVAL, u64::from);
        if snapshot.version() - snapshot.log_segment().checkpoint_version.unwrap_or(0) >= interval {
            snapshot.checkpoint(self.log.engine()?.as_ref(), None).map_err(self.log.failed("checkpoint"))?;
        }
        Ok(())
    }

    /// As the kernel takes added files.
    fn described(
        &self,
        update: &Transaction,
        snapshot: &Snapshot,
        parts: &[Part],
    ) -> Result<Box<dyn EngineData>> {
        let (table, failed, mut lines) = (snapshot.schema(), self.log.failed("write to"), Vec::new());
        for Part { path, size, modified_ms, summary } in parts {
            let partition = partition::parse(path.rsplit_once('/').unwrap_or_default().0.split('/'));
            if !partition.iter().map(|(name, _)| name).eq(update.logical_partition_columns()) {
                return Err(self.refuse("its partitioning has changed under a commit's files. Restore the table's earlier version."));
            }
            let values = partition.into_iter().map(|(name, value)| {
                // Without a zone, a reader would take its own.
                let is_instant =
                    table.field(&name).is_some_and(|field| *field.data_type() == DataType::TIMESTAMP);
                (
                    name,
                    json!(value.map(|value| if is_instant {
                        value.replacen(' ', "T", 1) + "Z"
                    } else {
                        value
                    })),
                )
            });
            let (path, values) = (
                json!(utf8_percent_encode(path, ENCODED_IN_URIS).to_string()),
                json!(Map::from_iter(values)),
            );
            let stats = summary.as_ref().and_then(Value::as_str).unwrap_or("null");
            lines.push(format!(r#"{{"path":{path},"partitionValues":{values},"size":{size},"modificationTime":{modified_ms},"stats":{stats}}}"#));
        }
        let stats =
            StructField::nullable("stats", StructType::clone(&*update.stats_schema().map_err(&failed)?));
        let schema = StructType::try_new(
            update
                .add_files_schema()
                .fields()
                .filter(|field| field.name() != "stats")
                .cloned()
                .chain([stats]),
        );
        let lines = ArrowEngineData::new(RecordBatch::try_from_iter([(
            "line",
            Arc::new(StringArray::from(lines)) as ArrayRef,
        )])?);
        self.log
            .engine()?
            .json_handler()
            .parse_json(Box::new(lines), Arc::new(schema.map_err(&failed)?))
            .map_err(failed)
    }
}

fn with_columns(update: UpdateTableTransactionBuilder, added: &[Addition]) -> UpdateTableTransactionBuilder {
    added
        .iter()
        .fold(update, |update, (parent, field)| update.add_column_at(ColumnName::new(parent), field.clone()))
}

#[async_trait]
impl Publisher for DeltaPublisher {
    fn target(&self) -> String {
        self.options.identity_of_path("path")
    }

    /// The table itself says how it is partitioned.
    fn layout(&self) -> String {
        "a table".to_owned()
    }

    async fn check(&self, author: &Author, made: u64) -> Result<()> {
        let application = application(author);
        self.off_runtime(move |own| {
            let admitted = own
                .log
                .latest()?
                .zip(own.wanted.as_ref())
                .map(|(snapshot, wanted)| own.admit(&snapshot, &application, wanted));
            own.require_all_made(admitted.transpose()?.and_then(|(cursor, _)| cursor).unwrap_or(0), made)
        })
        .await
    }

    async fn claim(&self, author: &Author, expected: Option<u64>) -> Result<u64> {
        let (application, wanted) = (
            application(author),
            self.wanted.clone().ok_or_else(|| Error::internal("a dropped sink claimed its table"))?,
        );
        self.off_runtime(move |own| own.take(&application, expected, &wanted)).await
    }

    async fn publish(&self, author: &Author, number: u64, parts: &[Value]) -> Result<()> {
        let (application, parts) = (application(author), Part::of_commit(parts)?);
        self.off_runtime(move |own| own.append(&application, number, &parts)).await
    }

    /// Spark's `txn` holds its query's id and its batch.
    async fn last_batch_of_spark(&self, query_id: &str) -> Result<Option<u64>> {
        let query_id = query_id.to_owned();
        self.off_runtime(move |own| {
            Ok(own.log.latest()?.map(|snapshot| own.cursor(&snapshot, &query_id)).transpose()?.flatten())
        })
        .await
    }
}
