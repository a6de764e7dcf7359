//! The `kafka` source's options.

use std::sync::Arc;
use std::time::Duration;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use rillway_core::Result;
use rillway_core::options::Options;
use rillway_core::source::{Position, ReaderContext, Source, SourceCoordinator, SourceReader, SparkSource};
use rillway_core::state::Change;
use serde_json::Value;
use tokio::runtime::Handle;

use super::coordinator::Coordinator;
use super::partition::Partition;
use super::reader::Reader;
use super::records;
use super::settings::{Role, Settings};
use super::start::{self, Start};
use super::subscription::Subscription;
use super::topics::{self, Topics};
use crate::formats::json::JsonOptions;
use crate::messages::{self, DataLoss, Layout};
use crate::options::check_names;
use crate::{MOST_TASKS, SourceConfig, bad_input};

const OPTIONS: &[&str] =
    &["kafka.*", "kafka.bootstrap.servers", "maxPartitions", "failOnDataLoss", "includeHeaders", "keySchema"];
const RATE_LIMITS: &[&str] = &["maxOffsetsPerTrigger", "minOffsetsPerTrigger", "maxTriggerDelay"];
const DEFAULT_TRIGGER_DELAY: Duration = Duration::from_secs(15 * 60);

const UNSUPPORTED: &[&str] = &[
    "endingOffsets",
    "endingOffsetsByTimestamp",
    "endingTimestamp",
    "fetchOffset.numRetries",
    "fetchOffset.retryIntervalMs",
    "groupIdPrefix",
    "kafkaConsumer.pollTimeoutMs",
    "maxRecordsPerPartition",
    "minPartitions",
];

struct KafkaSource {
    subscription: Arc<Subscription>,
    layout: Layout,
}

pub fn source(config: SourceConfig) -> Result<Arc<dyn Source>> {
    let options = &config.options;
    let of_records =
        [messages::SOURCE_OPTIONS, messages::KEY_OPTIONS, &JsonOptions::names(), bad_input::OPTIONS].concat();
    check_names(
        options,
        &[OPTIONS, RATE_LIMITS, topics::OPTIONS, start::OPTIONS, &of_records],
        &[UNSUPPORTED, JsonOptions::UNSUPPORTED],
    )?;
    let (settings, topics) =
        (Settings::new(options, Role::Consumer, &config.places.folder)?, Topics::new(options)?);
    if let Some(name) =
        RATE_LIMITS.iter().find(|name| config.trigger.is_real_time() && options.get(name).is_some())
    {
        return Err(options.refuse(name, "`realTime` reads records as they arrive. Remove it."));
    }
    let most_per_trigger = options.integer("maxOffsetsPerTrigger", 1..=u64::MAX)?;
    let subscription = Subscription {
        start: Start::new(options, &topics)?,
        data_loss: DataLoss::new(options)?,
        options: options.clone(),
        settings,
        topics,
        most_per_trigger,
        // A query that ends reads all that there is.
        least_per_trigger: least_per_trigger(options, most_per_trigger)?
            .filter(|_| !config.trigger.is_finite()),
        fixed_tasks: options.integer("maxPartitions", 1..=MOST_TASKS as u64)?.map(|count| count as usize),
    };
    let envelope = records::fields(options.boolean("includeHeaders")?.unwrap_or(false));
    Ok(Arc::new(KafkaSource {
        subscription: Arc::new(subscription),
        layout: Layout::new(&config, envelope)?,
    }))
}

fn least_per_trigger(options: &Options, most: Option<u64>) -> Result<Option<(u64, Duration)>> {
    match (
        options.integer("minOffsetsPerTrigger", 1..=most.unwrap_or(u64::MAX))?,
        options.interval("maxTriggerDelay")?,
    ) {
        (None, Some(_)) => {
            Err(options.refuse("maxTriggerDelay", "it applies only with `minOffsetsPerTrigger`."))
        }
        (least, delay) => Ok(least.map(|least| (least, delay.unwrap_or(DEFAULT_TRIGGER_DELAY)))),
    }
}

/// The topic that these options read, if there is just one.
pub fn only_topic(options: &Options) -> Option<String> {
    <[String; 1]>::try_from(Topics::new(options).ok()?.named()).ok().map(|[topic]| topic)
}

impl KafkaSource {
    async fn partitions(&self) -> Result<Vec<Partition>> {
        self.subscription.topics.partitions(&self.subscription.connect(0, &Handle::current())?).await
    }
}

#[async_trait]
impl Source for KafkaSource {
    fn description(&self) -> String {
        format!("KafkaV2[{}]", self.subscription.topics.description)
    }

    fn identity(&self) -> String {
        self.subscription.topics.identity.clone()
    }

    fn schema(&self) -> SchemaRef {
        self.layout.schema.clone()
    }

    fn can_follow(&self) -> bool {
        true
    }

    fn succeed(&self, spark: &SparkSource) -> Option<(Position, Vec<Change>)> {
        let (topics, offsets) = (&self.subscription.topics, start::offsets_in(&spark.offset).ok()?);
        let is_read = |topic: &String| offsets.keys().any(|partition| partition.topic == *topic);
        let is_same =
            offsets.keys().all(|partition| topics.includes(partition)) && topics.named().iter().all(is_read);
        is_same.then(|| (topics.names.position_of(&offsets), Vec::new()))
    }

    fn render(&self, position: &Position) -> Value {
        let mut topics = serde_json::json!({});
        for (split, next) in position {
            let (topic, number) = split.rsplit_once(':').unwrap_or_default();
            topics[topic][number] = next.next.into();
        }
        topics
    }

    async fn check(&self) -> Result<()> {
        self.partitions().await.map(drop)
    }

    async fn tasks(&self, _default: usize) -> Result<usize> {
        if let Some(tasks) = self.subscription.fixed_tasks {
            return Ok(tasks);
        }
        Ok(self.subscription.tasks_for(self.partitions().await?.len()))
    }

    async fn coordinator(&self, _state: Vec<(Vec<u8>, Vec<u8>)>) -> Result<Box<dyn SourceCoordinator>> {
        Ok(Box::new(Coordinator::new(self.subscription.clone())?))
    }

    fn reader(&self, context: ReaderContext) -> Result<Box<dyn SourceReader>> {
        let rows = self.layout.rows(&context)?;
        Ok(Box::new(Reader::new(self.subscription.clone(), rows, context)))
    }
}
