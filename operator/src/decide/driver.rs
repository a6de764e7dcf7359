//! Follows an attempt's driver, and judges its silence and its end.

use rillway_crds::driver::{DriverPhase, DriverStatus};
use rillway_crds::status::{Attempt, AttemptState};

use super::failure;
use super::observed::Observed;
use crate::Config;
use crate::pod::QueryPod;

const REFUSED_EXIT_CODE: i32 = 2;

pub fn follow(seen: &Observed, config: &Config, attempt: &mut Attempt) {
    let (pod, report) = (seen.driver_of(attempt), seen.report_of(attempt));
    attempt.proven |= seen.has_run(attempt);
    if attempt.state != AttemptState::Active {
        return;
    }
    attempt.driver_seen |= pod.is_some();
    match (pod.filter(|pod| pod.is_alive(seen.now)), report) {
        (Some(_), Some(report)) => follow_answer(seen, &report, attempt),
        (Some(pod), None) => follow_silence(seen, config, pod, attempt),
        (None, report) if attempt.driver_seen => follow_end(seen, report, attempt),
        (None, _) => {}
    }
}

fn follow_answer(seen: &Observed, answer: &DriverStatus, attempt: &mut Attempt) {
    attempt.silent_since = None;
    match answer.phase {
        DriverPhase::Running => attempt.running_since = attempt.running_since.take().or(Some(seen.time())),
        _ => failure::stop_running(attempt, seen.now),
    }
    let required = answer.slots.map(|slots| slots.required).or(attempt.required_slots);
    // The time that the driver took to start does not count against its executors.
    let since = attempt.waiting_since.take().filter(|_| attempt.required_slots == required);
    let waits =
        matches!(answer.phase, DriverPhase::Planning | DriverPhase::WaitingForSlots | DriverPhase::Standby);
    (attempt.required_slots, attempt.waiting_since) = (required, waits.then(|| since.unwrap_or(seen.time())));
}

/// While the kubelet's probe vouches for it, the fault is in the operator's own way to the pod.
fn follow_silence(seen: &Observed, config: &Config, pod: &QueryPod, attempt: &mut Attempt) {
    let Some(Err(error)) = seen.answers.get(&attempt.number).filter(|_| !pod.is_ready() && !pod.is_deleted())
    else {
        attempt.silent_since = None;
        return;
    };
    let since = attempt.silent_since.get_or_insert(seen.time()).0;
    if seen.is_past(&attempt.silent_since, config.deadlines.silence) {
        let message = format!(
            "Pod {} has not answered for {:?}: {error}. It hangs, its node is lost, or a NetworkPolicy keeps the operator out.",
            pod.name, config.deadlines.silence
        );
        failure::stop_running(attempt, since);
        failure::of_driver(seen, attempt, failure::new(seen.now, "DriverUnresponsive", &message));
    }
}

fn follow_end(seen: &Observed, report: Option<DriverStatus>, attempt: &mut Attempt) {
    let pod = seen.driver_of(attempt);
    let exit = pod.and_then(QueryPod::exit);
    let (time, phase) =
        (exit.and_then(|exit| exit.time).unwrap_or(seen.now), report.as_ref().map(|report| report.phase));
    // After a good run, the next one's executors need not wait for its plan.
    attempt.required_slots = attempt.required_slots.filter(|_| attempt.running_since.is_some());
    failure::stop_running(attempt, time);

    let is_imposed = exit.is_some_and(|exit| exit.imposed.is_some());
    // A pod that is not there was deleted too, perhaps while the operator was away.
    let was_deleted = pod.is_none_or(QueryPod::is_deleted);
    // A driver that was stopped may still carry an earlier failure, from which it had recovered.
    let own_account = report
        .filter(|_| phase != Some(DriverPhase::Stopped) && !is_imposed)
        .and_then(|report| report.last_failure);
    let cause = own_account.or_else(|| Some(failure::of_exit(pod?, exit?, time)));
    (attempt.state, attempt.retry_time, attempt.failure) = match phase {
        Some(DriverPhase::Completed) => (AttemptState::Completed, None, None),
        Some(DriverPhase::Displaced) => (AttemptState::Displaced, None, cause),
        Some(DriverPhase::Refused) => (AttemptState::Refused, None, cause),
        _ if exit.is_some_and(|exit| exit.code == Some(REFUSED_EXIT_CODE)) => {
            (AttemptState::Refused, None, cause)
        }
        _ => match cause.filter(|_| is_imposed || !was_deleted) {
            Some(cause) => return failure::of_driver(seen, attempt, cause),
            None => (AttemptState::Drained, Some(seen.time()), None),
        },
    };
}
