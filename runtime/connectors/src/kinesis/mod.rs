//! The `kinesis` source, with Databricks' options and columns.
//!
//! A shard has no offset that could be asked for, so its [`Offset`](rillway_core::source::Offset) is a time: all records
//! that arrived before it have been read. Its bookmark says where to go on.

mod api;
mod coordinator;
mod fault;
mod fetcher;
mod reader;
mod records;
mod settings;
mod shard;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use rillway_core::Result;
use rillway_core::source::{Position, ReaderContext, Source, SourceCoordinator, SourceReader};
use serde_json::{Value, json};

use crate::formats::json::JsonOptions;
use crate::messages::{self, Layout};
use crate::options::check_names;
use crate::{SourceConfig, aws, bad_input};
use api::Api;
use coordinator::Coordinator;
use reader::Reader;
use settings::Settings;

struct Kinesis {
    api: Arc<Api>,
    layout: Layout,
}

pub fn source(config: SourceConfig) -> Result<Arc<dyn Source>> {
    let known = [
        settings::OPTIONS,
        aws::Account::OPTIONS,
        messages::SOURCE_OPTIONS,
        &JsonOptions::names(),
        bad_input::OPTIONS,
    ];
    check_names(&config.options, &known, &[settings::UNSUPPORTED, JsonOptions::UNSUPPORTED])?;
    Ok(Arc::new(Kinesis {
        api: Arc::new(Api::new(Settings::new(&config)?)),
        layout: Layout::new(&config, records::fields())?,
    }))
}

#[async_trait]
impl Source for Kinesis {
    fn description(&self) -> String {
        format!("KinesisV2[{}]", self.api.settings.written)
    }

    fn identity(&self) -> String {
        let labels: Vec<&str> =
            self.api.settings.streams.iter().map(|stream| stream.label.as_str()).collect();
        labels.join(",")
    }

    fn schema(&self) -> SchemaRef {
        self.layout.schema.clone()
    }

    fn can_follow(&self) -> bool {
        true
    }

    fn names_ranges(&self) -> bool {
        false
    }

    fn render(&self, position: &Position) -> Value {
        let mut streams = json!({});
        for (split, offset) in position {
            if let Some((stream, shard)) = split.split_once('/') {
                streams[stream][shard] = json!(offset.bookmark);
            }
        }
        streams
    }

    async fn check(&self) -> Result<()> {
        self.api.shards().await.map(drop)
    }

    async fn tasks(&self, _default: usize) -> Result<usize> {
        match self.api.settings.fixed_tasks {
            Some(tasks) => Ok(tasks),
            None => Ok(self.api.settings.tasks_for(&self.api.shards().await?)),
        }
    }

    async fn coordinator(&self, _state: Vec<(Vec<u8>, Vec<u8>)>) -> Result<Box<dyn SourceCoordinator>> {
        Ok(Box::new(Coordinator::start(self.api.clone()).await?))
    }

    fn reader(&self, context: ReaderContext) -> Result<Box<dyn SourceReader>> {
        Ok(Box::new(Reader::new(self.api.clone(), self.layout.rows(&context)?, context)))
    }
}
