//! The `console` sink, which prints each batch whole, or in real-time mode each chunk.

mod table;

use std::io::{IsTerminal, Write};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use chrono_tz::Tz;
use parking_lot::Mutex;
use rillway_core::sink::{Sink, SinkWriter, WriterContext};
use rillway_core::{Error, Result, terminal};
use rillway_crds::spec::DEFAULT_SINK;

use crate::formats::json::JsonWriter;
use crate::{ConsoleStyle, SinkConfig};
use table::Table;

/// A batch is held until its end, so that a failed one prints nothing.
const MOST_BATCH_BYTES: usize = 256 << 20;

#[derive(Clone)]
pub struct Console {
    /// Shown beside the batch, unless this is the default sink.
    name: Option<String>,
    schema: SchemaRef,
    zone: Tz,
    style: ConsoleStyle,
    shown_rows: usize,
    truncate: bool,
    output: Arc<Mutex<dyn Write + Send>>,
}

pub(crate) fn sink(config: SinkConfig) -> Result<Arc<dyn Sink>> {
    Ok(Arc::new(Console::new(config, Arc::new(Mutex::new(std::io::stdout())))?))
}

/// All rows as Spark's `show` prints them.
pub fn show(rows: &RecordBatch, zone: Tz) -> Result<String> {
    let mut table = Table::new(&rows.schema(), rows.num_rows(), false);
    table.add(rows, zone)?;
    Ok(table.take())
}

impl Console {
    pub fn new(config: SinkConfig, output: Arc<Mutex<dyn Write + Send>>) -> Result<Self> {
        let options = &config.options;
        options.allow_only(&["numRows", "truncate"])?;
        Ok(Self {
            shown_rows: options.integer("numRows", 0..=u32::MAX.into())?.unwrap_or(20) as usize,
            truncate: options.boolean("truncate")?.unwrap_or(true),
            name: (config.name != DEFAULT_SINK).then(|| config.name.to_owned()),
            schema: config.schema,
            zone: config.time_zone,
            style: config.console_style,
            output,
        })
    }
}

impl Sink for Console {
    fn description(&self) -> String {
        format!("ConsoleTable[numRows={}, truncate={}]", self.shown_rows, self.truncate)
    }

    fn runs_in_driver(&self) -> bool {
        true
    }

    fn writer(&self, context: WriterContext) -> Result<Box<dyn SinkWriter>> {
        let held = match self.style {
            ConsoleStyle::Table => Held::Table(Table::new(&self.schema, self.shown_rows, self.truncate)),
            ConsoleStyle::Json => Held::Json(String::new()),
        };
        Ok(Box::new(ConsoleWriter { console: self.clone(), real_time: context.real_time, held }))
    }
}

struct ConsoleWriter {
    console: Console,
    real_time: bool,
    held: Held,
}

enum Held {
    Table(Table),
    /// Objects, with commas between.
    Json(String),
}

impl ConsoleWriter {
    fn hold(&mut self, rows: &RecordBatch) -> Result<()> {
        let bytes = match &mut self.held {
            Held::Table(table) => table.add(rows, self.console.zone)?,
            Held::Json(text) => {
                let writer = JsonWriter::new(rows, self.console.zone)?;
                for row in 0..rows.num_rows() {
                    if !text.is_empty() {
                        text.push(',');
                    }
                    writer.write_row(row, text);
                }
                text.len()
            }
        };
        if bytes > MOST_BATCH_BYTES {
            return Err(Error::bad_data(format_args!(
                "the console sink prints at most {} MiB for a batch. This batch is planned and will run again, so \
                 select fewer rows or use another sink. `maxFilesPerTrigger` and the like keep later ones small.",
                MOST_BATCH_BYTES >> 20
            )));
        }
        Ok(())
    }

    fn print(&mut self, batch_id: u64) -> Result<()> {
        const RULE: &str = "-------------------------------------------";
        let text = match &mut self.held {
            Held::Table(table) => {
                let sink = self.console.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
                format!("{RULE}\nBatch: {batch_id}{sink}\n{RULE}\n{}\n", table.take())
            }
            Held::Json(rows) => {
                let name = self.console.name.as_deref().map(serde_json::Value::from);
                let sink = name.map(|name| format!(r#""sink":{name},"#)).unwrap_or_default();
                let mut line = std::mem::take(rows);
                line.insert_str(0, &format!(r#"{{"batchId":{batch_id},{sink}"rows":["#));
                line + "]}\n"
            }
        };
        let mut output = self.console.output.lock();
        let mut write = || output.write_all(text.as_bytes()).and_then(|()| output.flush());
        // A full pipe must not hold up the status line, or the log with it.
        let printed =
            if std::io::stdout().is_terminal() { terminal::above_status_line(write) } else { write() };
        printed.map_err(|error| {
            Error::new(
                rillway_core::ErrorKind::OutputClosed,
                format_args!("the console sink cannot write to standard output: {error}"),
            )
        })
    }
}

impl SinkWriter for ConsoleWriter {
    fn write(&mut self, batch_id: u64, rows: &RecordBatch) -> Result<()> {
        self.hold(rows)?;
        if self.real_time && rows.num_rows() > 0 { self.print(batch_id) } else { Ok(()) }
    }

    fn flush(&mut self, batch_id: u64) -> Result<()> {
        if self.real_time { Ok(()) } else { self.print(batch_id) }
    }
}
