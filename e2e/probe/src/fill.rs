//! Copies the lines of files into a topic, in full batches.

use std::path::PathBuf;
use std::time::Duration;

use rdkafka::producer::BaseRecord;

use crate::{Result, kafka};

const PATIENCE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Arguments {
    /// The broker's host and port
    #[arg(long)]
    broker: String,
    #[arg(long)]
    topic: String,
    files: Vec<PathBuf>,
}

/// Lines go to the partitions in turn, so that event time moves alike in all.
pub fn run(Arguments { broker, topic, files }: &Arguments) -> Result<()> {
    let writer = kafka::Writer::in_bulk(broker)?;
    let mut partitions = (0..writer.partitions(topic)? as i32).cycle();
    for file in files {
        for (line, partition) in std::fs::read_to_string(file)?.lines().zip(&mut partitions) {
            writer.send(BaseRecord::to(topic).partition(partition).payload(line.as_bytes()))?;
        }
        writer.flush(PATIENCE)?;
    }
    Ok(())
}
