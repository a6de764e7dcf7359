//! Turns messages into a source's rows: the system's own columns, or the decoded value with those under `_metadata`.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StructArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Fields, Schema, SchemaRef};
use rillway_core::source::{Chunk, ReaderContext};
use rillway_core::waiter::Waiter;
use rillway_core::{CHUNK_BYTES, CHUNK_ROWS, Error, Result, types};

use super::registry::Registry;
use super::unpacker::{Unpacker, Unpacking};
use super::{Format, Side};
use crate::SourceConfig;
use crate::bad_input::{self, BadInput, MalformedLog, Origin};
use crate::formats::json::JsonOptions;
use crate::formats::{Fate, Flaw, Mode, batch_of};

pub const METADATA: &str = "_metadata";
const KEY_SCHEMA: &str = "keySchema";
/// Keeps a column within Arrow's offsets. A message's rows cannot be parted, since a position lies between messages.
const MOST_CHUNK_BYTES: usize = 1 << 30;

pub trait Message: Origin {
    fn key(&self) -> Option<&[u8]>;

    fn value(&self) -> Option<&[u8]>;

    /// When it entered the source, in milliseconds.
    fn appended(&self) -> Option<i64>;
}

/// Builds some of a system's own columns. If it has keys, they are the first.
pub trait Envelopes {
    type Message<'a>: Message;
    /// What all messages of a chunk come from.
    type Split;

    fn new(columns: &[usize]) -> Self;

    /// Returns the bytes that it copied.
    fn push(&mut self, message: &Self::Message<'_>) -> usize;

    fn finish(&mut self, split: &Self::Split, rows: usize) -> Result<Vec<ArrayRef>>;
}

pub struct Layout {
    pub schema: SchemaRef,
    envelope: Fields,
    key: Option<Unpacking>,
    value: Option<Unpacking>,
    bad_input: Arc<BadInput>,
    real_time: bool,
}

impl Layout {
    pub fn new(config: &SourceConfig, mut envelope: Fields) -> Result<Self> {
        let options = &config.options;
        let formats = [Side::KEY.format(options)?, Side::VALUE.format(options)?];
        check_applicable(config, formats)?;
        let mode = Mode::from_options(options)?.unwrap_or(bad_input::default_mode(options, Mode::FailFast));
        let key = formats[0].map(|format| {
            let schema = options
                .read(KEY_SCHEMA, |text| (config.parse_columns)(text).map_err(|error| error.to_string()))?;
            let schema = schema.map(|columns| Arc::new(Schema::new(columns)));
            Unpacking::new(config, (Side::KEY, format), schema, mode, &|problem| {
                options.refuse(KEY_SCHEMA, problem)
            })
        });
        let value = formats[1].map(|format| {
            Unpacking::new(config, (Side::VALUE, format), config.schema.clone(), mode, &|problem| {
                config.refuse_schema(problem)
            })
        });
        let (key, value) = (key.transpose()?, value.transpose()?);
        if let Some(key) = &key {
            let decoded =
                if key.is_text() { DataType::Utf8 } else { DataType::Struct(key.schema.fields().clone()) };
            envelope = [types::field(envelope[0].name(), decoded)]
                .into_iter()
                .chain(envelope[1..].iter().cloned())
                .collect();
        }
        let fields = match value.as_ref().map(|value| value.schema.fields()) {
            None => envelope.clone(),
            Some(decoded) if decoded.iter().any(|field| field.name().eq_ignore_ascii_case(METADATA)) => {
                return Err(config.refuse_schema(
                    "`_metadata` is the name of the hidden column for the key and the offset. Remove it.",
                ));
            }
            Some(decoded) => decoded
                .iter()
                .cloned()
                .chain([types::hidden_field(METADATA, DataType::Struct(envelope.clone()))])
                .collect(),
        };
        let (bad_input, real_time) = (BadInput::new("source", config)?, config.trigger.is_real_time());
        Ok(Self { schema: Arc::new(Schema::new(fields)), envelope, key, value, bad_input, real_time })
    }

    pub fn rows<E: Envelopes>(&self, context: &ReaderContext) -> Result<Rows<E>> {
        let (columns, waiter) = (context.columns.as_slice(), Waiter::of(context));
        let (mut of_envelope, mut values, mut metadata) = (columns.to_vec(), None, None);
        if let Some(value) = &self.value {
            let of_value = columns.strip_suffix(&[value.schema.fields().len()]).unwrap_or(columns);
            values = Some(value.unpacker(of_value, &waiter)?);
            metadata = (of_value.len() < columns.len()).then(|| self.envelope.clone());
            of_envelope = (0..metadata.as_ref().map_or(0, |fields| fields.len())).collect();
        }
        let keys = self.key.as_ref().filter(|_| of_envelope.first() == Some(&0)).map(|key| {
            let unpacker = key.unpacker(&Vec::from_iter(0..key.schema.fields().len()), &waiter)?;
            Ok::<_, Error>(Keys { unpacker, is_text: key.is_text(), of_rows: Vec::new() })
        });
        let keys = keys.transpose()?;
        Ok(Rows {
            schema: Arc::new(self.schema.project(columns)?),
            envelopes: E::new(&of_envelope[usize::from(keys.is_some())..]),
            keys,
            values,
            metadata,
            malformed: MalformedLog::new(self.bad_input.clone(), waiter),
            appended: self.real_time.then(Vec::new),
            messages: 0,
            rows: 0,
            bytes: 0,
        })
    }
}

/// Refuses what the formats of keys and values give no meaning.
fn check_applicable(config: &SourceConfig, formats: [Option<Format>; 2]) -> Result<()> {
    let options = &config.options;
    Registry::new(options, config.places)?;
    let is_of_any = |name: &str| name == "mode" || bad_input::OPTIONS.contains(&name);
    for name in JsonOptions::names()
        .into_iter()
        .chain(bad_input::OPTIONS.iter().copied())
        .filter(|name| options.get(name).is_some())
    {
        let has = |format| formats.contains(&Some(format));
        if !(has(Format::Json) || is_of_any(name) && has(Format::Avro)) {
            let needed =
                if is_of_any(name) { "`valueFormat: json` or `avro`" } else { "`valueFormat: json`" };
            return Err(options.refuse(name, format_args!("it applies only with the option {needed}.")));
        }
    }
    if formats[0].is_none() && options.get(KEY_SCHEMA).is_some() {
        return Err(options.refuse(KEY_SCHEMA, "it applies only with the option `keyFormat`."));
    }
    if formats[1].is_none() && config.schema.is_some() {
        return Err(config.refuse_schema(format_args!(
            "`{}` has fixed columns. To decode values into this schema, set the option `valueFormat: json`.",
            config.format
        )));
    }
    Ok(())
}

/// Gathers messages of one split at a time.
pub struct Rows<E> {
    schema: SchemaRef,
    keys: Option<Keys>,
    values: Option<Unpacker>,
    /// The members of `_metadata`, if the query uses it.
    metadata: Option<Fields>,
    envelopes: E,
    malformed: MalformedLog,
    /// Kept in real-time mode.
    appended: Option<Vec<i64>>,
    messages: usize,
    rows: usize,
    bytes: usize,
}

struct Keys {
    unpacker: Unpacker,
    is_text: bool,
    /// Each row's key, among those that were decoded.
    of_rows: Vec<Option<u32>>,
}

impl<E: Envelopes> Rows<E> {
    pub fn is_full(&self) -> bool {
        self.messages.max(self.rows) >= CHUNK_ROWS || self.bytes >= CHUNK_BYTES
    }

    pub fn is_empty(&self) -> bool {
        self.messages == 0
    }

    pub fn push(&mut self, message: &E::Message<'_>) -> Result<()> {
        self.messages += 1;
        if let Some(appended) = &mut self.appended {
            appended.extend(message.appended().map(|millis| millis.saturating_mul(1000)));
        }
        let (mut key, mut flaw) = (None, None);
        if let Some((keys, bytes)) = self.keys.as_mut().zip(message.key()) {
            let (count, found) = keys.unpacker.push(Some(bytes))?;
            key = (count == 1).then(|| keys.unpacker.decoder().rows() as u32 - 1);
            flaw = found.map(|flaw| Flaw { cause: format!("as to its key, {}", flaw.cause), ..flaw });
            self.bytes += bytes.len();
        }
        let rows = match &mut self.values {
            _ if flaw.as_ref().is_some_and(|flaw| matches!(flaw.fate, Fate::Dropped | Fate::Refused)) => 0,
            None => 1,
            Some(values) => {
                let (count, found) = values.push(message.value())?;
                self.bytes += message.value().map_or(0, <[u8]>::len);
                flaw = found.or(flaw);
                count
            }
        };
        if let Some(flaw) = flaw {
            self.malformed.note(&flaw, message)?;
        }
        // A value may give no row or many, and each has its own `_metadata`.
        for _ in 0..rows {
            self.rows += 1;
            self.keys.iter_mut().for_each(|keys| keys.of_rows.push(key));
            self.bytes += self.envelopes.push(message);
            if self.bytes > MOST_CHUNK_BYTES {
                return Err(Error::bad_data(format_args!(
                    "the record at {} is an array whose rows, each with the whole record in `_metadata`, take more \
                     than {} MiB. Leave `_metadata` out of the query.",
                    message.describe()?,
                    MOST_CHUNK_BYTES >> 20
                )));
            }
        }
        Ok(())
    }

    /// `name` is the split's in a position, while it is followed.
    pub fn finish(&mut self, split: &E::Split, name: Option<String>) -> Result<Chunk> {
        let rows = std::mem::take(&mut self.rows);
        (self.messages, self.bytes) = (0, 0);
        let mut columns = self.envelopes.finish(split, rows)?;
        if let Some(Keys { unpacker, is_text, of_rows }) = &mut self.keys {
            let decoded = finished(unpacker, &self.malformed)?;
            let decoded =
                if *is_text { decoded.column(0).clone() } else { Arc::new(StructArray::from(decoded)) };
            columns.insert(0, take(&decoded, &UInt32Array::from(std::mem::take(of_rows)), None)?);
        }
        if let Some(fields) = &self.metadata {
            columns = vec![Arc::new(StructArray::try_new(fields.clone(), columns, None)?)];
        }
        if let Some(values) = &mut self.values {
            columns.splice(..0, finished(values, &self.malformed)?.into_parts().1);
        }
        let batch = batch_of(&self.schema, columns, rows)?;
        let appended = self.appended.as_mut().map(std::mem::take).unwrap_or_default();
        Ok(Chunk { batch, split: name, malformed: self.malformed.end_chunk()?, appended })
    }
}

fn finished(unpacker: &mut Unpacker, log: &MalformedLog) -> Result<RecordBatch> {
    if let Some(advice) = unpacker.decoder().take_advice() {
        log.shared.advise(advice);
    }
    unpacker.decoder().finish()
}
