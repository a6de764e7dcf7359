//! Databricks' columns for Kinesis records, and the records that Amazon's producer library packs into one.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryBuilder, StringArray, StringBuilder, TimestampMicrosecondBuilder};
use arrow::datatypes::{DataType, Fields};
use aws_sdk_kinesis::types::Record;
use md5::{Digest, Md5};
use rillway_core::redact::redact;
use rillway_core::{Result, types};
use serde_json::{Value, json};

use super::shard::Shard;
use crate::bad_input::Origin;
use crate::messages::{Envelopes, Message, Rows};

const AGGREGATE_MAGIC: [u8; 4] = [0xF3, 0x89, 0x9A, 0xC2];

#[derive(prost::Message)]
struct Aggregate {
    #[prost(string, repeated, tag = "1")]
    partition_keys: Vec<String>,
    #[prost(message, repeated, tag = "3")]
    records: Vec<Packed>,
}

#[derive(prost::Message)]
struct Packed {
    #[prost(uint64, tag = "1")]
    partition_key: u64,
    #[prost(bytes = "vec", tag = "3")]
    data: Vec<u8>,
}

/// As in Amazon's own client, bytes that only start like an aggregate are a plain record.
fn aggregate_in(data: &[u8]) -> Option<Aggregate> {
    let (body, checksum) = data.strip_prefix(&AGGREGATE_MAGIC)?.split_last_chunk::<16>()?;
    let aggregate: Aggregate =
        prost::Message::decode(body).ok().filter(|_| Md5::digest(body)[..] == *checksum)?;
    aggregate
        .records
        .iter()
        .all(|record| record.partition_key < aggregate.partition_keys.len() as u64)
        .then_some(aggregate)
}

pub fn push(rows: &mut Rows<Columns>, shard: &Shard, record: &Record) -> Result<()> {
    let mut push = |partition_key, data| rows.push(&Entry { shard, record, partition_key, data });
    match &aggregate_in(record.data.as_ref()) {
        Some(Aggregate { partition_keys, records }) => records
            .iter()
            .try_for_each(|packed| push(&partition_keys[packed.partition_key as usize], &packed.data)),
        None => push(record.partition_key().unwrap_or_default(), record.data.as_ref()),
    }
}

pub fn arrival_ms(record: &Record) -> Option<i64> {
    record.approximate_arrival_timestamp?.to_millis().ok()
}

pub struct Entry<'a> {
    shard: &'a Shard,
    record: &'a Record,
    partition_key: &'a str,
    data: &'a [u8],
}

impl Origin for Entry<'_> {
    fn describe(&self) -> Result<String> {
        Ok(format!("sequence number {} of {}", self.record.sequence_number, self.shard))
    }

    fn locate(&self) -> (Value, &[u8]) {
        let Shard { stream, id } = self.shard;
        (
            json!({"stream": redact(&stream.name), "shardId": id, "sequenceNumber": self.record.sequence_number}),
            self.data,
        )
    }
}

impl Message for Entry<'_> {
    fn key(&self) -> Option<&[u8]> {
        Some(self.partition_key.as_bytes())
    }

    fn value(&self) -> Option<&[u8]> {
        Some(self.data)
    }

    fn appended(&self) -> Option<i64> {
        arrival_ms(self.record)
    }
}

/// In the order of [`fields`].
#[derive(Clone, Copy)]
enum Part {
    Key,
    Data,
    Stream,
    Shard,
    Number,
    Arrival,
}

const PARTS: [Part; 6] = [Part::Key, Part::Data, Part::Stream, Part::Shard, Part::Number, Part::Arrival];

pub fn fields() -> Fields {
    [
        types::field("partitionKey", DataType::Utf8),
        types::field("data", DataType::Binary),
        types::field("stream", DataType::Utf8),
        types::field("shardId", DataType::Utf8),
        types::field("sequenceNumber", DataType::Utf8),
        types::field("approximateArrivalTimestamp", types::timestamp()),
    ]
    .into()
}

#[derive(Default)]
pub struct Columns {
    parts: Vec<Part>,
    keys: StringBuilder,
    data: BinaryBuilder,
    numbers: StringBuilder,
    arrivals: TimestampMicrosecondBuilder,
}

impl Envelopes for Columns {
    type Message<'a> = Entry<'a>;
    type Split = Shard;

    fn new(columns: &[usize]) -> Self {
        Self { parts: columns.iter().map(|column| PARTS[*column]).collect(), ..Self::default() }
    }

    fn push(&mut self, entry: &Entry) -> usize {
        for part in &self.parts {
            match part {
                Part::Key => self.keys.append_value(entry.partition_key),
                Part::Data => self.data.append_value(entry.data),
                Part::Stream | Part::Shard => {}
                Part::Number => self.numbers.append_value(&entry.record.sequence_number),
                Part::Arrival => {
                    self.arrivals.append_option(entry.appended().map(|millis| millis.saturating_mul(1000)))
                }
            }
        }
        if self.parts.is_empty() { 0 } else { entry.data.len() + entry.partition_key.len() }
    }

    fn finish(&mut self, shard: &Shard, rows: usize) -> Result<Vec<ArrayRef>> {
        let column = |part: &Part| -> ArrayRef {
            match part {
                Part::Key => Arc::new(self.keys.finish()),
                Part::Data => Arc::new(self.data.finish()),
                Part::Stream => Arc::new(StringArray::new_repeated(&shard.stream.name, rows)),
                Part::Shard => Arc::new(StringArray::new_repeated(&shard.id, rows)),
                Part::Number => Arc::new(self.numbers.finish()),
                Part::Arrival => Arc::new(self.arrivals.finish().with_data_type(types::timestamp())),
            }
        };
        Ok(self.parts.iter().map(column).collect())
    }
}
