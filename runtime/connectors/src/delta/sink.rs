//! The `delta` sink. Tasks write Parquet as the file sink does, with statistics, and a commit adds it to the log.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use chrono_tz::Tz;
use delta_kernel::FilteredEngineData;
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::expressions::ColumnName;
use delta_kernel::schema::StructType;
use delta_kernel_default_engine::stats::FileStatsAccumulator;
use rillway_core::sink::{Publisher, Sink, SinkWriter, Staging, WriterContext};
use rillway_core::{Error, Result};
use serde_json::Value;

use super::log::{self, Log};
use super::publisher::{DeltaPublisher, Wanted};
use super::schema::{to_arrow, to_kernel};
use crate::SinkConfig;
use crate::file_sink::parquet::{self, Parquet};
use crate::file_sink::{self, Encoding, FileWriter, Layout, OpenFile};
use crate::options::check_names;

const OPTIONS: &[&str] = &["partitionBy", "mergeSchema", "maxRecordsPerFile", "compression", "adopt"];
const UNSUPPORTED: &[&str] =
    &["optimizeWrite", "overwriteSchema", "replaceWhere", "txnAppId", "txnVersion", "userMetadata"];

struct DeltaSink {
    written_path: String,
    schema: SchemaRef,
    parquet: Parquet,
    most_rows: usize,
    publisher: Arc<DeltaPublisher>,
}

pub fn sink(config: SinkConfig) -> Result<Arc<dyn Sink>> {
    let SinkConfig { options, schema, .. } = &config;
    check_names(options, &[log::OPTIONS, OPTIONS], &[UNSUPPORTED])?;
    let partition_by = file_sink::check_rows(&config)?
        .into_iter()
        .map(|column| schema.field(column).name().clone())
        .collect();
    let parquet = parquet::configured(&config, schema.clone())?;
    let wanted = Wanted {
        schema: schema.clone(),
        partition_by,
        merges: options.boolean("mergeSchema")? == Some(true),
    };
    Ok(Arc::new(DeltaSink {
        written_path: options.as_written("path").unwrap_or_default().to_owned(),
        schema: schema.clone(),
        parquet,
        most_rows: file_sink::most_rows(options)?,
        publisher: Arc::new(DeltaPublisher::new(options, config.places, Some(wanted))?),
    }))
}

impl Sink for DeltaSink {
    fn description(&self) -> String {
        format!("DeltaSink[{}]", self.written_path)
    }

    fn exclusive_target(&self) -> Option<(String, &'static str)> {
        Some((format!("`{}`", self.publisher.log.root.canonical()), "path"))
    }

    fn publisher(&self) -> Option<Arc<dyn Publisher>> {
        Some(self.publisher.clone())
    }

    /// The driver has made the table, or fitted it to the rows.
    fn writer(&self, context: WriterContext) -> Result<Box<dyn SinkWriter>> {
        let (log, snapshot) = (self.publisher.log.clone(), self.publisher.log.require_latest()?);
        let partition_by = snapshot.table_configuration().logical_partition_columns().iter();
        let partition_columns =
            partition_by.map(|name| self.schema.index_of(name)).collect::<Result<Vec<_>, _>>()?;
        let data_columns = Vec::from_iter(
            (0..self.schema.fields().len()).filter(|column| !partition_columns.contains(column)),
        );
        let schema = Arc::new(self.schema.project(&data_columns)?);
        let encoding = Arc::new(Summarised {
            columns: self.publisher.summarised_columns(snapshot.clone())?,
            physical: to_kernel(&schema).map_err(Error::internal)?,
            parquet: Arc::new(Parquet { schema, ..self.parquet.clone() }),
            log: log.clone(),
        });
        let layout = Layout {
            root: log.root.clone(),
            encoding,
            partition_columns,
            data_columns,
            most_rows: self.most_rows,
            zone: Tz::UTC,
        };
        let table = to_arrow(&snapshot.schema()).map_err(Error::internal)?;
        Ok(Box::new(Writer { files: FileWriter::new(Arc::new(layout), context), table }))
    }
}

struct Writer {
    files: FileWriter,
    table: Schema,
}

impl SinkWriter for Writer {
    fn write(&mut self, batch_id: u64, rows: &RecordBatch) -> Result<()> {
        for (field, column) in rows.schema_ref().fields().iter().zip(rows.columns()) {
            if self.table.field_with_name(field.name()).is_ok_and(|stored| has_forbidden_null(stored, column))
            {
                return Err(Error::bad_data(format_args!(
                    "a row has a null in `{}`, where the Delta table says NOT NULL. Fill it in, or leave such rows out.",
                    field.name()
                )));
            }
        }
        self.files.write(batch_id, rows)
    }

    fn flush(&mut self, batch_id: u64) -> Result<()> {
        self.files.flush(batch_id)
    }

    fn stage(&mut self) -> Result<Option<Staging>> {
        self.files.stage()
    }
}

fn has_forbidden_null(stored: &Field, column: &dyn Array) -> bool {
    fn is_strict(field: &Field) -> bool {
        !field.is_nullable() || inner(field).iter().any(|inner| is_strict(inner))
    }
    fn inner(field: &Field) -> &[Arc<Field>] {
        match field.data_type() {
            DataType::Struct(members) => members,
            DataType::List(element) => std::slice::from_ref(element),
            DataType::Map(entries, _) => &inner(entries)[1..],
            _ => &[],
        }
    }
    // What lies under a null is not there.
    let below = |row: usize| match column.data_type() {
        DataType::Struct(_) => inner(stored).iter().any(|member| {
            column
                .as_struct()
                .column_by_name(member.name())
                .is_some_and(|values| has_forbidden_null(member, &values.slice(row, 1)))
        }),
        DataType::List(_) => has_forbidden_null(&inner(stored)[0], &column.as_list::<i32>().value(row)),
        _ => has_forbidden_null(&inner(stored)[0], column.as_map().value(row).column(1)),
    };
    (!stored.is_nullable() && column.logical_null_count() > 0)
        || (inner(stored).iter().any(|inner| is_strict(inner))
            && (0..column.len()).any(|row| column.is_valid(row) && below(row)))
}

/// Parquet, with the statistics by which readers pass over files.
struct Summarised {
    parquet: Arc<Parquet>,
    columns: Vec<ColumnName>,
    physical: StructType,
    log: Arc<Log>,
}

struct SummarisedFile {
    file: Box<dyn OpenFile>,
    statistics: Option<FileStatsAccumulator>,
    log: Arc<Log>,
}

impl Encoding for Summarised {
    fn extension(&self) -> String {
        self.parquet.extension()
    }

    fn open(self: Arc<Self>) -> Result<Box<dyn OpenFile>> {
        let statistics = Some(FileStatsAccumulator::new(&self.columns, &self.physical));
        Ok(Box::new(SummarisedFile { file: self.parquet.clone().open()?, statistics, log: self.log.clone() }))
    }
}

impl OpenFile for SummarisedFile {
    fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        self.statistics
            .iter_mut()
            .try_for_each(|statistics| statistics.merge(rows))
            .map_err(Error::internal)?;
        self.file.write(rows)
    }

    fn memory_bytes(&self) -> usize {
        self.file.memory_bytes()
    }

    fn summary(&mut self) -> Result<Option<Value>> {
        let row = self
            .statistics
            .take()
            .map(FileStatsAccumulator::finish)
            .transpose()
            .map_err(Error::internal)?
            .flatten();
        let Some(row) = row else { return Ok(None) };
        let data = FilteredEngineData::with_all_rows_selected(Box::new(ArrowEngineData::new(row.into())));
        // As text, since a wide decimal would lose digits as a number.
        let text = delta_kernel::engine::to_json_bytes([Ok(data)].into_iter())
            .map_err(self.log.failed("write to"))?;
        Ok(Some(String::from_utf8_lossy(&text).trim_end().into()))
    }

    fn finish(self: Box<Self>) -> Result<Vec<u8>> {
        self.file.finish()
    }
}
