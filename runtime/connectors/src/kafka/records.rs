//! Spark's columns for Kafka records.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryBuilder, Int32Array, Int64Array, ListArray, StringArray, StringBuilder, StructArray,
    TimestampMicrosecondArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Fields};
use rillway_core::redact::redact;
use rillway_core::{Result, types};
use serde_json::{Value, json};

use super::fetch::Record;
use super::partition::Partition;
use crate::bad_input::Origin;
use crate::messages::{Envelopes, Message};

pub struct Placed<'a> {
    pub partition: &'a Partition,
    pub record: &'a Record,
}

impl Origin for Placed<'_> {
    fn describe(&self) -> Result<String> {
        Ok(format!("offset {} of {}", self.record.offset(), self.partition))
    }

    fn locate(&self) -> (Value, &[u8]) {
        let Partition { topic, number } = self.partition;
        (
            json!({"topic": redact(topic), "partition": number, "offset": self.record.offset()}),
            self.value().unwrap_or_default(),
        )
    }
}

impl Message for Placed<'_> {
    fn key(&self) -> Option<&[u8]> {
        self.record.key()
    }

    fn value(&self) -> Option<&[u8]> {
        self.record.value()
    }

    fn appended(&self) -> Option<i64> {
        Some(self.record.timestamp().0).filter(|millis| *millis >= 0)
    }
}

/// In the order of [`fields`].
#[derive(Clone, Copy)]
enum Part {
    Key,
    Value,
    Topic,
    Partition,
    Offset,
    Timestamp,
    TimestampType,
    Headers,
}

const PARTS: [Part; 8] = [
    Part::Key,
    Part::Value,
    Part::Topic,
    Part::Partition,
    Part::Offset,
    Part::Timestamp,
    Part::TimestampType,
    Part::Headers,
];

pub fn fields(with_headers: bool) -> Fields {
    let mut fields = vec![
        types::field("key", DataType::Binary),
        types::field("value", DataType::Binary),
        types::field("topic", DataType::Utf8),
        types::field("partition", DataType::Int32),
        types::field("offset", DataType::Int64),
        types::field("timestamp", types::timestamp()),
        types::field("timestampType", DataType::Int32),
    ];
    fields.extend(
        with_headers.then(|| types::field("headers", types::array(DataType::Struct(header_fields())))),
    );
    fields.into()
}

pub fn header_fields() -> Fields {
    [types::field("key", DataType::Utf8), types::field("value", DataType::Binary)].into()
}

/// Some of those columns, for records of one partition.
#[derive(Default)]
pub struct RecordColumns {
    parts: Vec<Part>,
    keys: BinaryBuilder,
    values: BinaryBuilder,
    offsets: Vec<i64>,
    micros: Vec<i64>,
    clocks: Vec<i32>,
    header_counts: Vec<usize>,
    header_keys: StringBuilder,
    header_values: BinaryBuilder,
}

impl Envelopes for RecordColumns {
    type Message<'a> = Placed<'a>;
    type Split = Partition;

    fn new(columns: &[usize]) -> Self {
        Self { parts: columns.iter().map(|column| PARTS[*column]).collect(), ..Self::default() }
    }

    fn push(&mut self, Placed { record, .. }: &Placed) -> usize {
        let mut copied = 0;
        let mut copy = |column: &mut BinaryBuilder, bytes: Option<&[u8]>| {
            copied += bytes.map_or(0, <[u8]>::len);
            column.append_option(bytes);
        };
        let mut header_key_bytes = 0;
        for part in &self.parts {
            match part {
                Part::Key => copy(&mut self.keys, record.key()),
                Part::Value => copy(&mut self.values, record.value()),
                Part::Topic | Part::Partition => {}
                Part::Offset => self.offsets.push(record.offset()),
                Part::Timestamp => self.micros.push(record.timestamp().0.saturating_mul(1000)),
                Part::TimestampType => self.clocks.push(record.timestamp().1),
                Part::Headers => {
                    let mut count = 0;
                    for (key, value) in record.headers() {
                        self.header_keys.append_value(String::from_utf8_lossy(key));
                        copy(&mut self.header_values, value);
                        header_key_bytes += key.len() + 1;
                        count += 1;
                    }
                    self.header_counts.push(count);
                }
            }
        }
        copied + header_key_bytes
    }

    fn finish(&mut self, partition: &Partition, rows: usize) -> Result<Vec<ArrayRef>> {
        let column = |part: Part| -> Result<ArrayRef> {
            Ok(match part {
                Part::Key => Arc::new(self.keys.finish()),
                Part::Value => Arc::new(self.values.finish()),
                Part::Topic => Arc::new(StringArray::new_repeated(&partition.topic, rows)),
                Part::Partition => Arc::new(Int32Array::from_value(partition.number, rows)),
                Part::Offset => Arc::new(Int64Array::from(std::mem::take(&mut self.offsets))),
                Part::Timestamp => Arc::new(
                    TimestampMicrosecondArray::from(std::mem::take(&mut self.micros))
                        .with_data_type(types::timestamp()),
                ),
                Part::TimestampType => Arc::new(Int32Array::from(std::mem::take(&mut self.clocks))),
                Part::Headers => {
                    let pairs: Vec<ArrayRef> =
                        vec![Arc::new(self.header_keys.finish()), Arc::new(self.header_values.finish())];
                    let any = self.header_counts.iter().map(|count| *count > 0).collect();
                    Arc::new(ListArray::try_new(
                        types::field("element", DataType::Struct(header_fields())),
                        OffsetBuffer::from_lengths(self.header_counts.drain(..)),
                        Arc::new(StructArray::try_new(header_fields(), pairs, None)?),
                        Some(any),
                    )?)
                }
            })
        };
        self.parts.iter().copied().map(column).collect()
    }
}
