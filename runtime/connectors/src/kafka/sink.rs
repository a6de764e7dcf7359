//! The `kafka` sink's options and columns.

use std::sync::Arc;

use arrow::datatypes::{DataType, Schema};
use async_trait::async_trait;
use rillway_core::sink::{Sink, SinkWriter, WriterContext};
use rillway_core::waiter::Waiter;
use rillway_core::{Result, types};
use tokio::runtime::Handle;

use super::client::{Connection, Producer};
use super::courier::Courier;
use super::outgoing::{Mapping, Topic};
use super::partition::check_topic;
use super::settings::{Role, Settings};
use super::writer::Writer;
use super::{cluster, records};
use crate::SinkConfig;
use crate::formats::json::JsonStyle;
use crate::messages::{self, Format, METADATA, Packing, Side};
use crate::options::{check_names, columns_named, find_column};

const OPTIONS: &[&str] = &["kafka.*", "kafka.bootstrap.servers", "topic", "keyColumn"];

struct KafkaSink {
    settings: Settings,
    mapping: Mapping<Arc<Packing>>,
    written_topic: Option<String>,
}

pub fn sink(config: SinkConfig) -> Result<Arc<dyn Sink>> {
    let options = &config.options;
    check_names(
        options,
        &[OPTIONS, messages::SOURCE_OPTIONS, messages::KEY_OPTIONS, &JsonStyle::names()],
        &[],
    )?;
    let has_json = [Side::KEY.format(options)?, Side::VALUE.format(options)?].contains(&Some(Format::Json));
    if let Some(name) = JsonStyle::names().into_iter().find(|name| !has_json && options.get(name).is_some()) {
        return Err(options.refuse(name, "it applies only with `valueFormat: json`."));
    }
    Ok(Arc::new(KafkaSink {
        settings: Settings::new(options, Role::Producer, &config.places.folder)?,
        mapping: mapping(&config)?,
        written_topic: options.as_written("topic").map(str::to_owned),
    }))
}

/// Spark's columns are the result's own, or with `valueFormat` the members of its `_metadata`. Like Spark, it passes
/// over others there, so that a source's rows can be written as they are.
fn mapping(config: &SinkConfig) -> Result<Mapping<Arc<Packing>>> {
    let (options, own, refuse) = (&config.options, &config.schema, |problem| config.refuse_columns(problem));
    let has_format = Side::VALUE.format(options)?.is_some();
    let metadata = find_column(METADATA, own)
        .map_err(refuse)?
        .filter(|column| has_format && matches!(own.field(*column).data_type(), DataType::Struct(_)));
    let (envelope, first) = match metadata.map(|column| own.field(column).data_type()) {
        Some(DataType::Struct(members)) => (Schema::new(members.clone()), own.fields().len()),
        _ => (if has_format { Schema::empty() } else { Schema::clone(own) }, 0),
    };
    let whole = Schema::new([&own.fields()[..first], envelope.fields()].concat());
    let whole = if metadata.is_some() { &whole } else { own };
    let column = |name: &str, allowed: &[DataType]| {
        let Some(column) = find_column(name, &envelope).map_err(refuse)? else { return Ok(None) };
        let found = types::ddl(envelope.field(column).data_type());
        let allowed: Vec<String> = allowed.iter().map(types::ddl).collect();
        if allowed.iter().any(|allowed| allowed.eq_ignore_ascii_case(&found)) {
            return Ok(Some(first + column));
        }
        Err(refuse(format!(
            "Kafka's column `{name}` must be {}, not {found}. Cast it.",
            allowed.join(" or ")
        )))
    };
    let bytes = [DataType::Utf8, DataType::Binary];
    let value = match has_format {
        true => (0..own.fields().len()).filter(|column| Some(*column) != metadata).collect(),
        false => vec![column("value", &bytes)?.ok_or_else(|| {
            refuse("the result has no column `value`. Add one, or set the option `valueFormat: json` to write whole rows.".to_owned())
        })?],
    };
    let named = options.read("topic", |name| check_topic(name.trim()).map(|()| name.trim().to_owned()))?;
    let topic = match &named {
        Some(topic) => Topic::Named(topic.clone()),
        None => Topic::Column(column("topic", &[DataType::Utf8])?.ok_or_else(|| {
            options.refuse(
                "topic",
                if has_format {
                    "this option is required."
                } else {
                    "set this option, or give the result a column `topic`."
                },
            )
        })?),
    };
    let key = match options.read("keyColumn", |names| columns_named(names, own))? {
        None if Side::KEY.format(options)?.is_some() => {
            return Err(options.refuse("keyColumn", "`keyFormat` needs this option."));
        }
        None => column("key", &bytes)?.map(|key| vec![key]),
        named => named,
    };
    let packing = |side, columns| Packing::new(config, side, whole, columns, named.as_deref());
    Ok(Mapping {
        metadata,
        topic,
        key: key.map(|key| packing(Side::KEY, key)).transpose()?,
        value: packing(Side::VALUE, value)?,
        partition: column("partition", &[DataType::Int32])?,
        headers: column("headers", &[types::array(DataType::Struct(records::header_fields()))])?,
    })
}

impl KafkaSink {
    fn connect(&self, real_time: bool, runtime: &Handle) -> Result<Connection<Producer>> {
        Connection::open(self.settings.producer(real_time), &self.settings, runtime)
    }
}

#[async_trait]
impl Sink for KafkaSink {
    fn description(&self) -> String {
        format!("KafkaTable[{}]", self.written_topic.as_deref().unwrap_or("the column topic"))
    }

    /// Like a first record, this creates the topic where the brokers allow that, and registers schemas.
    async fn check(&self) -> Result<()> {
        let connection = Arc::new(self.connect(false, &Handle::current())?);
        self.mapping.registered().await?;
        match &self.mapping.topic {
            Topic::Named(topic) => {
                cluster::partitions(&connection, std::slice::from_ref(topic)).await.map(drop)
            }
            Topic::Column(_) => cluster::all_partitions(&connection).await.map(drop),
        }
    }

    fn writer(&self, context: WriterContext) -> Result<Box<dyn SinkWriter>> {
        let connection = self.connect(context.real_time, &context.runtime)?;
        let waiter = Waiter { runtime: context.runtime.clone(), cancel: context.cancel.clone() };
        let mapping = waiter.wait(self.mapping.registered())??;
        Ok(match context.real_time {
            true => Box::new(Courier::start(connection, mapping, self.settings.linger(), context)?),
            false => Box::new(Writer::new(connection, mapping, context.cancel)),
        })
    }
}
