//! What a driver says of itself: at `/v1/status` while it lives, and in its termination message afterwards.
//!
//! An operator may be older or newer than the drivers that it reads, so fields are only ever added.

use serde::{Deserialize, Serialize};

use crate::status::{CheckpointStatus, Failure, ProgressStatus, Slots, StageStatus};

/// The port of a driver pod's HTTP API.
pub const API_PORT: u16 = 4040;
/// The port on which driver and executor pods speak Arrow Flight.
pub const FLIGHT_PORT: u16 = 7077;
/// The variable that holds the token which a query's processes show each other.
pub const TOKEN_VARIABLE: &str = "RILLWAY_TOKEN";
/// The variable through which the kubelet puts a pod's address into its command line.
pub const POD_IP_VARIABLE: &str = "RILLWAY_POD_IP";
/// The variable that tells a new driver of the query's last [`Failure`], as JSON, for its live page.
pub const LAST_FAILURE_VARIABLE: &str = "RILLWAY_LAST_FAILURE";
/// A query may not set these.
pub const OPERATORS_VARIABLES: [&str; 3] = [TOKEN_VARIABLE, POD_IP_VARIABLE, LAST_FAILURE_VARIABLE];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum DriverPhase {
    #[default]
    Planning,
    /// Planned; too few executors have registered, at the start or after losing one.
    WaitingForSlots,
    /// All is checked and all slots are there. It waits for the driver before it to stop.
    Standby,
    /// Taking the checkpoint and restoring state.
    Starting,
    /// Processing input. This driver has written to the checkpoint.
    Running,
    /// A local run waits to retry. On a cluster the controller does that.
    BackingOff,
    /// An `availableNow` or `once` query has read all its input. Exit status 0.
    Completed,
    /// Stopped at a checkpoint by a signal. Exit status 0.
    Stopped,
    /// The run failed and may be retried. Exit status 1.
    Failed,
    /// Another resource took the checkpoint, so a retry would only fight it. Exit status 1.
    Displaced,
    /// The query is wrong, and a retry cannot help. Exit status 2.
    Refused,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct DriverStatus {
    pub phase: DriverPhase,
    /// What the driver is doing or waiting for, in a sentence.
    pub message: String,
    /// Empty until the query is planned.
    pub stages: Vec<StageStatus>,
    /// Absent until the query is planned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slots: Option<Slots>,
    /// The names of the executors that had registered when it last waited for slots.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub executors: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<CheckpointStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress: Option<ProgressStatus>,
    /// Always present in `Failed`, `Displaced`, `Refused` and `BackingOff`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_failure: Option<Failure>,
}
