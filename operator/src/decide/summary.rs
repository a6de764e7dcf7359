//! The status's figures, from the current attempt and its driver's report.

use rillway_crds::driver::DriverPhase::{Completed, Displaced, Refused, Running};
use rillway_crds::status::{AttemptState, CheckpointStatus, Executors, Failure, StreamingQueryStatus};

use super::observed::Observed;
use super::{executors, failure};
use crate::pod::Role;

/// Keeps what the attempt has to tell, before another may take its place.
pub fn take_in(seen: &Observed, status: &mut StreamingQueryStatus) {
    let Some(attempt) = &status.attempt else { return };
    let stored = seen.query.status.attempt.as_ref().filter(|stored| stored.number == attempt.number);
    if attempt.failure.is_some() && stored.is_none_or(|stored| stored.failure != attempt.failure) {
        status.last_failure.clone_from(&attempt.failure);
    }
    if status.checkpoint.as_ref().is_none_or(|known| known.location != attempt.location) {
        status.checkpoint =
            Some(CheckpointStatus { location: attempt.location.clone(), ..Default::default() });
        status.progress = None;
    }
    if stored.is_none() {
        (status.slots, status.stages) = (None, Vec::new());
    }
    // What a driver says of a checkpoint that it was denied is not about this query.
    let Some(report) = seen.report_of(attempt).filter(|report| !matches!(report.phase, Refused | Displaced))
    else {
        return;
    };
    if matches!(report.phase, Running | Completed) {
        status.running_generation = Some(attempt.generation);
    }
    if let Some(reported) = report.last_failure.filter(|_| attempt.state == AttemptState::Active)
        && failure::is_later(&reported, status.last_failure.as_ref())
    {
        status.last_failure = Some(Failure { message: failure::clipped(&reported.message), ..reported });
    }
    if report.slots.is_some() {
        (status.slots, status.stages) = (report.slots, report.stages);
    }
    status.progress = report.progress.or(status.progress.take());
    if let (Some(reported), Some(known)) = (report.checkpoint, &mut status.checkpoint) {
        known.query_id = reported.query_id.or(known.query_id.take());
        known.last_commit_time = reported.last_commit_time.or(known.last_commit_time.take());
    }
}

/// For the attempts as they finally are.
pub fn complete(seen: &Observed, status: &mut StreamingQueryStatus) {
    let number = |status: &StreamingQueryStatus| status.attempt.as_ref().map(|attempt| attempt.number);
    if number(status) != number(&seen.query.status) {
        take_in(seen, status);
    }
    let retry_time = status.attempts().find_map(|attempt| attempt.retry_time.clone());
    status.next_retry_time = retry_time;
    let Some(attempt) = status.attempt.as_ref().filter(|attempt| attempt.state == AttemptState::Active)
    else {
        status.executors = Some(Executors::default());
        status.slots.iter_mut().for_each(|slots| slots.available = 0);
        return;
    };
    let running = seen
        .pods_of(attempt)
        .filter(|pod| pod.role != Role::Driver && pod.ip().is_some() && !pod.is_deleted());
    status.executors =
        Some(Executors { desired: executors::desired(attempt), ready: running.count() as u32 });
}
