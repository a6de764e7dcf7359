//! How fast a plain librdkafka consumer reads: a loop that only counts what it is given.

use std::time::Duration;

use rdkafka::Message;

use crate::{Result, kafka};

const PATIENCE: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Arguments {
    /// The broker's host and port
    #[arg(long)]
    broker: String,
    #[arg(long)]
    topic: String,
    /// How many the topic holds
    #[arg(long)]
    records: u64,
}

pub fn run(Arguments { broker, topic, records }: &Arguments) -> Result<()> {
    let (consumer, mut bytes) = (kafka::consumer(broker, topic)?, 0);
    for _ in 0..*records {
        bytes +=
            consumer.poll(PATIENCE).ok_or("the topic has ended early")??.payload().map_or(0, <[u8]>::len);
    }
    println!("{bytes}");
    Ok(())
}
