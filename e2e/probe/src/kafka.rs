//! The Kafka clients that the commands share.

use std::sync::OnceLock;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, Producer, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Offset, TopicPartitionList};

use crate::Result;

const METADATA_PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Topics {
    /// The broker's host and port
    #[arg(long)]
    pub broker: String,
    /// The topic that the engine reads
    #[arg(long)]
    pub input: String,
    /// The topic that the engine writes
    #[arg(long)]
    pub output: String,
}

fn config(broker: &str) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("bootstrap.servers", broker).set("socket.nagle.disable", "true");
    config
}

fn partitions<C: ClientContext>(client: &rdkafka::client::Client<C>, topic: &str) -> Result<u32> {
    let metadata = client.fetch_metadata(Some(topic), METADATA_PATIENCE)?;
    match metadata.topics().first().map(|found| found.partitions().len()) {
        Some(count @ 1..) => Ok(count as u32),
        _ => Err(format!("there is no topic {topic}").into()),
    }
}

/// Reads every partition from its start. Its `poll` returns as soon as there is a record.
pub fn consumer(broker: &str, topic: &str) -> Result<BaseConsumer> {
    let consumer: BaseConsumer = config(broker)
        // `assign` wants a group, but never joins it.
        .set("group.id", "probe")
        .set("enable.auto.commit", "false")
        .set("enable.auto.offset.store", "false")
        .set("isolation.level", "read_uncommitted")
        // By default a full queue stops all fetching for a second.
        .set("fetch.queue.backoff.ms", "1")
        .create()?;
    let mut assignment = TopicPartitionList::new();
    for partition in 0..partitions(consumer.client(), topic)? {
        assignment.add_partition_offset(topic, partition as i32, Offset::Beginning)?;
    }
    consumer.assign(&assignment)?;
    Ok(consumer)
}

#[derive(Default)]
struct FirstFailure(OnceLock<KafkaError>);

impl ClientContext for FirstFailure {}

impl ProducerContext for FirstFailure {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, _)) = result {
            self.0.get_or_init(|| error.clone());
        }
    }
}

/// Sends in order.
pub struct Writer(BaseProducer<FirstFailure>);

impl Writer {
    /// As quick as librdkafka gets with every write acknowledged. An idempotent producer would spin on a core whenever
    /// five records await that. The limit on requests makes batches grow when the broker is slow.
    pub fn new(broker: &str) -> Result<Self> {
        Self::of(config(broker).set("linger.ms", "0"))
    }

    /// Waits to fill its batches, and holds any number of records.
    pub fn in_bulk(broker: &str) -> Result<Self> {
        Self::of(config(broker).set("linger.ms", "20").set("queue.buffering.max.messages", "0"))
    }

    fn of(config: &mut ClientConfig) -> Result<Self> {
        config.set("acks", "all").set("delivery.report.only.error", "true");
        config.set("retries", "0").set("max.in.flight", "5");
        Ok(Self(config.create_with_context(FirstFailure::default())?))
    }

    pub fn partitions(&self, topic: &str) -> Result<u32> {
        partitions(self.0.client(), topic)
    }

    pub fn send(&self, record: BaseRecord<'_, (), [u8]>) -> Result<()> {
        self.0.send(record).map_err(|(error, _)| format!("cannot send a record: {error}").into())
    }

    pub fn flush(&self, patience: Duration) -> Result<()> {
        self.0.flush(patience)?;
        self.check()
    }

    /// Fails if a record was not delivered. It does not wait.
    pub fn check(&self) -> Result<()> {
        self.0.poll(Duration::ZERO);
        match self.0.context().0.get() {
            Some(error) => Err(format!("a record was not delivered: {error}").into()),
            None => Ok(()),
        }
    }
}
