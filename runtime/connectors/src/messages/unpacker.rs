//! Decodes keys or values into columns, and asks the registry for schemas as they turn up.

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema, SchemaRef};
use rillway_core::waiter::Waiter;
use rillway_core::{Result, types};

use super::registry::Registry;
use super::{Format, Side};
use crate::SourceConfig;
use crate::formats::avro::{AvroDecoder, AvroSchema};
use crate::formats::json::{JsonDecoder, JsonOptions};
use crate::formats::text::TextDecoder;
use crate::formats::{Decoder, Flaw, Mode};

/// How one side of the messages is read.
pub struct Unpacking {
    pub schema: SchemaRef,
    kind: Kind,
}

enum Kind {
    Json(JsonOptions),
    Text,
    Avro(Option<&'static AvroSchema>, Option<Arc<Registry>>, Mode),
}

impl Unpacking {
    /// `refuse` places an error about `schema`.
    pub fn new(
        config: &SourceConfig,
        (side, format): (Side, Format),
        schema: Option<SchemaRef>,
        mode: Mode,
        refuse: &dyn Fn(&dyn std::fmt::Display) -> rillway_core::Error,
    ) -> Result<Self> {
        let options = &config.options;
        let (kind, own) = match format {
            Format::Json => (Kind::Json(JsonOptions::new(mode, config.time_zone).with(options)?), None),
            Format::Text if schema.is_some() => return Err(refuse(&"a `string` has no schema. Remove it.")),
            Format::Text => (Kind::Text, Some(Schema::new([types::field("value", DataType::Utf8)]))),
            Format::Avro => {
                let (given, registry) = (side.given_schema(options)?, Registry::new(options, config.places)?);
                if given.is_none() && registry.is_none() {
                    let problem = format!(
                        "Avro needs the option `schemaRegistry.url`, or `{}` for records that name no schema.",
                        side.avro_schema
                    );
                    return Err(options.refuse(side.format, problem));
                }
                (Kind::Avro(given, registry, mode), given.map(|given| Schema::new(given.fields())))
            }
        };
        let missing = || refuse(&"this format needs a schema. Write it like `id BIGINT, ts TIMESTAMP`.");
        let schema = schema.or(own.map(Arc::new)).ok_or_else(missing)?;
        if let Kind::Json(json) = &kind {
            JsonDecoder::new(&schema, &Vec::from_iter(0..schema.fields().len()), json)
                .map_err(|error| refuse(&error))?;
        }
        Ok(Self { schema, kind })
    }

    pub fn is_text(&self) -> bool {
        matches!(self.kind, Kind::Text)
    }

    pub fn unpacker(&self, columns: &[usize], waiter: &Waiter) -> Result<Unpacker> {
        Ok(match &self.kind {
            Kind::Json(options) => {
                Unpacker::Plain(Box::new(JsonDecoder::new(&self.schema, columns, options)?))
            }
            Kind::Text => Unpacker::Plain(Box::new(TextDecoder::new(&self.schema, columns)?)),
            Kind::Avro(given, registry, mode) => {
                let decoder = Box::new(AvroDecoder::new(
                    self.schema.project(columns)?.into(),
                    *given,
                    registry.is_some(),
                    *mode,
                ));
                match registry {
                    Some(registry) => Unpacker::Registered(decoder, registry.clone(), waiter.clone()),
                    None => Unpacker::Plain(decoder),
                }
            }
        })
    }
}

pub enum Unpacker {
    Plain(Box<dyn Decoder>),
    Registered(Box<AvroDecoder>, Arc<Registry>, Waiter),
}

impl Unpacker {
    pub fn decoder(&mut self) -> &mut dyn Decoder {
        match self {
            Self::Plain(decoder) => &mut **decoder,
            Self::Registered(decoder, ..) => &mut **decoder,
        }
    }

    /// Returns how many rows it gave. No bytes give a row of nulls.
    pub fn push(&mut self, bytes: Option<&[u8]>) -> Result<(usize, Option<Flaw>)> {
        if let Self::Registered(decoder, registry, waiter) = self
            && let Some(id) = bytes.and_then(|bytes| decoder.lacks(bytes))
            && let Some(schema) = waiter.wait(registry.by_id(id))??
        {
            decoder.learn(id, schema);
        }
        let decoder = self.decoder();
        let Some(bytes) = bytes else {
            decoder.push_null_row();
            return Ok((1, None));
        };
        let before = decoder.rows();
        let flaw = decoder.decode_record(bytes);
        Ok((decoder.rows() - before, flaw))
    }
}
