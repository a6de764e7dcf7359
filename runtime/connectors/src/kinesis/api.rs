//! Asks Kinesis about streams, shards and consumers, and tells faults that pass from those that do not.

use std::time::{Duration, Instant};

use aws_sdk_kinesis::Client;
use aws_sdk_kinesis::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_kinesis::types::{ConsumerStatus, StreamDescriptionSummary};
use rillway_core::{Error, Result};
use tokio::sync::OnceCell;

use super::settings::Settings;
use super::shard::{Lineage, Listed, Stream};
use crate::web::causes;

/// How long requests may fail. The restart policy does the long waiting.
const PATIENCE: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
pub const NOT_FOUND: &str = "ResourceNotFoundException";
const PASSING: [&str; 10] = [
    "ExpiredIteratorException",
    "ExpiredNextTokenException",
    "InternalFailure",
    "InternalFailureException",
    "KMSThrottlingException",
    "LimitExceededException",
    "ProvisionedThroughputExceededException",
    "ResourceInUseException",
    "ServiceUnavailable",
    "ThrottlingException",
];

pub struct Api {
    pub settings: Settings,
    client: OnceCell<Client>,
}

pub struct Fault {
    /// None if no answer came.
    pub code: Option<String>,
    pub message: String,
}

impl<E: ProvideErrorMetadata + std::error::Error + 'static, R: std::fmt::Debug> From<SdkError<E, R>>
    for Fault
{
    fn from(error: SdkError<E, R>) -> Self {
        let message = error.message().map_or_else(|| causes(&error), str::to_owned);
        // Missing credentials are a failure to send, too.
        let code = error.code().or_else(|| message.contains("credentials").then_some("NoCredentials"));
        Self { code: code.map(str::to_owned), message }
    }
}

impl Fault {
    pub fn passing(message: &str) -> Self {
        Self { code: None, message: message.to_owned() }
    }

    pub fn is(&self, code: &str) -> bool {
        self.code.as_deref() == Some(code)
    }
}

/// Counts the failures since the last success.
#[derive(Default)]
pub struct Retries(Option<(Instant, Duration)>);

impl Retries {
    /// Returns when it is time to try again.
    pub async fn after(
        &mut self,
        doing: impl std::fmt::Display,
        Fault { code, message }: Fault,
    ) -> Result<()> {
        let (since, pause) = *self.0.get_or_insert((Instant::now(), FIRST_PAUSE));
        if code.as_deref().is_none_or(|code| PASSING.contains(&code)) && since.elapsed() < PATIENCE {
            self.0 = Some((since, LONGEST_PAUSE.min(pause * 2)));
            tokio::time::sleep(pause).await;
            return Ok(());
        }
        let cure = match code.as_deref().unwrap_or_default() {
            NOT_FOUND => " Create it, or correct its name or `region`.",
            code if ["Denied", "Signature", "Client", "Token", "Credentials"]
                .iter()
                .any(|word| code.contains(word)) =>
            {
                " Check the credentials and their rights."
            }
            _ => "",
        };
        let code = code.map(|code| code + ": ").unwrap_or_default();
        Err(Error::unavailable(format_args!(
            "cannot {doing} on Kinesis: {code}{}.{cure}",
            message.trim_end_matches('.')
        )))
    }
}

async fn retrying<T, F: Future<Output = Result<T, Fault>>>(
    doing: String,
    attempt: impl Fn() -> F,
) -> Result<T> {
    let mut retries = Retries::default();
    loop {
        match attempt().await {
            Ok(answer) => return Ok(answer),
            Err(fault) => retries.after(&doing, fault).await?,
        }
    }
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
