//! Where a new query starts in each partition.

use std::collections::BTreeMap;

use rillway_core::Result;
use rillway_core::options::Options;
use rillway_crds::suggest;
use serde_json::Value;

use super::partition::{EARLIEST, LATEST, Offsets, Partition};
use super::topics::Topics;

pub const OPTIONS: &[&str] = &["startingOffsets", BY_TIMESTAMP, TIMESTAMP, STRATEGY];
const TIMESTAMP: &str = "startingTimestamp";
const BY_TIMESTAMP: &str = "startingOffsetsByTimestamp";
pub const STRATEGY: &str = "startingOffsetsByTimestampStrategy";

pub struct Start {
    /// The one that applies.
    pub option: &'static str,
    pub numbers: Numbers,
    /// Whether a partition with no record since its time starts at its end.
    pub may_be_latest: bool,
}

pub enum Numbers {
    Everywhere(i64),
    Each(Offsets),
}

impl Start {
    /// As in Spark, a time comes before offsets.
    pub fn new(options: &Options, topics: &Topics) -> Result<Self> {
        let offsets =
            options.read("startingOffsets", |text| match text.trim().to_ascii_lowercase().as_str() {
                "earliest" => Ok(Numbers::Everywhere(EARLIEST)),
                "latest" => Ok(Numbers::Everywhere(LATEST)),
                word if word.starts_with('{') => parse_each(text, topics, EARLIEST),
                word => {
                    let hint = suggest::hint(word, ["earliest", "latest"]);
                    Err(format!("`{text}` is not allowed. {hint} Or give each offset, like {EXAMPLE}."))
                }
            })?;
        let times = options.read(BY_TIMESTAMP, |text| parse_each(text, topics, 0))?;
        let (option, numbers) = match (options.integer(TIMESTAMP, 0..=i64::MAX as u64)?, times) {
            (Some(time), _) => (TIMESTAMP, Numbers::Everywhere(time as i64)),
            (None, Some(times)) => (BY_TIMESTAMP, times),
            (None, None) => ("startingOffsets", offsets.unwrap_or(Numbers::Everywhere(LATEST))),
        };
        let may_be_latest = options.choice(STRATEGY, &[("error", false), ("latest", true)])?.unwrap_or(false);
        Ok(Self { option, numbers, may_be_latest })
    }

    pub fn is_by_time(&self) -> bool {
        self.option != "startingOffsets"
    }
}

const EXAMPLE: &str = r#"`{"topic": {"0": 23, "1": -2}}`"#;

fn parse_each(text: &str, topics: &Topics, least: i64) -> Result<Numbers, String> {
    let given = serde_json::from_str(text).and_then(|given| offsets_in(&given));
    let given = given.map_err(|error| format!("{error}. Write it like {EXAMPLE}."))?;
    for (partition, number) in &given {
        if !topics.includes(partition) {
            let hint = suggest::nearest(&partition.topic, topics.named().iter().map(String::as_str))
                .map(|near| format!(" Did you mean `{near}`?"));
            return Err(format!(
                "the source does not read {partition}.{}",
                hint.filter(|_| !topics.named().contains(&partition.topic)).unwrap_or_default()
            ));
        }
        if *number < least {
            return Err(match least {
                EARLIEST => {
                    format!("{number} is not an offset. Use -2 for the earliest and -1 for the latest.")
                }
                _ => format!("{number} is not a time. Give milliseconds since 1970."),
            });
        }
    }
    Ok(Numbers::Each(given))
}

/// Spark's shape for offsets.
pub fn offsets_in(json: &Value) -> serde_json::Result<Offsets> {
    let topics: BTreeMap<String, BTreeMap<u16, i64>> = serde::Deserialize::deserialize(json)?;
    let of_topic = |(topic, offsets): (String, BTreeMap<u16, i64>)| {
        offsets
            .into_iter()
            .map(move |(number, offset)| (Partition { topic: topic.clone(), number: number.into() }, offset))
    };
    Ok(topics.into_iter().flat_map(of_topic).collect())
}
