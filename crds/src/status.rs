//! What the controller reports on the resource.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, MicroTime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the query is doing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("default" = {"observedGeneration": NEVER_OBSERVED}))]
pub struct StreamingQueryStatus {
    /// The generation that this status answers: -1 until the operator has seen the query.
    pub observed_generation: i64,
    /// The generation that runs, or that ran last.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub running_generation: Option<i64>,
    /// Where the query is in its life.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// `Ready`, `Reconciling` and `Stalled`, as kstatus reads them. Exactly one is true.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The task slots that the query needs and has, once it is planned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slots: Option<Slots>,
    /// The parts of the query between its shuffles, once it is planned.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<StageStatus>,
    /// The executor pods that the query needs and has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub executors: Option<Executors>,
    /// How often a new driver has replaced one that failed or was lost.
    pub restarts: u32,
    /// When the failed driver or executors are started again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_retry_time: Option<MicroTime>,
    /// The latest failure. It stays after the query has recovered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_failure: Option<Failure>,
    /// The query's checkpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<CheckpointStatus>,
    /// The last committed batch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<ProgressStatus>,
    /// The operator's own record, from which it carries on after a restart. Its shape may change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<Attempt>,
    /// The same of an edit that has yet to take over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub successor: Option<Attempt>,
    /// The same of a run that was stopped to make room for an edit, until that edit has begun.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Attempt>,
    /// The same of where the query last ran. Only a new restore may take it elsewhere.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written: Option<Written>,
}

const NEVER_OBSERVED: i64 = -1;

impl Default for StreamingQueryStatus {
    fn default() -> Self {
        Self {
            observed_generation: NEVER_OBSERVED,
            running_generation: None,
            phase: None,
            conditions: Vec::new(),
            slots: None,
            stages: Vec::new(),
            executors: None,
            restarts: 0,
            next_retry_time: None,
            last_failure: None,
            checkpoint: None,
            progress: None,
            attempt: None,
            successor: None,
            fallback: None,
            written: None,
        }
    }
}

impl StreamingQueryStatus {
    /// The current one first.
    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.attempt.iter().chain(&self.successor)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    Pending,
    Planning,
    WaitingForSlots,
    Running,
    Upgrading,
    BackingOff,
    Suspended,
    Completed,
    Failed,
}

/// Executor pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Executors {
    /// The pods that the plan asks for, within `executor.maxCount`.
    pub desired: u32,
    /// The pods that are running.
    pub ready: u32,
}

/// One driver pod with its executors.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    /// Counts up from 1, and is part of the pods' names.
    pub number: u32,
    /// `Active` while the attempt should have pods, or else how it ended.
    pub state: AttemptState,
    /// The latest generation that asks for `spec`.
    pub generation: i64,
    /// The accepted spec, as JSON. Lost pods are replaced from it while a later edit stands refused.
    pub spec: String,
    /// For each ConfigMap in `files`, the immutable copy that the pods mount.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub copies: BTreeMap<String, String>,
    /// The pods' image.
    pub image: String,
    /// The checkpoint's location.
    pub location: String,
    /// Whether the driver pod has been seen, which tells a lost pod from one that is yet to be created.
    pub driver_seen: bool,
    /// Whether `spec` has run or passed a handover's checks, so that an edit must pass them to replace it.
    #[serde(default)]
    pub proven: bool,
    /// The slots that the driver asks for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub required_slots: Option<u32>,
    /// Since when it has lacked pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting_since: Option<MicroTime>,
    /// Since when the driver has answered neither the operator nor the kubelet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub silent_since: Option<MicroTime>,
    /// When the driver, or the executors that failed, are started again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_time: Option<MicroTime>,
    /// Why the driver or an executor last failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// Since when the query has run without a break.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub running_since: Option<MicroTime>,
    /// Drivers that failed in a row.
    pub driver_failures: u32,
    /// Times in a row that executors failed.
    pub executor_failures: u32,
    /// The numbers of the executor pods in service.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub executors: Vec<u32>,
    /// The highest executor number so far.
    pub last_executor: u32,
    /// `lastExecutor` at the latest executor failure. Pods up to it that fail too belong to that failure.
    pub last_executor_at_failure: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AttemptState {
    #[default]
    Active,
    Failed,
    Drained,
    Yielded,
    GaveUp,
    NoRoom,
    Suspended,
    Completed,
    Refused,
    Displaced,
}

/// A checkpoint that the query has written to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Written {
    /// Where it is.
    pub location: String,
    /// Whether that came from the operator's `checkpointRoot`.
    pub is_default: bool,
    /// The `id` of the restore that it ran with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restore_id: Option<String>,
}

/// Task slots.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Slots {
    /// The slots without which the query does not start.
    pub required: u32,
    /// The slots of the executors that have registered with the driver.
    pub available: u32,
}

/// A part of the query between two shuffles.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StageStatus {
    /// What the stage does.
    pub name: String,
    /// How many tasks run it.
    pub tasks: u32,
}

/// The query's checkpoint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CheckpointStatus {
    /// Where the checkpoint is.
    pub location: String,
    /// The query's id, which stays the same across restarts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub query_id: Option<String>,
    /// When a batch was last committed, in RFC 3339.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_commit_time: Option<String>,
}

/// The last committed batch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProgressStatus {
    /// The batch's number.
    pub batch_id: i64,
    /// The rate at which its input arrived.
    pub input_rows_per_second: f64,
    /// Records that the sources hold and the query has not read, where the sources can tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lag_records: Option<i64>,
    /// The event-time watermark, in RFC 3339.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watermark: Option<String>,
}

/// Why a run ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    /// When, in RFC 3339.
    pub time: String,
    /// The kind of failure, in one word.
    pub reason: String,
    /// The cause and, where there is one, the cure.
    pub message: String,
}
