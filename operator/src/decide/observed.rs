//! All that a decision rests on.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use rillway_crds::driver::{DriverPhase, DriverStatus};
use rillway_crds::status::{Attempt, AttemptState};

use crate::config_map::Contents;
use crate::pod::{QueryPod, Role};
use crate::query::Query;

#[derive(Clone, Debug)]
pub struct Observed {
    pub query: Query,
    pub pods: Vec<QueryPod>,
    /// Those that the latest spec's `files` name, if they exist.
    pub config_maps: BTreeMap<String, Contents>,
    /// The names of the query's own copies of ConfigMaps.
    pub copies: Vec<String>,
    /// By attempt: what its driver said, or why it could not be asked. Asked after the pods were read, if it runs.
    pub answers: BTreeMap<u32, Result<DriverStatus, String>>,
    /// Why the API server would not create objects just now.
    pub rejections: Vec<Rejection>,
    /// Whether another query waits for the same room.
    pub has_rivals: bool,
    pub now: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    /// Whose it was. A copy of a ConfigMap is no attempt's.
    pub attempt: Option<u32>,
    pub message: String,
    /// The object is invalid, so only an edit can help. A quota, say, may pass by itself.
    pub is_final: bool,
}

impl Rejection {
    pub fn is_for_quota(&self) -> bool {
        self.message.contains("exceeded quota")
    }
}

impl Observed {
    /// The drivers to ask for their status, each with its attempt's number.
    pub fn drivers_to_ask(&self) -> impl Iterator<Item = (u32, std::net::IpAddr)> {
        self.query.status.attempts().filter_map(|attempt| {
            Some((attempt.number, self.driver_of(attempt).filter(|pod| !pod.is_gone(self.now))?.ip()?))
        })
    }

    pub(super) fn pods_of(&self, attempt: &Attempt) -> impl Iterator<Item = &QueryPod> + use<'_> {
        let number = Some(attempt.number);
        self.pods.iter().filter(move |pod| pod.attempt == number)
    }

    pub(super) fn driver_of(&self, attempt: &Attempt) -> Option<&QueryPod> {
        self.pods_of(attempt).find(|pod| pod.role == Role::Driver)
    }

    pub(super) fn living_drivers(&self) -> impl Iterator<Item = &QueryPod> {
        self.pods.iter().filter(|pod| pod.role == Role::Driver && pod.is_alive(self.now))
    }

    pub(super) fn answer_of(&self, attempt: &Attempt) -> Option<&DriverStatus> {
        self.answers.get(&attempt.number)?.as_ref().ok()
    }

    pub(super) fn phase_of(&self, attempt: &Attempt) -> Option<DriverPhase> {
        self.answer_of(attempt).map(|answer| answer.phase)
    }

    /// The driver's answer, or its last words.
    pub(super) fn report_of(&self, attempt: &Attempt) -> Option<DriverStatus> {
        let exit = self.driver_of(attempt)?.exit();
        exit.map_or_else(|| self.answer_of(attempt).cloned(), |exit| exit.report())
    }

    pub(super) fn has_run(&self, attempt: &Attempt) -> bool {
        self.report_of(attempt).is_some_and(|report| {
            matches!(report.phase, DriverPhase::Running | DriverPhase::Completed) || report.progress.is_some()
        })
    }

    /// Whether the attempt is active, and its driver has just shown that it is planned and not about to end.
    pub(super) fn has_working_driver(&self, attempt: &Attempt) -> bool {
        use DriverPhase::{Running, Standby, Starting, WaitingForSlots};
        attempt.state == AttemptState::Active
            && matches!(self.phase_of(attempt), Some(WaitingForSlots | Standby | Starting | Running))
            && self.driver_of(attempt).is_some_and(|pod| !pod.is_deleted())
    }

    pub(super) fn rejection_of(&self, attempt: &Attempt) -> Option<&Rejection> {
        self.rejections.iter().find(|rejection| rejection.attempt == Some(attempt.number))
    }

    pub(super) fn time(&self) -> MicroTime {
        MicroTime(self.now)
    }

    /// Whether it is at least so long since a time that is set.
    pub(super) fn is_past(&self, since: &Option<MicroTime>, deadline: Duration) -> bool {
        since.as_ref().is_some_and(|since| elapsed(since.0, self.now) >= deadline)
    }
}

pub fn elapsed(since: Timestamp, until: Timestamp) -> Duration {
    until.duration_since(since).try_into().unwrap_or_default()
}
