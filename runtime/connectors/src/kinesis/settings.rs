//! The `kinesis` source's options.

use std::time::Duration;

use chrono_tz::Tz;
use rillway_core::options::Options;
use rillway_core::redact::digest;
use rillway_core::{Result, text};
use serde_json::Value;

use super::shard::{Lineage, Shard, Stream};
use crate::aws::Account;
use crate::messages::DataLoss;
use crate::options::list;
use crate::web::Service;
use crate::{MOST_TASKS, SourceConfig};

pub const OPTIONS: &[&str] = &[
    "streamName",
    "streamARN",
    "endpoint",
    "initialPosition",
    "consumerMode",
    "consumerName",
    "failOnDataLoss",
    "maxPartitions",
    "shardsPerTask",
    "shardFetchInterval",
    "maxFetchDuration",
    "maxRecordsPerFetch",
    "maxFetchRate",
    "minFetchPeriod",
];
const OF_POLLING: [&str; 3] = ["maxRecordsPerFetch", "maxFetchRate", "minFetchPeriod"];
pub const UNSUPPORTED: &[&str] = &[
    "coalesceBinSize",
    "coalesceThresholdBlockSize",
    "consumerNamePrefix",
    "consumerRefreshInterval",
    "fetchBufferSize",
    "registeredConsumerId",
    "registeredConsumerIdType",
    "requireConsumerDeregistration",
    "serviceCredential",
];

pub struct Settings {
    pub account: Account,
    pub endpoint: Option<String>,
    pub streams: Vec<Stream>,
    pub written: String,
    /// In milliseconds. None is when the query first starts.
    pub since: Option<i64>,
    /// With enhanced fan-out.
    pub consumer: Option<String>,
    pub data_loss: DataLoss,
    pub fixed_tasks: Option<usize>,
    shards_per_task: usize,
    pub listing_interval: Duration,
    pub longest_batch: Duration,
    pub records_per_fetch: i32,
    pub bytes_per_second: f64,
    pub fetch_interval: Duration,
}

impl Settings {
    pub fn new(SourceConfig { options, trigger, time_zone, .. }: &SourceConfig) -> Result<Self> {
        let is_fan_out =
            options.choice("consumerMode", &[("polling", false), ("efo", true)])?.unwrap_or(false);
        let of_other_mode = if is_fan_out { &OF_POLLING[..] } else { &["consumerName"] };
        if let Some(name) = of_other_mode.iter().find(|name| options.get(name).is_some()) {
            return Err(options.refuse(name, "it does not apply with this `consumerMode`."));
        }
        let endpoint = options.get("endpoint").map(|_| Service::new(options, "endpoint")).transpose()?;
        let rate = options.read("maxFetchRate", |text| {
            text.trim()
                .parse()
                .ok()
                .filter(|rate: &f64| (0.001..=1e6).contains(rate))
                .ok_or_else(|| "it is in MB a second, such as 1.5.".to_owned())
        })?;
        // Kinesis allows a shard five requests a second, for all its readers.
        let usual_interval = Duration::from_millis(if trigger.is_real_time() { 210 } else { 400 });
        let (streams, written) = streams(options)?;
        Ok(Self {
            account: Account::new(options)?,
            endpoint: endpoint.map(|service| service.url.into()),
            streams,
            written,
            since: options.read("initialPosition", |text| since(text, *time_zone))?.flatten(),
            consumer: is_fan_out.then(|| options.require("consumerName").map(str::to_owned)).transpose()?,
            data_loss: DataLoss::new(options)?,
            fixed_tasks: options.integer("maxPartitions", 1..=MOST_TASKS as u64)?.map(|count| count as usize),
            shards_per_task: options.integer("shardsPerTask", 1..=100_000)?.unwrap_or(5) as usize,
            listing_interval: options.interval("shardFetchInterval")?.unwrap_or(Duration::from_secs(1)),
            longest_batch: options.interval("maxFetchDuration")?.unwrap_or(Duration::from_secs(10)),
            records_per_fetch: options.integer("maxRecordsPerFetch", 1..=10_000)?.unwrap_or(10_000) as i32,
            bytes_per_second: rate.unwrap_or(1.0) * f64::from(1 << 20),
            fetch_interval: options.interval("minFetchPeriod")?.unwrap_or(usual_interval),
        })
    }

    pub fn tasks_for(&self, shards: &Lineage) -> usize {
        let open = shards.values().filter(|shard| shard.is_open).count();
        self.fixed_tasks.unwrap_or(open.div_ceil(self.shards_per_task).clamp(1, MOST_TASKS))
    }

    pub fn shard_of(&self, split: &str) -> Option<Shard> {
        let (label, id) = split.split_once('/')?;
        Some(Shard {
            stream: self.streams.iter().find(|stream| stream.label == label)?.clone(),
            id: id.to_owned(),
        })
    }
}

fn streams(options: &Options) -> Result<(Vec<Stream>, String)> {
    let option = if options.get("streamARN").is_some() { "streamARN" } else { "streamName" };
    if option == "streamARN" && options.get("streamName").is_some() {
        return Err(options.refuse(option, "`streamName` is set too. Keep one."));
    }
    let (given, written) = (list(options.require(option)?), options.as_written(option).unwrap_or_default());
    let mut streams: Vec<Stream> = Vec::new();
    for text in given {
        let name = if option == "streamARN" {
            text.split_once(":stream/").map_or("", |(_, name)| name)
        } else {
            &text
        };
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
        {
            return Err(options.refuse(option, format_args!("`{text}` names no stream. A name has letters, digits, `_`, `.` and `-`, and an ARN ends in `:stream/NAME`.")));
        }
        if streams.iter().any(|stream| stream.name == name) {
            return Err(options
                .refuse(option, format_args!("two streams are named `{name}`. Give each its own source.")));
        }
        let label = if written.contains(name) { name.to_owned() } else { digest(name) };
        streams.push(Stream {
            name: name.to_owned(),
            label,
            arn: (option == "streamARN").then(|| text.clone()),
        });
    }
    if streams.is_empty() {
        Err(options.refuse(option, "it names no stream."))
    } else {
        Ok((streams, written.to_owned()))
    }
}

fn since(written: &str, zone: Tz) -> Result<Option<i64>, String> {
    const CHOICES: &str =
        r#"it is `latest`, `trim_horizon` or like `{"at_timestamp": "2025-01-31T08:00:00Z"}`."#;
    match written.trim().to_ascii_lowercase().as_str() {
        "latest" => return Ok(None),
        "trim_horizon" | "earliest" => return Ok(Some(0)),
        _ => {}
    }
    let given: Value = serde_json::from_str(written).map_err(|_| CHOICES)?;
    let time = given["at_timestamp"]
        .as_str()
        .filter(|_| given.as_object().is_some_and(|members| members.len() == 1));
    Ok(Some((time.and_then(|time| text::parse_timestamp(time, zone)).ok_or(CHOICES)? / 1000).max(0)))
}
