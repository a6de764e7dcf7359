//! Turns the options `kafka.*` into librdkafka's configuration.

use std::path::Path;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaConfRes;
use rillway_core::Result;
use rillway_core::options::Options;
use rillway_crds::suggest;

use super::Given;
use super::security::Security;

const LINGER_MS: &str = "5";
const GROUP: &str = "group.id";

/// Settings that only one kind of client uses; the other would ignore them.
const CONSUMER_ONLY: &[&str] = &[
    "check.crcs",
    "fetch.error.backoff.ms",
    "fetch.max.bytes",
    "fetch.message.max.bytes",
    "fetch.min.bytes",
    "fetch.queue.backoff.ms",
    "fetch.wait.max.ms",
    GROUP,
    "isolation.level",
    "max.partition.fetch.bytes",
    "queued.max.messages.kbytes",
    "queued.min.messages",
];

const PRODUCER_ONLY: &[&str] = &[
    "acks",
    "batch.num.messages",
    "batch.size",
    "compression.level",
    "compression.type",
    "delivery.timeout.ms",
    "enable.gapless.guarantee",
    "enable.idempotence",
    "linger.ms",
    "partitioner",
    "queue.buffering.backpressure.threshold",
    "queue.buffering.max.kbytes",
    "queue.buffering.max.messages",
    "request.timeout.ms",
    "retries",
    "sticky.partitioning.linger.ms",
];

/// Only for suggestions: librdkafka itself says whether a name exists.
const COMMON: &[&str] = &[
    "bootstrap.servers",
    "broker.address.family",
    "client.id",
    "client.rack",
    "connections.max.idle.ms",
    "debug",
    "max.in.flight.requests.per.connection",
    "message.max.bytes",
    "metadata.max.age.ms",
    "reconnect.backoff.max.ms",
    "reconnect.backoff.ms",
    "retry.backoff.ms",
    "sasl.jaas.config",
    "sasl.mechanism",
    "sasl.oauthbearer.client.id",
    "sasl.oauthbearer.client.secret",
    "sasl.oauthbearer.scope",
    "sasl.oauthbearer.token.endpoint.url",
    "sasl.password",
    "sasl.username",
    "security.protocol",
    "socket.keepalive.enable",
    "socket.timeout.ms",
    "ssl.ca.location",
    "ssl.ca.pem",
    "ssl.certificate.location",
    "ssl.certificate.pem",
    "ssl.endpoint.identification.algorithm",
    "ssl.key.location",
    "ssl.key.password",
    "ssl.key.pem",
    "ssl.keystore.location",
    "ssl.keystore.password",
    "ssl.keystore.type",
    "ssl.truststore.location",
    "ssl.truststore.password",
    "ssl.truststore.type",
];

/// Other names of a setting, the Java client's among them. With one name, a user's value replaces our default.
const ALIASES: &[(&str, &str)] = &[
    ("compression.codec", "compression.type"),
    ("fetch.max.wait.ms", "fetch.wait.max.ms"),
    ("max.in.flight", "max.in.flight.requests.per.connection"),
    ("max.request.size", "message.max.bytes"),
    ("message.send.max.retries", "retries"),
    ("message.timeout.ms", "delivery.timeout.ms"),
    ("metadata.broker.list", "bootstrap.servers"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("request.required.acks", "acks"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"),
    ("sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"),
    ("ssl.keystore.certificate.chain", "ssl.certificate.pem"),
    ("ssl.keystore.key", "ssl.key.pem"),
    ("ssl.truststore.certificates", "ssl.ca.pem"),
];

/// The starts of names that are refused, and why.
const REFUSED: [(&[&str], &str); 5] = [
    (&["auto.offset.reset"], "use the options `startingOffsets` and `failOnDataLoss` instead."),
    (
        &[
            "group.",
            "enable.auto.",
            "auto.commit.",
            "offset.store.",
            "session.",
            "heartbeat.",
            "max.poll.",
            "coordinator.",
            "partition.assignment.",
        ],
        "Rillway joins no consumer group, and keeps offsets in its checkpoint. Remove it.",
    ),
    (&["transaction"], "the sink does not write in transactions. Remove it."),
    (
        &["key.", "value."],
        "keys and values are bytes, unless the option `keyFormat` or `valueFormat` is set. Remove it.",
    ),
    (
        &[
            "enable.partition.eof",
            "delivery.report.",
            "statistics.",
            "plugin.",
            "interceptor",
            "enabled_events",
            "log.queue",
            "topic.",
        ],
        "Rillway decides this itself. Remove it.",
    ),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Consumer,
    Producer,
}

/// It has no `Debug`, since it holds secrets.
#[derive(Clone)]
pub struct Settings {
    given: Given,
    group: Option<String>,
    pub security: Security,
    /// As they were written, for messages.
    pub servers: String,
}

impl Settings {
    /// `folder` is where relative paths start.
    pub fn new(options: &Options, role: Role, folder: &Path) -> Result<Self> {
        let (passed, mut given) = (options.under("kafka."), Given::new());
        for (written, value) in passed.iter() {
            let name = own_name(written);
            if given.insert(name.clone(), value.to_owned()).is_some() {
                return Err(
                    passed.refuse(written, format_args!("`kafka.{name}` is set under two names. Keep one."))
                );
            }
        }
        let security = Security::new(&mut given, &passed, folder)?;
        for (name, value) in &given {
            let written =
                passed.iter().map(|(written, _)| written).find(|written| own_name(written) == *name);
            check(name, value, role).map_err(|problem| passed.refuse(written.unwrap_or(name), problem))?;
        }
        options.require("kafka.bootstrap.servers")?;
        let servers = options.as_written("kafka.bootstrap.servers").unwrap_or_default().to_owned();
        Ok(Self { group: given.remove(GROUP), given, security, servers })
    }

    /// For a client that fetches so many partitions. The bounds on what is fetched ahead apply to each.
    pub fn consumer(&self, partitions: usize) -> ClientConfig {
        let share = |whole: usize, least: usize| (whole / partitions.max(1)).max(least).to_string();
        self.over(&[
            ("auto.offset.reset", "error"),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            // As the Java client, and so Spark.
            ("isolation.level", "read_uncommitted"),
            // A fetch returns as soon as there is a record, so a long wait only saves idle work. But a partition
            // whose queue was full sits out the wait of the quiet ones beside it.
            ("fetch.wait.max.ms", if partitions > 1 { "50" } else { "250" }),
            ("fetch.queue.backoff.ms", "5"),
            ("fetch.error.backoff.ms", "100"),
            ("queued.min.messages", &share(200_000, 1000)),
            ("queued.max.messages.kbytes", &share(32 << 10, 1 << 10)),
        ])
    }

    /// For a client that only commits to the user's group, if there is one.
    pub fn committer(&self) -> Option<ClientConfig> {
        Some(self.over(&[(GROUP, self.group.as_ref()?), ("enable.auto.commit", "false")]))
    }

    /// How long the user lets records wait for others.
    pub fn linger(&self) -> Duration {
        let millis = self.given.get("linger.ms").and_then(|value| value.parse().ok());
        Duration::try_from_secs_f64(millis.unwrap_or(0.0) / 1000.0).unwrap_or_default()
    }

    pub fn producer(&self, real_time: bool) -> ClientConfig {
        // Like the Java client, this gives up idempotence where the user's settings rule it out.
        let rules_out = |(name, value): (&String, &String)| match name.as_str() {
            "acks" => !matches!(value.as_str(), "all" | "-1"),
            "retries" => value == "0",
            "max.in.flight.requests.per.connection" => value.parse().is_ok_and(|most: u32| most > 5),
            _ => false,
        };
        let mut config = self.over(&[
            ("enable.idempotence", if self.given.iter().any(rules_out) { "false" } else { "true" }),
            ("partitioner", "murmur2_random"),
            ("linger.ms", LINGER_MS),
            ("delivery.timeout.ms", "30000"),
            ("delivery.report.only.error", "true"),
            ("queue.buffering.max.kbytes", "32768"),
        ]);
        // There the courier decides when records leave, and keeps to the user's setting.
        if real_time {
            config.set("linger.ms", LINGER_MS);
        }
        config
    }

    fn over(&self, defaults: &[(&str, &str)]) -> ClientConfig {
        let common = [
            ("client.id", "rillway"),
            ("socket.keepalive.enable", "true"),
            // It also spaces a new client's first connections.
            ("reconnect.backoff.ms", "20"),
            ("reconnect.backoff.max.ms", "1000"),
        ];
        let given = self.given.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let mut config = ClientConfig::new();
        for (name, value) in common.into_iter().chain(defaults.iter().copied()).chain(given) {
            config.set(name, value);
        }
        let level =
            if config.get("debug").is_some() { RDKafkaLogLevel::Debug } else { RDKafkaLogLevel::Warning };
        config.set_log_level(level);
        config
    }
}

fn own_name(written: &str) -> String {
    let lower = written.to_ascii_lowercase();
    ALIASES.iter().find(|(alias, _)| *alias == lower).map_or(lower, |(_, name)| (*name).to_owned())
}

/// The error is a sentence for the user.
fn check(name: &str, value: &str, role: Role) -> Result<(), String> {
    let (own, foreign, other) = match role {
        Role::Consumer => (CONSUMER_ONLY, PRODUCER_ONLY, "sink"),
        Role::Producer => (PRODUCER_ONLY, CONSUMER_ONLY, "source"),
    };
    let refusal = REFUSED.iter().find(|(starts, _)| starts.iter().any(|start| name.starts_with(start)));
    if let Some((_, why)) = refusal.filter(|_| !name.starts_with("topic.metadata.") && name != GROUP) {
        return Err((*why).to_owned());
    }
    if foreign.contains(&name) {
        return Err(format!("only a {other} uses this setting. Remove it."));
    }
    match ClientConfig::new().set(name, value).create_native_config() {
        Ok(_) => Ok(()),
        Err(KafkaError::ClientConfig(RDKafkaConfRes::RD_KAFKA_CONF_UNKNOWN, ..)) => {
            Err(match suggest::nearest(name, COMMON.iter().chain(own).copied()) {
                Some(nearest) => format!("unknown setting. Did you mean `kafka.{nearest}`?"),
                None => "unknown setting. Use the names of librdkafka's configuration.".to_owned(),
            })
        }
        Err(KafkaError::ClientConfig(_, problem, ..)) => Err(problem),
        Err(error) => Err(error.to_string()),
    }
}
