//! Tells faults that pass from those that do not, and waits out the first kind.

use std::time::{Duration, Instant};

use aws_sdk_kinesis::error::{ProvideErrorMetadata, SdkError};
use rillway_core::{Error, Result};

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

pub async fn retrying<T, F: Future<Output = Result<T, Fault>>>(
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
