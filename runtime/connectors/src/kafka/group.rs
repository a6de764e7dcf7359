//! Commits a checkpoint's offsets to `kafka.group.id`, for lag monitors. Nothing reads them back.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::consumer::{CommitMode, Consumer as _};
use rdkafka::{Offset, TopicPartitionList};
use rillway_core::{Error, Result};
use tokio::sync::oneshot;

use super::client::{Connection, Consumer};
use super::partition::Offsets;

const PATIENCE: Duration = Duration::from_secs(10);

pub async fn commit(connection: Arc<Connection<Consumer>>, offsets: Offsets) -> Result<()> {
    let ((answer, answered), client) = (oneshot::channel(), connection.clone());
    let commit = move || {
        let mut list = TopicPartitionList::new();
        for (partition, next) in offsets {
            list.add_partition_offset(&partition.topic, partition.number, Offset::Offset(next))?;
        }
        client.commit(&list, CommitMode::Sync)
    };
    // The call takes no deadline, and on one of the runtime's threads it would hold up the program's end.
    std::thread::Builder::new()
        .name("kafka-commit".to_owned())
        .spawn(move || answer.send(commit()))
        .map_err(Error::internal)?;
    let cause = match tokio::time::timeout(PATIENCE, answered).await {
        Ok(Ok(Ok(()))) => return Ok(()),
        Ok(Ok(Err(error))) => {
            format!("{error}. The group must have no members, and this user must be allowed to use it")
        }
        _ => "the group's coordinator does not answer".to_owned(),
    };
    Err(connection.unavailable("commit offsets to `kafka.group.id`, which only lag monitors miss,", cause))
}
