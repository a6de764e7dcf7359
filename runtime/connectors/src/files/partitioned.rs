//! Joins the columns of files with those of their partition folders.

use std::iter::Peekable;
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array, new_null_array};
use arrow::compute::take;
use arrow::datatypes::{Field, SchemaRef};
use rillway_core::source::Chunk;
use rillway_core::waiter::Waiter;
use rillway_core::{Error, Result, types};

use super::dataset::Dataset;
use super::partition::Partition;
use super::{Piece, Scanner};
use crate::bad_input::MalformedLog;
use crate::formats::batch_of;
use crate::formats::conform::same_name;
use crate::formats::csv::single_value;

/// A column comes from a file's folders if one of them has its name, and else from the file.
pub struct PartitionedScanner {
    dataset: Dataset,
    schema: SchemaRef,
    columns: Vec<usize>,
    output: SchemaRef,
    waiter: Waiter,
    pieces: Peekable<std::vec::IntoIter<Piece>>,
    /// The schema's columns that are read from files, and their scanner.
    inner: Option<(Vec<usize>, Box<dyn Scanner>)>,
    /// For each of `columns`, one value if it comes from the folders.
    constants: Vec<Option<ArrayRef>>,
}

impl PartitionedScanner {
    pub(super) fn new(
        dataset: Dataset,
        schema: SchemaRef,
        columns: &[usize],
        waiter: Waiter,
    ) -> Result<Self> {
        Ok(Self {
            dataset,
            output: Arc::new(schema.project(columns)?),
            schema,
            columns: columns.to_vec(),
            waiter,
            pieces: Vec::new().into_iter().peekable(),
            inner: None,
            constants: Vec::new(),
        })
    }

    /// Starts on a piece, and on those after it that have the same partition.
    fn enter(&mut self, first: Piece) -> Result<()> {
        let folder = &self.dataset.folder;
        let (partition, name) = (folder.partition_of(&first.file), folder.name_of(&first.file));
        let mut pieces = vec![first];
        while let Some(piece) = self.pieces.next_if(|piece| folder.partition_of(&piece.file) == partition) {
            pieces.push(piece);
        }
        let fields = self.schema.fields();
        if let Some((key, _)) =
            partition.iter().find(|(key, _)| !fields.iter().any(|field| same_name(field.name(), key)))
        {
            self.dataset.bad_input.advise(format!(
                "the partition folders `{key}=...` give no column, since there were none when the schema was \
                 settled. Add {} to the schema.",
                types::quoted(key)
            ));
        }
        let in_files: Vec<usize> =
            (0..fields.len()).filter(|index| value_of(&partition, &fields[*index]).is_none()).collect();
        let constant = |column: &usize| {
            let field = &fields[*column];
            value_of(&partition, field).map(|value| self.constant(field, value, &name)).transpose()
        };
        self.constants = self.columns.iter().map(constant).collect::<Result<_>>()?;
        let mut scanner = match self.inner.take() {
            Some((before, scanner)) if before == in_files => scanner,
            _ => self
                .scanner(&in_files)
                .map_err(|error| Error::bad_data(format_args!("cannot read `{name}`: {error}")))?,
        };
        scanner.begin(pieces);
        self.inner = Some((in_files, scanner));
        Ok(())
    }

    fn scanner(&self, in_files: &[usize]) -> Result<Box<dyn Scanner>> {
        let used: Vec<usize> =
            (0..in_files.len()).filter(|index| self.columns.contains(&in_files[*index])).collect();
        let log = MalformedLog::new(self.dataset.bad_input.clone(), self.waiter.clone());
        self.dataset.format.scanner(
            &self.schema.project(in_files)?,
            &used,
            self.dataset.files(self.waiter.clone()),
            log,
        )
    }

    fn constant(&self, field: &Field, value: Option<&str>, file: &str) -> Result<ArrayRef> {
        let Some(value) = value else { return Ok(new_null_array(field.data_type(), 1)) };
        single_value(value, field.data_type(), self.dataset.zone).ok_or_else(|| {
            Error::bad_data(format_args!(
                "the partition folder of `{file}` has a value that cannot be read as {} {}. Rename the folder, or \
                 give that column another type in the schema.",
                types::quoted(field.name()),
                types::ddl(field.data_type())
            ))
        })
    }

    fn join(&self, chunk: Chunk) -> Result<Chunk> {
        let rows = chunk.batch.num_rows();
        let mut columns = chunk.batch.into_parts().1;
        for (index, constant) in self.constants.iter().enumerate() {
            if let Some(constant) = constant {
                columns.insert(index, take(constant, &UInt32Array::from_value(0, rows), None)?);
            }
        }
        Ok(Chunk { batch: batch_of(&self.output, columns, rows)?, ..chunk })
    }
}

fn value_of<'a>(partition: &'a Partition, field: &Field) -> Option<Option<&'a str>> {
    partition.iter().rfind(|(name, _)| same_name(name, field.name())).map(|(_, value)| value.as_deref())
}

impl Scanner for PartitionedScanner {
    fn begin(&mut self, pieces: Vec<Piece>) {
        self.pieces = pieces.into_iter().peekable();
    }

    fn next(&mut self) -> Result<Option<Chunk>> {
        loop {
            if let Some((_, scanner)) = &mut self.inner
                && let Some(chunk) = scanner.next()?
            {
                return self.join(chunk).map(Some);
            }
            let Some(piece) = self.pieces.next() else { return Ok(None) };
            self.enter(piece)?;
        }
    }
}
