//! The `postgres` sink's options.

use std::sync::Arc;

use rillway_core::Result;
use rillway_core::sink::{Publisher, Sink, SinkWriter, WriterContext};
use rillway_crds::spec::OutputMode;

use super::database::{self, Database};
use super::names::check_name;
use super::publisher::{TablePublisher, Wanted};
use super::shape::Shape;
use super::writer::{Layout, Writer};
use crate::SinkConfig;
use crate::options::{check_names, columns_named};

const OPTIONS: &[&str] = &["keys", "sequenceBy", "deleteWhen", "exceptColumns", "adopt"];

struct PostgresSink {
    description: String,
    layout: Arc<Layout>,
    publisher: Arc<TablePublisher>,
}

pub fn sink(config: SinkConfig) -> Result<Arc<dyn Sink>> {
    let SinkConfig { options, schema, .. } = &config;
    check_names(options, &[database::OPTIONS, OPTIONS], &[])?;
    config.require_distinct_names()?;
    let named =
        |option| options.read(option, |names| columns_named(names, schema)).map(Option::unwrap_or_default);
    let (keys, sequence_by, left_out) = (named("keys")?, named("sequenceBy")?, named("exceptColumns")?);
    match config.output_mode {
        OutputMode::Complete => {
            return Err(config.refuse_mode(
                "a table is not rewritten for each batch. Use `update`, with the option `keys`.",
            ));
        }
        OutputMode::Update if keys.is_empty() => {
            return Err(options
                .refuse("keys", "in `update` mode it says which stored row a new one replaces. Set it."));
        }
        _ => {}
    }
    if let Some(name) =
        ["sequenceBy", "deleteWhen"].into_iter().find(|name| keys.is_empty() && options.get(name).is_some())
    {
        return Err(options.refuse(name, "it applies only with the option `keys`."));
    }
    if sequence_by.iter().any(|column| keys.contains(column)) {
        return Err(options
            .refuse("sequenceBy", "it names a key, which all rows of that key share. Name another column."));
    }
    let required = [&keys[..], &sequence_by].concat();
    let columns: Vec<usize> =
        (0..schema.fields().len()).filter(|column| !left_out.contains(column)).collect();
    if columns.is_empty() || required.iter().any(|column| left_out.contains(column)) {
        return Err(options
            .refuse("exceptColumns", "the table needs a column, and all those of `keys` and `sequenceBy`."));
    }
    let deletes = options.read("deleteWhen", |sql| {
        (config.compile)(sql, schema, config.time_zone).map_err(|error| error.to_string())
    })?;
    let names = |columns: &[usize]| {
        columns.iter().map(|column| schema.field(*column).name().clone()).collect::<Vec<_>>()
    };
    let shape = Shape {
        columns: names(&columns),
        keys: names(&keys),
        sequence_by: names(&sequence_by),
        deletes: deletes.is_some(),
    };
    shape
        .respelt(|name| check_name(name).map(|()| String::new()))
        .map_err(|problem| config.refuse_columns(problem + " Give the column an alias."))?;
    let database = Database::new(options, config.places)?;
    let description =
        format!("PostgresSink[{}, {}]", database.name, options.as_written("table").unwrap_or_default());
    let wanted = Wanted { shape: shape.clone(), fields: schema.project(&columns)?.fields };
    let publisher =
        Arc::new(TablePublisher::new(database, options, config.checkpoint.cloned(), Some(wanted))?);
    let layout = Layout { shape, columns, required, deletes, zone: config.time_zone };
    Ok(Arc::new(PostgresSink { description, layout: Arc::new(layout), publisher }))
}

impl Sink for PostgresSink {
    fn description(&self) -> String {
        self.description.clone()
    }

    fn publisher(&self) -> Option<Arc<dyn Publisher>> {
        Some(self.publisher.clone())
    }

    fn writer(&self, context: WriterContext) -> Result<Box<dyn SinkWriter>> {
        Ok(Box::new(Writer::new(self.layout.clone(), self.publisher.checkpoint()?, context)))
    }
}
