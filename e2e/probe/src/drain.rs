//! How fast librdkafka itself can read: a loop that only counts what it is given. It calls the simple consumer, as
//! the engine does, since `poll` costs more for each record.

use std::ffi::CString;

use rdkafka::bindings as native;
use rdkafka::consumer::Consumer;

use crate::{Result, kafka};

const PATIENCE_MILLIS: i32 = 30_000;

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
    let (consumer, name, mut bytes) = (kafka::unassigned_consumer(broker)?, CString::new(topic.as_str())?, 0);
    let (partitions, client) = (kafka::partitions(consumer.client(), topic)?, consumer.client().native_ptr());
    // The handles below last until the process ends, and a client cannot be dropped before them.
    std::mem::forget(consumer);
    // SAFETY: the client is never dropped, and each message is read before it is destroyed, once.
    unsafe {
        let topic = native::rd_kafka_topic_new(client, name.as_ptr(), std::ptr::null_mut());
        let queue = native::rd_kafka_queue_new(client);
        for partition in 0..partitions as i32 {
            if topic.is_null() || native::rd_kafka_consume_start_queue(topic, partition, 0, queue) != 0 {
                return Err("cannot start to fetch".into());
            }
        }
        for _ in 0..*records {
            let message = native::rd_kafka_consume_queue(queue, PATIENCE_MILLIS);
            let fields = message.as_ref().ok_or("the topic has ended early")?;
            if fields.err != native::rd_kafka_resp_err_t::RD_KAFKA_RESP_ERR_NO_ERROR {
                return Err(format!("cannot fetch: {:?}", fields.err).into());
            }
            bytes += fields.len;
            native::rd_kafka_message_destroy(message);
        }
    }
    println!("{bytes}");
    Ok(())
}
