//! Parquet files. A task reads the row groups whose middles lie in its pieces, and only the columns in use.

mod file;

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use rillway_core::source::Chunk;
use rillway_core::{Error, Result, types};

use super::input::Files;
use super::{File, FileFormat, Piece, Scanner, check_options};
use crate::SourceConfig;
use crate::bad_input::{BadInput, MalformedLog};
use crate::formats::batch_of;
use crate::formats::conform::{self, same_name};
use file::ParquetFile;

struct ParquetFiles {
    merges_schemas: bool,
}

pub fn format(config: &SourceConfig) -> Result<Arc<dyn FileFormat>> {
    check_options(&config.options, &[&["mergeSchema"]], &["datetimeRebaseMode", "int96RebaseMode"])?;
    Ok(Arc::new(ParquetFiles { merges_schemas: config.options.boolean("mergeSchema")?.unwrap_or(false) }))
}

impl FileFormat for ParquetFiles {
    fn check(&self, _: &Schema) -> Result<()> {
        Ok(())
    }

    fn infer(&self, sample: &[File], files: Files, _: &BadInput) -> Result<Schema> {
        let mut fields: Vec<FieldRef> = Vec::new();
        for file in sample.iter().take(if self.merges_schemas { usize::MAX } else { 1 }) {
            let Some(file) = ParquetFile::open(&files, file)? else { continue };
            let refuse =
                |problem| Error::invalid(format_args!("`{}` {problem}. Write the schema.", file.name));
            let found = conform::our_fields(file.schema().fields()).map_err(refuse)?;
            conform::merge(&mut fields, &found).map_err(refuse)?;
        }
        Ok(Schema::new(fields))
    }

    fn can_split(&self, _: &str) -> bool {
        true
    }

    fn scanner(
        &self,
        schema: &Schema,
        columns: &[usize],
        files: Files,
        log: MalformedLog,
    ) -> Result<Box<dyn Scanner>> {
        let schema = Arc::new(schema.project(columns)?);
        Ok(Box::new(ParquetScanner {
            schema,
            files,
            bad_input: log.shared,
            pieces: VecDeque::new(),
            open: None,
        }))
    }
}

struct ParquetScanner {
    schema: SchemaRef,
    files: Files,
    bad_input: Arc<BadInput>,
    pieces: VecDeque<Piece>,
    open: Option<OpenPiece>,
}

struct OpenPiece {
    file: ParquetFile,
    /// The file's columns that are read.
    columns: Vec<usize>,
    groups: std::vec::IntoIter<usize>,
    reader: Option<ParquetRecordBatchReader>,
}

impl ParquetScanner {
    fn open(&self, piece: &Piece) -> Result<Option<OpenPiece>> {
        let Some(file) = ParquetFile::open(&self.files, &piece.file)? else { return Ok(None) };
        let stored = file.schema().fields();
        for field in self.schema.fields() {
            if !stored.iter().any(|stored| same_name(stored.name(), field.name())) {
                let column = types::quoted(field.name());
                self.bad_input
                    .advise(format!("some files have no column {column}, so it is null in their rows."));
            }
        }
        let is_wanted = |name| self.schema.fields().iter().any(|field| same_name(field.name(), name));
        let columns = (0..stored.len()).filter(|index| is_wanted(stored[*index].name())).collect();
        Ok(Some(OpenPiece {
            columns,
            groups: file.groups_within(&piece.bytes)?.into_iter(),
            file,
            reader: None,
        }))
    }
}

impl OpenPiece {
    fn next(&mut self, files: &Files, schema: &SchemaRef) -> Result<Option<RecordBatch>> {
        loop {
            if let Some(reader) = &mut self.reader
                && let Some(batch) = self.file.guarded(|| reader.next().transpose())?
            {
                let rows = batch.num_rows();
                let columns =
                    conform::members(batch.schema_ref().fields(), batch.columns(), schema.fields(), rows)
                        .map_err(|problem| {
                            Error::bad_data(format_args!("cannot read `{}`: {problem}.", self.file.name))
                        })?;
                return batch_of(schema, columns, rows).map(Some);
            }
            let Some(group) = self.groups.next() else { return Ok(None) };
            self.reader = self.file.read_group(files, group, &self.columns)?;
        }
    }
}

impl Scanner for ParquetScanner {
    fn begin(&mut self, pieces: Vec<Piece>) {
        self.pieces = pieces.into();
    }

    fn next(&mut self) -> Result<Option<Chunk>> {
        loop {
            if let Some(open) = &mut self.open
                && let Some(batch) = open.next(&self.files, &self.schema)?
            {
                return Ok(Some(Chunk::of(batch)));
            }
            self.open = None;
            let Some(piece) = self.pieces.pop_front() else { return Ok(None) };
            self.open = self.open(&piece)?;
        }
    }
}
