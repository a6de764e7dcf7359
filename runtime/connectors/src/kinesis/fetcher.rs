//! Fetches one shard's records in the background, by polling or by enhanced fan-out.

use std::sync::Arc;
use std::time::Duration;

use aws_sdk_kinesis::primitives::DateTime;
use aws_sdk_kinesis::types::{Record, ShardIteratorType, StartingPosition, SubscribeToShardEventStream};
use rillway_core::bell::Bell;
use rillway_core::{Error, Result};
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep_until, timeout};

use super::api::Api;
use super::fault::{Fault, NOT_FOUND, Retries};
use super::shard::{Bookmark, Shard, now_ms};

/// A subscription sends an event every five seconds, even with no records.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
/// Kinesis allows a consumer one subscription a second to each shard.
const SUBSCRIPTION_INTERVAL: Duration = Duration::from_secs(1);

pub struct Page {
    pub records: Vec<Record>,
    /// Of an empty one: no record that arrived before this is left.
    pub read_to: i64,
    pub is_last: bool,
}

pub struct Fetcher {
    pub api: Arc<Api>,
    pub shard: Shard,
    pub bookmark: Bookmark,
    pub pages: Sender<Result<Page>>,
    pub bell: Arc<Bell>,
    pub retries: Retries,
}

impl Fetcher {
    pub async fn run(mut self) {
        if let Err(error) = self.fetch_to_end().await {
            self.send(Err(error)).await;
        }
    }

    async fn fetch_to_end(&mut self) -> Result<()> {
        let consumer = match &self.api.settings.consumer {
            Some(name) => Some(self.api.consumer(&self.shard.stream, name).await?),
            None => None,
        };
        while self.bookmark != Bookmark::End {
            let outcome = match &consumer {
                Some(arn) => self.subscribe(arn).await,
                None => self.poll().await,
            };
            match outcome {
                Err(fault) if fault.is(NOT_FOUND) && fault.message.starts_with("Shard") => {
                    self.api
                        .settings
                        .data_loss
                        .report(&format!("{} has expired before it was read to its end", self.shard))?;
                    self.deliver(Vec::new(), 0, true).await;
                }
                Err(fault) => self.retries.after(format!("read {}", self.shard), fault).await?,
                Ok(()) => {}
            }
        }
        Ok(())
    }

    fn start(&self) -> (ShardIteratorType, Option<String>, Option<DateTime>) {
        match &self.bookmark {
            Bookmark::After(number) => (ShardIteratorType::AfterSequenceNumber, Some(number.clone()), None),
            Bookmark::From(millis @ 1..) => {
                (ShardIteratorType::AtTimestamp, None, Some(DateTime::from_millis(*millis)))
            }
            Bookmark::From(_) | Bookmark::End => (ShardIteratorType::TrimHorizon, None, None),
        }
    }

    async fn poll(&mut self) -> Result<(), Fault> {
        let (api, (kind, number, time), stream) = (self.api.clone(), self.start(), self.shard.stream.clone());
        let (client, settings) = (api.client().await, &api.settings);
        let request = client
            .get_shard_iterator()
            .set_stream_name(stream.name_unless_arn())
            .set_stream_arn(stream.arn.clone());
        let request = request
            .shard_id(&self.shard.id)
            .shard_iterator_type(kind)
            .set_starting_sequence_number(number)
            .set_timestamp(time);
        let mut iterator =
            request.send().await?.shard_iterator.ok_or_else(|| Fault::passing("it gave no iterator"))?;
        loop {
            let (asked, asked_ms) = (Instant::now(), now_ms());
            let request = client.get_records().shard_iterator(iterator).set_stream_arn(stream.arn.clone());
            let reply = request.limit(settings.records_per_fetch).send().await?;
            let bytes: usize = reply.records.iter().map(|record| record.data.as_ref().len()).sum();
            // A reply may be empty though records lie further on.
            let read_to = reply.millis_behind_latest.map_or(0, |behind| asked_ms - behind);
            self.deliver(reply.records, read_to, reply.next_shard_iterator.is_none()).await;
            let Some(next) = reply.next_shard_iterator else { return Ok(()) };
            iterator = next;
            sleep_until(
                asked
                    + Duration::from_secs_f64(bytes as f64 / settings.bytes_per_second)
                        .max(settings.fetch_interval),
            )
            .await;
        }
    }

    /// Kinesis ends a subscription after five minutes.
    async fn subscribe(&mut self, consumer: &str) -> Result<(), Fault> {
        let (started, (kind, number, time)) = (Instant::now(), self.start());
        let start =
            StartingPosition::builder().r#type(kind).set_sequence_number(number).set_timestamp(time).build();
        let request =
            self.api.client().await.subscribe_to_shard().consumer_arn(consumer).shard_id(&self.shard.id);
        let mut events = request.set_starting_position(start.ok()).send().await?.event_stream;
        let silent = |_| Fault::passing("its subscription has gone silent");
        while let Some(event) = timeout(LONGEST_SILENCE, events.recv()).await.map_err(silent)?? {
            let SubscribeToShardEventStream::SubscribeToShardEvent(event) = event else { continue };
            let is_last = event.continuation_sequence_number.is_empty();
            self.deliver(event.records, now_ms() - event.millis_behind_latest, is_last).await;
            if is_last {
                return Ok(());
            }
            // It passes stretches with no records, which the next subscription need not.
            self.bookmark = Bookmark::After(event.continuation_sequence_number);
        }
        sleep_until(started + SUBSCRIPTION_INTERVAL).await;
        Ok(())
    }

    async fn deliver(&mut self, records: Vec<Record>, read_to: i64, is_last: bool) {
        self.retries = Retries::default();
        if is_last {
            self.bookmark = Bookmark::End;
        } else if let Some(last) = records.last() {
            self.bookmark = Bookmark::After(last.sequence_number.clone());
        }
        self.send(Ok(Page { read_to: if records.is_empty() { read_to } else { 0 }, records, is_last })).await;
    }

    /// The reader ends this task when it is dropped.
    async fn send(&self, page: Result<Page, Error>) {
        let _ = self.pages.send(page).await;
        self.bell.ring();
    }
}
