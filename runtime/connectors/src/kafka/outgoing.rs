//! Turns rows into records.

use std::sync::Arc;

use arrow::array::{Array, AsArray, LargeBinaryArray, ListArray, RecordBatch};
use arrow::datatypes::{Int32Type, Schema};
use futures::future::OptionFuture;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;
use rillway_core::{Error, Result};

use super::partition::check_topic;
use crate::messages::{Packer, Packing};

/// Where each part of a record comes from. Numbers are columns.
#[derive(Clone)]
pub(super) struct Mapping<Encoder = Arc<Packer>> {
    /// Its members count as further columns.
    pub metadata: Option<usize>,
    pub topic: Topic,
    pub key: Option<Encoder>,
    pub value: Encoder,
    pub partition: Option<usize>,
    pub headers: Option<usize>,
}

impl Mapping<Arc<Packing>> {
    pub async fn registered(&self) -> Result<Mapping> {
        let Self { metadata, topic, key, value, partition, headers } = self.clone();
        let key = OptionFuture::from(key.as_ref().map(Packing::packer)).await.transpose()?.map(Arc::new);
        Ok(Mapping { metadata, topic, key, value: Arc::new(value.packer().await?), partition, headers })
    }
}

#[derive(Clone)]
pub(super) enum Topic {
    Named(String),
    Column(usize),
}

/// A chunk whose keys and values have been encoded.
pub(super) struct Outgoing {
    rows: RecordBatch,
    keys: Option<LargeBinaryArray>,
    values: LargeBinaryArray,
}

impl Outgoing {
    pub fn new(mapping: &Mapping, rows: &RecordBatch) -> Result<Self> {
        let rows =
            mapping.metadata.map_or_else(|| Ok(rows.clone()), |metadata| with_members(rows, metadata))?;
        let keys = mapping.key.as_ref().map(|key| key.pack(&rows)).transpose()?;
        Ok(Self { keys, values: mapping.value.pack(&rows)?, rows })
    }

    pub fn len(&self) -> usize {
        self.rows.num_rows()
    }

    pub fn memory_bytes(&self) -> usize {
        let keys = self.keys.as_ref().map_or(0, Array::get_buffer_memory_size);
        self.rows.get_array_memory_size() + keys + self.values.get_buffer_memory_size()
    }

    pub fn record<'a>(&'a self, mapping: &'a Mapping, row: usize) -> Result<BaseRecord<'a, [u8], [u8]>> {
        let cell = |column: &'a LargeBinaryArray| column.is_valid(row).then(|| column.value(row));
        let mut record = BaseRecord::to(topic_of(&mapping.topic, &self.rows, row)?);
        (record.key, record.payload) = (self.keys.as_ref().and_then(cell), cell(&self.values));
        let partitions = mapping.partition.map(|column| self.rows.column(column).as_primitive::<Int32Type>());
        record.partition =
            partitions.filter(|numbers| numbers.is_valid(row)).map(|numbers| numbers.value(row));
        if record.partition.is_some_and(|number| number < 0) {
            return Err(Error::bad_data(
                "a row for Kafka has a negative `partition`. Use null to let the key decide.",
            ));
        }
        if let Some(column) = mapping.headers {
            record.headers = headers_of(self.rows.column(column).as_list(), row)?;
        }
        Ok(record)
    }
}

fn with_members(rows: &RecordBatch, column: usize) -> Result<RecordBatch> {
    let (fields, members) = rows.column(column).as_struct().flatten();
    let schema = Schema::new([&rows.schema_ref().fields()[..], &fields].concat());
    Ok(RecordBatch::try_new(Arc::new(schema), [rows.columns(), &members].concat())?)
}

fn topic_of<'a>(topic: &'a Topic, rows: &'a RecordBatch, row: usize) -> Result<&'a str> {
    let names = match topic {
        Topic::Named(name) => return Ok(name),
        Topic::Column(column) => rows.column(*column).as_string::<i32>(),
    };
    if names.is_null(row) {
        return Err(Error::bad_data(
            "a row for Kafka has a null `topic`. Fill it in, or set the option `topic`.",
        ));
    }
    check_topic(names.value(row))
        .map_err(|problem| Error::bad_data(format_args!("in the column `topic`, {problem}")))?;
    Ok(names.value(row))
}

fn headers_of(lists: &ListArray, row: usize) -> Result<Option<OwnedHeaders>> {
    if lists.is_null(row) {
        return Ok(None);
    }
    let pairs = lists.value(row);
    let pairs = pairs.as_struct();
    let (keys, values) = (pairs.column(0).as_string::<i32>(), pairs.column(1).as_binary::<i32>());
    let mut headers = OwnedHeaders::new_with_capacity(pairs.len());
    for (index, (key, value)) in keys.iter().zip(values).enumerate() {
        let key = key.filter(|_| pairs.is_valid(index));
        let key =
            key.ok_or_else(|| Error::bad_data("a row for Kafka has a header with a null key. Give it one."))?;
        headers = headers.insert(Header { key, value });
    }
    Ok(Some(headers))
}
