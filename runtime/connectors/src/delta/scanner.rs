//! Reads data files into rows: with their partition values, under their logical names, and without deleted rows.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use delta_kernel::engine::arrow_data::EngineDataArrowExt;
use delta_kernel::expressions::Scalar;
use delta_kernel::scan::state::{DvInfo, transform_to_logical};
use delta_kernel::schema::{SchemaRef as KernelSchema, StructField, StructType};
use delta_kernel::{Expression, ExpressionRef, FileDataReadResultIterator, FileMeta, KernelResult, Snapshot};
use rillway_core::Result;

use super::log::{DataFile, Log};
use super::schema::{conformed, read_columns};

pub struct Scanner {
    log: Arc<Log>,
    output: SchemaRef,
    logical: StructType,
    /// What is read from files.
    physical: KernelSchema,
    /// For each logical column: its name in files or in the log, and whether it is a partition's.
    origins: Vec<(String, bool)>,
    files: VecDeque<DataFile>,
    open: Option<Open>,
}

struct Open {
    batches: FileDataReadResultIterator,
    transform: ExpressionRef,
    /// Whether each row still counts. Those past its end do.
    live: std::vec::IntoIter<bool>,
}

impl Scanner {
    pub fn new(log: Arc<Log>, snapshot: &Snapshot, output: SchemaRef) -> Result<Self> {
        let (table, configuration) = (snapshot.schema(), snapshot.table_configuration());
        let mut fields = read_columns(&table, &output).map_err(|problem| log.misfit(problem))?;
        let is_partition =
            |field: &StructField| configuration.logical_partition_columns().contains(field.name());
        // Only a column that is read tells how many rows a file has.
        if fields.iter().all(is_partition) {
            fields.extend(table.fields().find(|field| !is_partition(field)).cloned());
        }
        let mode = configuration.column_mapping_mode();
        let origins =
            fields.iter().map(|field| (field.physical_name(mode).to_owned(), is_partition(field))).collect();
        let in_files = fields.iter().filter(|field| !is_partition(field)).cloned();
        let physical = StructType::try_new(in_files)
            .and_then(|schema| schema.make_physical(mode))
            .map_err(log.failed("read"))?;
        let logical = StructType::try_new(fields).map_err(log.failed("read"))?;
        Ok(Self {
            log,
            output,
            logical,
            physical: Arc::new(physical),
            origins,
            files: VecDeque::new(),
            open: None,
        })
    }

    pub fn begin(&mut self, files: Vec<DataFile>) {
        self.files = files.into();
    }

    pub fn next(&mut self) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(Open { batches, transform, live }) = &mut self.open
                && let Some(batch) = batches.next()
            {
                let engine = self.log.engine()?.as_ref();
                let rows = batch.and_then(|batch| {
                    transform_to_logical(
                        engine,
                        batch,
                        &self.physical,
                        &self.logical,
                        Some(transform.clone()),
                    )
                });
                let mut rows = rows.try_into_record_batch().map_err(self.log.failed("read"))?;
                if live.len() > 0 {
                    let kept: Vec<bool> = live.chain(std::iter::repeat(true)).take(rows.num_rows()).collect();
                    rows = filter_record_batch(&rows, &BooleanArray::from(kept))?;
                }
                return conformed(&rows, &self.output).map(Some).map_err(|problem| self.log.misfit(problem));
            }
            self.open = None;
            let Some(file) = self.files.pop_front() else { return Ok(None) };
            self.open = Some(self.open(file)?);
        }
    }

    fn open(&self, file: DataFile) -> Result<Open> {
        let (log, engine) = (&self.log, self.log.engine()?.as_ref());
        let is_in_store = |location: &url::Url| {
            location.host() == log.url.host() && location.username() == log.url.username()
        };
        let location = log.url.join(&file.path).ok().filter(is_in_store).ok_or_else(|| {
            log.misfit(format!(
                "its file `{}` is in another bucket, as a shallow clone's are. Read a deep clone.",
                file.path
            ))
        })?;
        let transform = self.transform(&file).map_err(log.failed("read"))?;
        let vector = log
            .parse::<Option<DeletionVectorDescriptor>>(file.deletion_vector)?
            .map(DvInfo::from)
            .unwrap_or_default();
        let live = vector
            .get_selection_vector(engine, &log.url)
            .map_err(log.failed("read"))?
            .unwrap_or_default()
            .into_iter();
        let meta = FileMeta { location, last_modified: file.modification_time, size: file.size };
        let batches = engine
            .parquet_handler()
            .read_parquet_files(&[meta], self.physical.clone(), None)
            .map_err(log.failed("read"))?;
        Ok(Open { batches, transform, live })
    }

    fn transform(&self, file: &DataFile) -> KernelResult<ExpressionRef> {
        let columns = self.logical.fields().zip(&self.origins).map(|(field, (name, is_partition))| {
            let written = file.partition_values.get(name).and_then(Option::as_deref);
            Ok(match written.zip(field.data_type().as_primitive_opt()) {
                _ if !is_partition => Expression::column([name]),
                Some((text, kind)) => Expression::literal(kind.parse_scalar(text)?),
                None => Expression::literal(Scalar::Null(field.data_type().clone())),
            })
        });
        Ok(Arc::new(Expression::struct_from(columns.collect::<KernelResult<Vec<_>>>()?)))
    }
}
