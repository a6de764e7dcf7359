//! Encodes some of a row's columns as a message's key or value.

use std::sync::Arc;

use arrow::array::{Array, LargeBinaryArray, LargeBinaryBuilder, RecordBatch};
use arrow::datatypes::Schema;
use chrono_tz::Tz;
use rillway_core::{Result, types};

use super::registry::Registry;
use super::{Format, Side};
use crate::SinkConfig;
use crate::formats::avro::{AvroEncoder, AvroSchema, schema_for};
use crate::formats::cells::{Cells, TextStyle, Values};
use crate::formats::json::{JsonStyle, JsonWriter};

/// How one side of the messages is written.
pub struct Packing {
    columns: Vec<usize>,
    kind: Kind,
    zone: Tz,
}

enum Kind {
    Text,
    Json(JsonStyle),
    /// With its subject and its schema's text, if there is a registry.
    Avro(AvroEncoder, Option<(Arc<Registry>, String, String)>),
}

/// The same, once the registry has given its schema's id.
pub struct Packer {
    packing: Arc<Packing>,
    prefix: Vec<u8>,
}

impl Packing {
    /// `columns` index `schema`. `topic` is the one that all messages go to, if there is one.
    pub fn new(
        config: &SinkConfig,
        side: Side,
        schema: &Schema,
        columns: Vec<usize>,
        topic: Option<&str>,
    ) -> Result<Arc<Self>> {
        let (options, fields) = (&config.options, schema.project(&columns)?.fields);
        let registry = Registry::new(options, config.places)?;
        let kind = match side.format(options)?.unwrap_or(Format::Text) {
            Format::Json => Kind::Json(JsonStyle::new(options)?),
            Format::Text => match &fields[..] {
                [only] if !only.data_type().is_nested() => Kind::Text,
                _ => {
                    let problem = format!(
                        "a {} is one plain column, and not {}. Make a STRING of that, or use `json` or `avro`.",
                        side.noun,
                        types::columns_ddl(&fields)
                    );
                    return Err(options.refuse(side.format, problem));
                }
            },
            Format::Avro => {
                let given = options.get(side.avro_schema);
                let refuse = |problem: String| {
                    options
                        .refuse(if given.is_some() { side.avro_schema } else { side.format }, problem + ".")
                };
                let text =
                    given.map_or_else(|| schema_for(&fields), |text| Ok(text.to_owned())).map_err(refuse)?;
                let encoder = AvroSchema::parse(&text, &[])
                    .and_then(|schema| AvroEncoder::new(schema, &fields))
                    .map_err(refuse)?;
                let registered = registry
                    .map(|registry| side.subject(options, topic).map(|subject| (registry, subject, text)));
                Kind::Avro(encoder, registered.transpose()?)
            }
        };
        let zone = if let Kind::Json(style) = &kind { style.zone } else { None };
        Ok(Arc::new(Self { columns, kind, zone: zone.unwrap_or(config.time_zone) }))
    }

    pub async fn packer(self: &Arc<Self>) -> Result<Packer> {
        let prefix = match &self.kind {
            Kind::Avro(_, Some((registry, subject, text))) => {
                [&[0][..], &registry.id_of(subject, text).await?.to_be_bytes()].concat()
            }
            _ => Vec::new(),
        };
        Ok(Packer { packing: self.clone(), prefix })
    }
}

impl Packer {
    pub fn pack(&self, rows: &RecordBatch) -> Result<LargeBinaryArray> {
        let Packing { columns, kind, zone } = &*self.packing;
        let packed = || LargeBinaryBuilder::with_capacity(rows.num_rows(), rows.num_rows() * 64);
        match kind {
            Kind::Text => text_of(rows.column(columns[0]), *zone),
            Kind::Json(style) => {
                let rows = rows.project(columns)?;
                let (json, mut text, mut packed) = (JsonWriter::new(&rows, *zone)?, String::new(), packed());
                for row in 0..rows.num_rows() {
                    text.clear();
                    json.write_row_as(style, row, &mut text);
                    packed.append_value(&text);
                }
                Ok(packed.finish())
            }
            Kind::Avro(encoder, _) => {
                let mut packed = packed();
                encoder.encode(&rows.project(columns)?, &self.prefix, |bytes| packed.append_value(bytes))?;
                Ok(packed.finish())
            }
        }
    }
}

/// Strings and bytes as they are, and other values as `CAST(... AS STRING)` has them.
fn text_of(column: &dyn Array, zone: Tz) -> Result<LargeBinaryArray> {
    let (cells, rows) = (Cells::new(column, zone)?, column.len());
    let (mut bytes, mut text) = (LargeBinaryBuilder::with_capacity(rows, rows * 16), String::new());
    for row in 0..rows {
        match &cells.values {
            _ if cells.is_null(row) => bytes.append_null(),
            Values::Text(values) => bytes.append_value(values.value(row)),
            Values::Binary(values) => bytes.append_value(values.value(row)),
            _ => {
                text.clear();
                cells.write_text(row, TextStyle::Cast, &mut text);
                bytes.append_value(&text);
            }
        }
    }
    Ok(bytes.finish())
}
