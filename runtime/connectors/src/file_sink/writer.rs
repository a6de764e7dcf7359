//! One task's files. Each is built in memory and sent in one request, so a crash leaves no half-made upload.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use hashbrown::HashMap;
use rillway_core::sink::{SinkWriter, Staging, WriterContext};
use rillway_core::waiter::Waiter;
use rillway_core::{Error, Result, row};
use rillway_storage::upload::{Uploader, Uploads};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Layout, OpenFile};
use crate::files::partition::folder_name;
use crate::formats::cells::{Cells, TextStyle};
use crate::spark_log::Part;

const MOST_FILE_BYTES: usize = 128 << 20;
const LEAST_MEMORY: usize = 8 << 20;
/// What common file systems allow a folder's name.
const MOST_NAME_BYTES: usize = 255;

pub struct FileWriter {
    layout: Arc<Layout>,
    memory: usize,
    /// By folder, which is empty or ends with a slash.
    open: BTreeMap<String, Open>,
    open_bytes: usize,
    real_time: bool,
    outgoing: Outgoing,
}

/// The files that have been closed since the last commit.
struct Outgoing {
    extension: String,
    uploader: Uploader,
    uploads: Uploads,
    parts: Vec<Value>,
}

struct Open {
    file: Box<dyn OpenFile>,
    rows: usize,
    bytes: usize,
}

impl FileWriter {
    pub fn new(
        layout: Arc<Layout>,
        WriterContext { real_time, memory, runtime, cancel, .. }: WriterContext,
    ) -> Self {
        let memory = memory.max(LEAST_MEMORY);
        let outgoing =
            Outgoing::new(&layout, Uploader::new(&layout.root, Waiter { runtime, cancel }, memory));
        Self { layout, memory, open: BTreeMap::new(), open_bytes: 0, real_time, outgoing }
    }

    /// Each folder with its rows.
    fn partition(&self, rows: &RecordBatch) -> Result<Vec<(String, RecordBatch)>> {
        let Layout { partition_columns, data_columns, zone, .. } = &*self.layout;
        let (names, data) = (rows.project(partition_columns)?, rows.project(data_columns)?);
        if partition_columns.is_empty() {
            return Ok(vec![(String::new(), data)]);
        }
        let (keys, mut groups) = (row::encode_values(names.columns(), rows.num_rows())?, HashMap::new());
        for row in 0..rows.num_rows() {
            groups.entry(keys.value(row)).or_insert_with(Vec::new).push(row as u32);
        }
        let cells =
            names.columns().iter().map(|column| Cells::new(column, *zone)).collect::<Result<Vec<_>>>()?;
        let of_group = |rows: Vec<u32>| {
            let levels = names.schema_ref().fields().iter().zip(&cells);
            let levels = levels.map(|(field, cells)| level(field.name(), cells, rows[0] as usize));
            Ok((levels.collect::<Result<_>>()?, take_record_batch(&data, &UInt32Array::from(rows))?))
        };
        groups.into_values().map(of_group).collect()
    }

    fn append(&mut self, folder: &str, mut rows: RecordBatch) -> Result<()> {
        while rows.num_rows() > 0 {
            let mut open = match self.open.remove(folder) {
                Some(open) => open,
                None => Open { file: self.layout.encoding.clone().open()?, rows: 0, bytes: 0 },
            };
            let count = rows.num_rows().min(self.layout.most_rows - open.rows);
            open.file.write(&rows.slice(0, count))?;
            rows = rows.slice(count, rows.num_rows() - count);
            self.open_bytes = self.open_bytes - open.bytes + open.file.memory_bytes();
            (open.rows, open.bytes) = (open.rows + count, open.file.memory_bytes());
            if open.rows == self.layout.most_rows || open.bytes >= MOST_FILE_BYTES {
                self.close(folder, open)?;
            } else {
                self.open.insert(folder.to_owned(), open);
            }
        }
        Ok(())
    }

    fn close_largest_if_full(&mut self) -> Result<()> {
        while self.open_bytes > self.memory {
            let largest =
                self.open.iter().max_by_key(|(_, open)| open.bytes).map(|(folder, _)| folder.clone());
            let Some((folder, open)) = largest.and_then(|folder| self.open.remove_entry(&folder)) else {
                break;
            };
            self.close(&folder, open)?;
        }
        Ok(())
    }

    fn close(&mut self, folder: &str, open: Open) -> Result<()> {
        self.open_bytes -= open.bytes;
        self.outgoing.add(folder, open.file)
    }
}

impl Outgoing {
    fn new(layout: &Layout, uploader: Uploader) -> Self {
        Self {
            extension: layout.encoding.extension(),
            uploader,
            uploads: Uploads::default(),
            parts: Vec::new(),
        }
    }

    async fn finish(self) -> Result<Vec<Value>> {
        self.uploads.finish().await.map(|()| self.parts)
    }

    fn add(&mut self, folder: &str, mut file: Box<dyn OpenFile>) -> Result<()> {
        let (summary, bytes) = (file.summary()?, file.finish()?);
        let path = format!("{folder}part-{}{}", Uuid::new_v4(), self.extension);
        let part = Part {
            path,
            size: bytes.len() as u64,
            modified_ms: chrono::Utc::now().timestamp_millis(),
            summary,
        };
        self.parts.push(json!(part));
        self.uploader.start(part.path, bytes.into(), &mut self.uploads)
    }
}

fn level(column: &str, cells: &Cells, row: usize) -> Result<String> {
    let mut value = String::new();
    if !cells.is_null(row) {
        cells.write_text(row, TextStyle::Cast, &mut value);
    }
    match folder_name(column, &value) {
        name if name.len() <= MOST_NAME_BYTES => Ok(name + "/"),
        name => Err(Error::bad_data(format!(
            "a value of `{column}` would name a folder of {} bytes, and the most is {MOST_NAME_BYTES}. Partition by \
             something shorter, such as `left({column}, 50)`.",
            name.len()
        ))),
    }
}

impl SinkWriter for FileWriter {
    fn write(&mut self, _batch_id: u64, rows: &RecordBatch) -> Result<()> {
        self.partition(rows)?.into_iter().try_for_each(|(folder, rows)| {
            self.append(&folder, rows)?;
            self.close_largest_if_full()
        })
    }

    /// Files stay open from one batch to the next, until a commit.
    fn flush(&mut self, _batch_id: u64) -> Result<()> {
        Ok(())
    }

    fn stage(&mut self) -> Result<Option<Staging>> {
        if self.open.is_empty() && self.outgoing.parts.is_empty() {
            return Ok(None);
        }
        let next = Outgoing::new(&self.layout, self.outgoing.uploader.clone());
        let (open, mut outgoing) =
            (std::mem::take(&mut self.open), std::mem::replace(&mut self.outgoing, next));
        self.open_bytes = 0;
        let close_all = || {
            open.into_iter()
                .try_for_each(|(folder, open)| outgoing.add(&folder, open.file))
                .map(|()| outgoing)
        };
        Ok(Some(match self.real_time {
            // Closing a file may compress all of it, and the task may feed another sink too.
            true => Box::pin(async { Waiter::off_runtime(|_| close_all()).await?.finish().await }),
            false => Box::pin(close_all()?.finish()),
        }))
    }
}
