//! Requests over HTTP that are sent again until they succeed: for sinks, registries and token endpoints.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use bytes::Bytes;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Certificate, Client, RequestBuilder, StatusCode, Url};
use rillway_core::options::Options;
use rillway_core::{Error, Result};
use tokio::sync::OnceCell;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_ASKED_PAUSE: Duration = Duration::from_secs(3600);
/// Failures that last so long are worth a warning.
const NOTABLE: Duration = Duration::from_secs(1);
const MOST_REPLY_BYTES: usize = 8 << 20;
const MOST_QUOTED_CHARACTERS: usize = 200;

pub struct Service {
    pub url: Url,
    /// As it was written, without what may be secret.
    pub name: String,
    /// A PEM file of authorities to trust, beside the system's.
    pub authorities: Option<PathBuf>,
    /// For one request, and for all tries of it.
    pub timeout: Duration,
    pub patience: Duration,
    client: OnceCell<Client>,
}

/// A reply that a retry would not change.
pub struct Reply {
    pub status: StatusCode,
    pub body: Bytes,
}

impl Reply {
    /// Its status and the start of its body, for a message.
    pub fn describe(&self) -> String {
        let body = String::from_utf8_lossy(&self.body);
        let words = body.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let start: String =
            words.flat_map(|word| " ".chars().chain(word.chars())).take(MOST_QUOTED_CHARACTERS).collect();
        format!("it answered {}{}{start}", self.status, if start.is_empty() { "" } else { ":" })
    }
}

impl Service {
    /// At the URL in this option.
    pub fn new(options: &Options, option: &str) -> Result<Self> {
        let url = Url::parse(options.require(option)?.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            options.refuse(option, "it is not a URL. Write it like `https://host:8443/path`.")
        })?;
        Ok(Self {
            url,
            name: crate::options::without_secrets(options.as_written(option).unwrap_or_default()),
            authorities: None,
            timeout: Duration::from_secs(10),
            patience: Duration::from_secs(10),
            client: OnceCell::new(),
        })
    }

    fn build_client(&self) -> Result<Client> {
        // A redirect may turn a POST into a GET, and would take its headers to another host.
        let mut builder = Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(self.timeout);
        if let Some(file) = &self.authorities {
            let unusable = |why: &dyn std::fmt::Display| {
                Error::invalid(format_args!(
                    "cannot read certificates from `{}`: {why}. Name a PEM file.",
                    file.display()
                ))
            };
            let pem = std::fs::read(file).map_err(|error| unusable(&error))?;
            let certificates = Certificate::from_pem_bundle(&pem).map_err(|error| unusable(&error))?;
            if certificates.is_empty() {
                return Err(unusable(&"it holds none"));
            }
            builder = builder.tls_certs_merge(certificates);
        }
        builder.user_agent("rillway").build().map_err(|error| Error::unavailable(causes(&error)))
    }

    /// Sends again after a failed connection, a timeout, 408, 425, 429, or any 5xx but 501.
    pub async fn send(&self, doing: &str, request: impl Fn(&Client) -> RequestBuilder) -> Result<Reply> {
        let client = self.client.get_or_try_init(async || self.build_client()).await?;
        let (started, mut backoff) = (Instant::now(), FIRST_PAUSE);
        loop {
            let (problem, asked) = match exchange(request(client)).await {
                Ok((reply, asked)) if may_pass(reply.status) => (reply.describe(), asked),
                Ok((reply, _)) => return Ok(reply),
                Err(error) => (causes(&error.without_url()), None),
            };
            let pause = asked.unwrap_or_default().clamp(backoff, LONGEST_ASKED_PAUSE);
            if started.elapsed() >= self.patience {
                // The run that follows would not know of the wait.
                tokio::time::sleep(asked.map_or(Duration::ZERO, |_| pause)).await;
                return Err(self.failed(doing, problem));
            }
            if started.elapsed() + pause >= NOTABLE {
                tracing::warn!("{}. Trying again in {pause:.1?}.", self.failed(doing, problem));
            }
            tokio::time::sleep(pause).await;
            backoff = LONGEST_PAUSE.min(backoff * 2);
        }
    }

    pub fn failed(&self, doing: &str, cause: impl std::fmt::Display) -> Error {
        Error::unavailable(format_args!("cannot {doing} at `{}`: {cause}", self.name))
    }
}

async fn exchange(request: RequestBuilder) -> reqwest::Result<(Reply, Option<Duration>)> {
    let (mut response, mut body) = (request.send().await?, Vec::new());
    // The status decides. Whoever needs the body finds it cut short.
    while body.len() < MOST_REPLY_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk);
    }
    Ok((Reply { status: response.status(), body: body.into() }, retry_after(response.headers())))
}

fn may_pass(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 425 | 429 | 500 | 502..)
}

/// It is a number of seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let until =
        || (chrono::DateTime::parse_from_rfc2822(text).ok()?.to_utc() - chrono::Utc::now()).to_std().ok();
    text.parse().map(Duration::from_secs).ok().or_else(until)
}

/// An error with all that lies below it.
pub fn causes(error: &dyn std::error::Error) -> String {
    let all = std::iter::successors(error.source(), |error| error.source()).map(ToString::to_string);
    all.fold(
        error.to_string(),
        |text, cause| if text.contains(&cause) { text } else { format!("{text}: {cause}") },
    )
}
