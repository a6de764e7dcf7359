//! Asks Kinesis about streams, shards and consumers.

use aws_sdk_kinesis::Client;
use aws_sdk_kinesis::types::{ConsumerStatus, StreamDescriptionSummary};
use rillway_core::Result;
use tokio::sync::OnceCell;

use super::fault::{Fault, NOT_FOUND, retrying};
use super::settings::Settings;
use super::shard::{Lineage, Listed, Stream};

pub struct Api {
    pub settings: Settings,
    client: OnceCell<Client>,
}

impl Api {
    pub fn new(settings: Settings) -> Self {
        Self { settings, client: OnceCell::new() }
    }

    pub async fn client(&self) -> &Client {
        let make = || async {
            let mut config = aws_sdk_kinesis::config::Builder::from(&self.settings.account.config().await);
            if let Some(endpoint) = &self.settings.endpoint {
                config = config.endpoint_url(endpoint);
            }
            // A quiet subscription is no stalled download.
            Client::from_conf(
                config
                    .stalled_stream_protection(
                        aws_sdk_kinesis::config::StalledStreamProtectionConfig::disabled(),
                    )
                    .build(),
            )
        };
        self.client.get_or_init(make).await
    }

    /// Of all streams, the closed ones too.
    pub async fn shards(&self) -> Result<Lineage> {
        let mut shards = Lineage::new();
        for stream in &self.settings.streams {
            shards.extend(
                retrying(format!("list the shards of stream `{}`", stream.name), || self.shards_of(stream))
                    .await?,
            );
        }
        Ok(shards)
    }

    async fn shards_of(&self, stream: &Stream) -> Result<Lineage, Fault> {
        let (client, mut shards) = (self.client().await, Lineage::new());
        let mut request = client.list_shards().set_stream_name(stream.name_unless_arn());
        loop {
            let page = request.set_stream_arn(stream.arn.clone()).send().await?;
            for shard in page.shards() {
                let parents = shard.parent_shard_id().into_iter().chain(shard.adjacent_parent_shard_id());
                let is_open = shard
                    .sequence_number_range()
                    .is_none_or(|range| range.ending_sequence_number().is_none());
                shards.insert(
                    stream.split(shard.shard_id()),
                    Listed { parents: parents.map(|id| stream.split(id)).collect(), is_open },
                );
            }
            let Some(token) = page.next_token else { return Ok(shards) };
            // A token may not come with the stream's name.
            request = client.list_shards().next_token(token);
        }
    }

    pub async fn summary(&self, stream: &Stream) -> Result<StreamDescriptionSummary> {
        retrying(format!("describe stream `{}`", stream.name), || async {
            let request =
                self.client().await.describe_stream_summary().set_stream_name(stream.name_unless_arn());
            let reply = request.set_stream_arn(stream.arn.clone()).send().await?;
            reply.stream_description_summary.ok_or_else(|| Fault::passing("its answer is empty"))
        })
        .await
    }

    /// The consumer's ARN, once it is active. It is registered if need be.
    pub async fn consumer(&self, stream: &Stream, name: &str) -> Result<String> {
        let (client, arn) = (self.client().await, self.summary(stream).await?.stream_arn);
        retrying(format!("register the consumer `{name}` of stream `{}`", stream.name), || async {
            match client
                .describe_stream_consumer()
                .stream_arn(&arn)
                .consumer_name(name)
                .send()
                .await
                .map_err(Fault::from)
            {
                Ok(reply) => {
                    let active = reply
                        .consumer_description
                        .filter(|consumer| consumer.consumer_status == ConsumerStatus::Active);
                    active
                        .map(|consumer| consumer.consumer_arn)
                        .ok_or_else(|| Fault::passing("it is not active yet"))
                }
                Err(fault) if fault.is(NOT_FOUND) => {
                    client.register_stream_consumer().stream_arn(&arn).consumer_name(name).send().await?;
                    Err(Fault::passing("it is not active yet"))
                }
                Err(fault) => Err(fault),
            }
        })
        .await
    }
}
