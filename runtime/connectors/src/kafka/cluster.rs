//! Asks the brokers about topics and offsets, with retries and a deadline, from asynchronous code.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};
use rillway_core::{Error, Result};

use super::client::{Connection, Consumer, Kind};
use super::partition::{LATEST, Offsets, Partition};

/// How long the brokers may fail to answer. The restart policy does the long waiting.
const PATIENCE: Duration = Duration::from_secs(9);
/// A topic that has just been created takes a moment to reach every broker.
const PATIENCE_FOR_TOPIC: Duration = Duration::from_secs(2);
/// A blocking call outlives a dropped future and holds up the runtime's shutdown, so the first ones are short.
const FIRST_ATTEMPT: Duration = Duration::from_millis(500);
const LONGEST_ATTEMPT: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(100);

type Answer<T> = Result<T, RDKafkaErrorCode>;

/// Of all topics that this user may see, in order.
pub async fn all_partitions<K: Kind>(connection: &Arc<Connection<K>>) -> Result<Vec<Partition>> {
    let attempt = |client: &K, timeout| {
        let metadata = client.base().fetch_metadata(None, timeout).map_err(code)?;
        let partitions = metadata.topics().iter().flat_map(|topic| {
            topic
                .partitions()
                .iter()
                .map(|partition| Partition { topic: topic.name().to_owned(), number: partition.id() })
        });
        Ok(Vec::from_iter(partitions.collect::<BTreeSet<_>>()))
    };
    ask(connection, "list topics".to_owned(), attempt).await
}

/// Every partition of these topics, in order.
pub async fn partitions<K: Kind>(
    connection: &Arc<Connection<K>>,
    topics: &[String],
) -> Result<Vec<Partition>> {
    let mut partitions = Vec::new();
    for topic in topics {
        let name = topic.clone();
        let count = ask(connection, format!("find topic `{topic}`"), move |client, timeout| {
            let metadata = client.base().fetch_metadata(Some(&name), timeout).map_err(code)?;
            let found = metadata.topics().first().ok_or(RDKafkaErrorCode::UnknownTopicOrPartition)?;
            match found.error() {
                Some(error) => Err(error.into()),
                None if found.partitions().is_empty() => Err(RDKafkaErrorCode::LeaderNotAvailable),
                None => Ok(found.partitions().len() as i32),
            }
        });
        partitions.extend((0..count.await?).map(|number| Partition { topic: topic.clone(), number }));
    }
    partitions.sort();
    Ok(partitions)
}

/// Each partition's `EARLIEST` or `LATEST` offset, which is the one after its last.
pub async fn offsets(
    connection: &Arc<Connection<Consumer>>,
    partitions: &[Partition],
    edge: i64,
) -> Result<Offsets> {
    offsets_at(connection, partitions.iter().map(|partition| (partition.clone(), edge)).collect()).await
}

/// Each partition's first offset at or after its time, or `LATEST` if it has none. It takes one request for each leader.
pub async fn offsets_at(connection: &Arc<Connection<Consumer>>, times: Offsets) -> Result<Offsets> {
    if times.is_empty() {
        return Ok(times);
    }
    let mut topics: Vec<&str> = times.keys().map(|partition| partition.topic.as_str()).collect();
    topics.dedup();
    let doing = format!("read topic `{}`", topics.join("`, `"));
    ask(connection, doing, move |client, timeout| {
        let mut list = TopicPartitionList::with_capacity(times.len());
        for (partition, time) in &times {
            list.add_partition(&partition.topic, partition.number)
                .set_offset(Offset::from_raw(*time))
                .map_err(code)?;
        }
        let list = client.offsets_for_times(list, timeout).map_err(code)?;
        let found = list.elements().into_iter().map(|element| {
            element.error().map_err(code)?;
            let partition = Partition { topic: element.topic().to_owned(), number: element.partition() };
            match element.offset() {
                Offset::Offset(offset) => Ok((partition, offset)),
                Offset::End if times.get(&partition) >= Some(&0) => Ok((partition, LATEST)),
                _ => Err(RDKafkaErrorCode::OffsetNotAvailable),
            }
        });
        found.collect()
    })
    .await
}

fn code(error: KafkaError) -> RDKafkaErrorCode {
    error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Fail)
}

async fn ask<K: Kind, T: Send + 'static>(
    connection: &Arc<Connection<K>>,
    doing: String,
    attempt: impl Fn(&K, Duration) -> Answer<T> + Send + Sync + 'static,
) -> Result<T> {
    let (started, attempt) = (Instant::now(), Arc::new(attempt));
    let mut timeout = FIRST_ATTEMPT;
    loop {
        let (client, attempt) = (connection.clone(), attempt.clone());
        let answer = tokio::task::spawn_blocking(move || attempt(&client, timeout)).await;
        let error = match answer.map_err(|_| Error::cancelled())? {
            Ok(answer) => {
                connection.forget_connection_errors();
                return Ok(answer);
            }
            Err(error) => error,
        };
        let (patience, cause) = match error {
            _ if connection.trouble().unauthenticated => {
                (Duration::ZERO, "the credentials or a certificate were refused".to_owned())
            }
            RDKafkaErrorCode::TopicAuthorizationFailed => {
                (Duration::ZERO, "this user may not use it".to_owned())
            }
            RDKafkaErrorCode::UnknownTopicOrPartition
            | RDKafkaErrorCode::UnknownTopic
            | RDKafkaErrorCode::UnknownPartition => {
                (PATIENCE_FOR_TOPIC, "it does not exist. Create it, or correct its name".to_owned())
            }
            RDKafkaErrorCode::OperationTimedOut
            | RDKafkaErrorCode::BrokerTransportFailure
            | RDKafkaErrorCode::AllBrokersDown => (PATIENCE, "the brokers do not answer".to_owned()),
            other => (PATIENCE, other.to_string()),
        };
        let Some(left) = patience.checked_sub(started.elapsed() + PAUSE) else {
            return Err(connection.unavailable(doing, cause));
        };
        tokio::time::sleep(PAUSE).await;
        timeout = (timeout * 2).min(LONGEST_ATTEMPT).min(left.max(FIRST_ATTEMPT));
    }
}
