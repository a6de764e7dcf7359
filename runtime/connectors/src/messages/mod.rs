//! The keys and values of messages, as `keyFormat` and `valueFormat` have them. Kafka and Kinesis share this.

mod loss;
mod packer;
mod registry;
mod rows;
mod unpacker;

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use rillway_core::Result;
use rillway_core::options::Options;

use crate::SourceConfig;
use crate::formats::avro::AvroSchema;
pub use loss::DataLoss;
pub use packer::{Packer, Packing};
use registry::Registry;
pub use rows::{Envelopes, Layout, METADATA, Message, Rows};

pub const SOURCE_OPTIONS: &[&str] = &["valueFormat", "avroSchema", "schemaRegistry.*"];
pub const KEY_OPTIONS: &[&str] = &["keyFormat", "keyAvroSchema"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    Avro,
    Text,
}

/// The options that say the same of a key and of a value.
#[derive(Clone, Copy)]
pub struct Side {
    format: &'static str,
    avro_schema: &'static str,
    subject: &'static str,
    noun: &'static str,
}

impl Side {
    pub const KEY: Self = Self {
        format: "keyFormat",
        avro_schema: "keyAvroSchema",
        subject: "schemaRegistry.keySubject",
        noun: "key",
    };
    pub const VALUE: Self = Self {
        format: "valueFormat",
        avro_schema: "avroSchema",
        subject: "schemaRegistry.valueSubject",
        noun: "value",
    };

    pub fn format(self, options: &Options) -> Result<Option<Format>> {
        let format = options.choice(
            self.format,
            &[("json", Format::Json), ("avro", Format::Avro), ("string", Format::Text)],
        )?;
        match [self.avro_schema, self.subject].into_iter().find(|name| options.get(name).is_some()) {
            Some(name) if format != Some(Format::Avro) => {
                Err(options.refuse(name, format_args!("it applies only with `{}: avro`.", self.format)))
            }
            _ => Ok(format),
        }
    }

    fn given_schema(self, options: &Options) -> Result<Option<&'static AvroSchema>> {
        options.read(self.avro_schema, |text| AvroSchema::parse(text, &[]).map_err(|problem| problem + "."))
    }

    /// By default as Confluent's clients name it.
    fn subject(self, options: &Options, topic: Option<&str>) -> Result<String> {
        let subject = options
            .get(self.subject)
            .map(str::to_owned)
            .or_else(|| Some(format!("{}-{}", topic?, self.noun)));
        subject.ok_or_else(|| {
            options.refuse(self.subject, "there is not just one topic to name it after. Set this option.")
        })
    }
}

pub fn has_avro_values(options: &Options) -> bool {
    Side::VALUE.format(options) == Ok(Some(Format::Avro))
}

/// The columns of `avroSchema`, or of the subject's latest version.
pub async fn find_schema(config: &SourceConfig<'_>, topic: Option<String>) -> Result<Option<SchemaRef>> {
    let options = &config.options;
    let registry = Registry::new(options, config.places)?;
    let Some(registry) =
        registry.filter(|_| has_avro_values(options) && options.get(Side::VALUE.avro_schema).is_none())
    else {
        return Ok(None);
    };
    let schema = registry.latest(&Side::VALUE.subject(options, topic.as_deref())?).await?;
    Ok(Some(Arc::new(Schema::new(schema.fields()))))
}
