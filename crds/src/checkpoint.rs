//! `spec.checkpoint`: as a user writes it, and with its defaults filled in.

use std::time::Duration;

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fields::{check_count, read_interval};
use crate::options::OptionMap;
use crate::{Refusal, rules};

const DEFAULT_PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
const DEFAULT_RETAIN: Retain = Retain { commits: 100, duration: Duration::from_secs(24 * 3600) };
/// Each record lists all kept commits.
const MOST_COMMITS: u32 = 10_000;

/// Where progress and state are kept. Deleting the query never deletes them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CheckpointSpec {
    /// An `s3://`, `s3a://`, `gs://`, `abfss://`, `wasbs://` or `file://` URL, or a path. On a cluster the default is
    /// `<the operator's checkpointRoot>/<namespace>/<name>`; a local run uses a temporary folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub location: Option<String>,
    /// Options of the object store, such as `endpoint` and `region`.
    #[serde(default, skip_serializing_if = "OptionMap::is_empty")]
    pub options: OptionMap,
    /// Starts the next batch while the last one's state uploads. It may change at any restart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub async_state: Option<AsyncStateSpec>,
    /// Runs batches without recording them first, and commits once an interval in the background. It may change at
    /// any restart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub async_progress: Option<AsyncProgressSpec>,
    /// The commits to which `restore` can go back. All that they do not need is deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retain: Option<RetainSpec>,
    /// Goes back to a kept commit, or starts over, once for each `id`. Sinks are not rewound.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restore: Option<RestoreSpec>,
}

/// Starts the next batch while the last one's state uploads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AsyncStateSpec {
    /// False by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
}

/// Commits once an interval, in the background.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AsyncProgressSpec {
    /// False by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// The time between commits, which bounds what a restart replays: `1 second` by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = rules::interval()))]
    pub interval: Option<String>,
}

/// The commits that are kept.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RetainSpec {
    /// How many of the last commits: 100 by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = MOST_COMMITS))]
    pub commits: Option<u32>,
    /// How long the first commit of each hour is kept: `24 hours` by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = rules::interval()))]
    pub duration: Option<String>,
}

/// Where the query goes on from. With none of `commit`, `time`, `fresh` and `fromSpark`, it is the last commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::restore()))]
pub struct RestoreSpec {
    /// Any text. A restore whose id the checkpoint has applied does nothing, so it can stay in the manifest.
    #[schemars(length(min = 1, max = 128))]
    pub id: String,
    /// The batch id of a kept commit. `rillway checkpoint` lists them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub commit: Option<i64>,
    /// The last kept commit at or before this time: `2025-01-31T08:00:00Z`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub time: Option<String>,
    /// The checkpoint that keeps the commit, if it is not the query's own. It is read with the same `options`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub from: Option<String>,
    /// True starts over, with no state and from the sources' starting positions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fresh: Option<bool>,
    /// The checkpoint of a stopped Spark query with no state, whose Kafka offsets and seen files this query takes
    /// over. It is read with the same `options`, and never changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub from_spark: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpointing {
    pub async_state: bool,
    /// The time between commits.
    pub async_progress: Option<Duration>,
    pub retain: Retain,
    pub restore: Option<Restore>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retain {
    pub commits: usize,
    pub duration: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Restore {
    pub id: String,
    /// None starts over.
    pub point: Option<Point>,
    pub from: Option<String>,
    pub from_spark: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Point {
    Commit(u64),
    Time(DateTime<Utc>),
    Latest,
}

/// The same for each spelling of one place in a store.
pub fn canonical_location(location: &str) -> String {
    let location = location.trim_end_matches('/');
    match location.split_once("://") {
        Some(("s3a", rest)) => format!("s3://{rest}"),
        Some(("abfs" | "wasb" | "wasbs", rest)) => format!("abfss://{}", rest.replacen(".blob.", ".dfs.", 1)),
        _ => location.to_owned(),
    }
}

impl Checkpointing {
    pub fn of(spec: Option<&CheckpointSpec>) -> Result<Self, Refusal> {
        let CheckpointSpec { async_state, async_progress, retain, restore, .. } =
            spec.cloned().unwrap_or_default();
        let (progress, retain) = (async_progress.unwrap_or_default(), retain.unwrap_or_default());
        let duration = |field: &str, text: Option<String>, default: Duration| {
            text.map_or(Ok(default), |text| read_interval(&format!("spec.checkpoint.{field}"), &text))
        };
        let interval = duration("asyncProgress.interval", progress.interval, DEFAULT_PROGRESS_INTERVAL)?;
        check_count("spec.checkpoint.retain.commits", retain.commits, MOST_COMMITS)?;
        let commits = retain.commits.map_or(DEFAULT_RETAIN.commits, |commits| commits as usize);
        Ok(Self {
            async_state: async_state.is_some_and(|state| state.enabled == Some(true)),
            async_progress: (progress.enabled == Some(true)).then_some(interval),
            retain: Retain {
                commits,
                duration: duration("retain.duration", retain.duration, DEFAULT_RETAIN.duration)?,
            },
            restore: restore.map(Restore::of).transpose()?,
        })
    }

    /// Whether the stream goes on while a commit is being made.
    pub fn is_async(&self) -> bool {
        self.async_state || self.async_progress.is_some()
    }
}

impl Restore {
    fn of(RestoreSpec { id, commit, time, from, fresh, from_spark }: RestoreSpec) -> Result<Self, Refusal> {
        const PLACE: &str = "spec.checkpoint.restore";
        let is_fresh = fresh == Some(true);
        let point = match (commit, time, is_fresh || from_spark.is_some()) {
            (None, None, true) if from.is_none() && is_fresh != from_spark.is_some() => None,
            (None, None, false) => Some(Point::Latest),
            (Some(commit), None, false) => Some(Point::Commit(commit.unsigned_abs())),
            (None, Some(time), false) => Some(Point::Time(time.parse().map_err(|_| {
                let problem =
                    format!("`{time}` is not a time with a zone. Write it like `2025-01-31T08:00:00Z`.");
                Refusal::new(format!("{PLACE}.time"), problem)
            })?)),
            _ => return Err(Refusal::new(PLACE, rules::ONE_POINT)),
        };
        Ok(Self { id, point, from, from_spark })
    }
}
