//! A librdkafka client that remembers what went wrong, and closes without hanging.

use std::ffi::{CString, c_char};
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak, mpsc};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use rdkafka::client::Client;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, DeliveryResult, Producer as _, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message};
use rillway_core::redact::redact;
use rillway_core::{Error, Result};
use tokio::runtime::Handle;

use super::settings::Settings;
use super::tokens::{Token, TokenSource};

/// Closing takes a few milliseconds, unless a name lookup is stuck.
const CLOSE_WAIT: Duration = Duration::from_millis(250);
const TOKEN_RETRY: Duration = Duration::from_secs(5);

pub type Consumer = BaseConsumer<Observer>;
pub type Producer = BaseProducer<Observer>;

#[derive(Default)]
pub struct Observer {
    events: AtomicUsize,
    trouble: Mutex<Trouble>,
}

#[derive(Clone, Default)]
pub struct Trouble {
    /// The last error of a connection, which names its broker.
    pub connection: Option<String>,
    /// Whether that was a refusal of our credentials, or of the broker's.
    pub unauthenticated: bool,
    /// The first record that was not delivered: where it was bound, and why.
    pub undelivered: Option<(String, RDKafkaErrorCode)>,
}

impl ClientContext for Observer {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.events.fetch_add(1, Ordering::Relaxed);
        // Debug lines come only when `kafka.debug` asks for them. Failures also come as errors, which we report.
        match level {
            RDKafkaLogLevel::Debug => tracing::info!(facility, "{}", redact(message)),
            _ => tracing::debug!(facility, "{}", redact(message)),
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.events.fetch_add(1, Ordering::Relaxed);
        let code = error.rdkafka_error_code();
        // That all brokers are down says less than the error before it.
        if code != Some(RDKafkaErrorCode::AllBrokersDown) {
            let mut trouble = self.trouble.lock();
            trouble.connection = Some(reason.to_owned());
            // A handshake also fails when a broker restarts, but then with no certificate to blame.
            trouble.unauthenticated = code == Some(RDKafkaErrorCode::Authentication)
                || (reason.contains("SSL") && reason.contains("certificate"));
        }
    }
}

impl ConsumerContext for Observer {}

impl ProducerContext for Observer {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult, (): ()) {
        self.events.fetch_add(1, Ordering::Relaxed);
        if let Err((error, message)) = result {
            let code = error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Fail);
            self.trouble.lock().undelivered.get_or_insert_with(|| (message.topic().to_owned(), code));
        }
    }
}

/// What a consumer and a producer have in common.
pub trait Kind: FromClientConfigAndContext<Observer> + Send + Sync + 'static {
    fn base(&self) -> &Client<Observer>;
    fn serve_one_event(&self);
}

impl Kind for Consumer {
    fn base(&self) -> &Client<Observer> {
        self.client()
    }

    fn serve_one_event(&self) {
        // Records go to their partitions' queues, and the observer has seen any error.
        let _ = self.poll(Duration::ZERO);
    }
}

impl Kind for Producer {
    fn base(&self) -> &Client<Observer> {
        self.client()
    }

    fn serve_one_event(&self) {
        self.poll(Duration::ZERO);
    }
}

pub struct Connection<K: Kind> {
    client: ManuallyDrop<Arc<K>>,
    servers: String,
}

impl<K: Kind> Connection<K> {
    /// It connects in the background.
    pub fn open(mut config: ClientConfig, settings: &Settings, runtime: &Handle) -> Result<Self> {
        let servers = settings.servers.clone();
        settings.security.complete(&mut config)?;
        let client = Arc::new(config.create_with_context(Observer::default()).map_err(|error| {
            Error::invalid(format_args!("the options `kafka.*` for `{servers}` cannot be used: {error}"))
        })?);
        if let Some(tokens) = settings.security.tokens.clone() {
            runtime.spawn(renew_tokens(Arc::downgrade(&client), tokens));
        }
        Ok(Self { client: ManuallyDrop::new(client), servers })
    }

    /// Serves the events that are waiting, and says what they and earlier ones reported.
    pub fn trouble(&self) -> Trouble {
        let observer = self.base().context();
        loop {
            let before = observer.events.load(Ordering::Relaxed);
            self.serve_one_event();
            if observer.events.load(Ordering::Relaxed) == before {
                return observer.trouble.lock().clone();
            }
        }
    }

    /// The brokers have answered, so earlier errors explain nothing any more.
    pub fn forget_connection_errors(&self) {
        self.trouble();
        let mut trouble = self.base().context().trouble.lock();
        (trouble.connection, trouble.unauthenticated) = (None, false);
    }

    /// An error that names the brokers, and what last went wrong with one.
    pub fn unavailable(&self, doing: impl std::fmt::Display, cause: impl std::fmt::Display) -> Error {
        let detail =
            self.trouble().connection.map(|reason| format!(". Last error: {reason}")).unwrap_or_default();
        Error::unavailable(format_args!("cannot {doing} on Kafka at `{}`: {cause}{detail}", self.servers))
    }
}

/// librdkafka asks for tokens only of a client that is polled, and ours seldom are.
async fn renew_tokens<K: Kind>(client: Weak<K>, tokens: Arc<TokenSource>) {
    while client.strong_count() > 0 {
        let token = tokens.fetch().await;
        let Some(client) = client.upgrade() else { return };
        let pause = token.and_then(|token| set_token(client.base(), &token)).unwrap_or_else(|error| {
            let mut trouble = client.base().context().trouble.lock();
            (trouble.connection, trouble.unauthenticated) = (Some(error.to_string()), true);
            TOKEN_RETRY
        });
        drop(client);
        tokio::time::sleep(pause).await;
    }
}

/// Returns how soon to fetch the next.
fn set_token(client: &Client<Observer>, token: &Token) -> Result<Duration> {
    let refused =
        |why: &dyn std::fmt::Display| Error::unavailable(format_args!("the token cannot be used: {why}"));
    let text = |text: &String| CString::new(text.as_str()).map_err(|_| refused(&"it holds a zero byte"));
    let (value, extensions) =
        (text(&token.value)?, token.extensions.iter().map(text).collect::<Result<Vec<_>>>()?);
    let mut extensions: Vec<*const c_char> = extensions.iter().map(|text| text.as_ptr()).collect();
    let expires_ms =
        token.expires.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
    let mut problem = [0_u8; 256];
    // SAFETY: the client and all texts are alive, the texts are copied, and the lengths are theirs.
    let outcome = unsafe {
        rdkafka::bindings::rd_kafka_oauthbearer_set_token(
            client.native_ptr(),
            value.as_ptr(),
            expires_ms,
            c"rillway".as_ptr(),
            extensions.as_mut_ptr(),
            extensions.len(),
            problem.as_mut_ptr().cast(),
            problem.len(),
        )
    };
    match outcome.into() {
        RDKafkaErrorCode::NoError => {
            Ok((token.expires.duration_since(SystemTime::now()).unwrap_or_default() / 2)
                .max(Duration::from_secs(1)))
        }
        _ => Err(refused(&String::from_utf8_lossy(&problem).trim_end_matches('\0'))),
    }
}

impl<K: Kind> Deref for Connection<K> {
    type Target = K;

    fn deref(&self) -> &K {
        &self.client
    }
}

impl<K: Kind> Drop for Connection<K> {
    /// librdkafka joins its threads without a deadline, so another thread waits for them.
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let client = unsafe { ManuallyDrop::take(&mut self.client) };
        let (closing, closed) = mpsc::channel::<()>();
        let _ =
            std::thread::Builder::new().name("kafka-close".to_owned()).spawn(move || drop((client, closing)));
        let _ = closed.recv_timeout(CLOSE_WAIT);
    }
}
