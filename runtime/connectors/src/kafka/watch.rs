//! Tells a quiet topic from an unreachable one. librdkafka retries a fetch for ever and says nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rillway_core::Result;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::client::{Connection, Consumer};
use super::cluster;
use super::partition::{LATEST, Offsets, Partition};
use super::subscription::Subscription;

const INTERVAL: Duration = Duration::from_secs(2);

/// What the leaders said when they were last asked.
pub struct Sighting {
    pub asked: Instant,
    /// Of the watched partitions that exist.
    pub latest: Offsets,
}

pub struct Watch {
    news: Arc<Mutex<Option<Result<Sighting>>>>,
    task: JoinHandle<()>,
}

impl Watch {
    pub fn start(
        runtime: &Handle,
        subscription: Arc<Subscription>,
        connection: Arc<Connection<Consumer>>,
        mut watched: Vec<Partition>,
    ) -> Self {
        watched.sort();
        let news = Arc::new(Mutex::new(None));
        let outbox = news.clone();
        let task = runtime.spawn(async move {
            loop {
                tokio::time::sleep(INTERVAL).await;
                let sighting = look(&subscription, &connection, &watched).await;
                *outbox.lock() = Some(sighting);
            }
        });
        Self { news, task }
    }

    pub fn take_news(&self) -> Result<Option<Sighting>> {
        self.news.lock().take().transpose()
    }
}

async fn look(
    subscription: &Subscription,
    connection: &Arc<Connection<Consumer>>,
    watched: &[Partition],
) -> Result<Sighting> {
    let asked = Instant::now();
    let mut partitions = subscription.topics.partitions(connection).await?;
    partitions.retain(|partition| watched.binary_search(partition).is_ok());
    Ok(Sighting { asked, latest: cluster::offsets(connection, &partitions, LATEST).await? })
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.task.abort();
    }
}
