//! Says how a query is doing, and what it waits for.

use rillway_crds::driver::{DriverPhase, DriverStatus};
use rillway_crds::status::{Attempt, AttemptState, Phase, StreamingQueryStatus};

use self::Health::{Ready, Reconciling, Stalled};
use super::attempt::spec_of;
use super::observed::{Observed, Rejection};
use crate::events;
use crate::pod::{PodState, QueryPod};

pub const QUOTA_EXCEEDED: &str = "QuotaExceeded";

/// The one condition that is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    Ready,
    Reconciling,
    Stalled,
}

#[derive(Clone)]
pub struct Verdict {
    pub health: Health,
    pub phase: Phase,
    pub reason: String,
    pub message: String,
}

impl Health {
    pub fn verdict(self, phase: Phase, reason: &str, message: impl Into<String>) -> Verdict {
        Verdict { health: self, phase, reason: reason.to_owned(), message: message.into() }
    }
}

/// Judges the attempts, whatever the latest spec says.
pub fn judge(seen: &Observed, status: &StreamingQueryStatus) -> Verdict {
    if seen.query.suspended {
        return if seen.pods.iter().all(|pod| pod.is_gone(seen.now)) {
            Ready.verdict(Phase::Suspended, "Suspended", "The query is suspended.")
        } else {
            Reconciling.verdict(phase_so_far(seen), "Suspending", "The query is stopping at a checkpoint.")
        };
    }
    let Some(current) = status.attempt.as_ref().map(|attempt| judge_attempt(seen, attempt, None)) else {
        return Stalled.verdict(Phase::Failed, "Refused", "");
    };
    let Some(successor) = &status.successor else { return current };
    let edit = judge_attempt(seen, successor, status.attempt.as_ref());
    let meanwhile = match current.phase {
        Phase::Running if current.health == Ready => " The old run goes on.",
        _ if outage(seen, status).is_some() => "",
        _ => " The old run is kept.",
    };
    let message = |text: &str| format!("{}{meanwhile}", sentence(text));
    let is_starting = ["StartingDriver", "WaitingForDriver", "Planning"].contains(&&*edit.reason);
    match (edit.health, &successor.failure) {
        (Stalled, _) => Stalled.verdict(current.phase, &edit.reason, message(&edit.message)),
        (_, Some(failure)) if is_starting => {
            let text = format!("{} Trying again.", sentence(&failure.message));
            Reconciling.verdict(Phase::Upgrading, "BackingOff", message(&text))
        }
        _ if is_starting || edit.reason == "WaitingForSlots" => {
            Reconciling.verdict(Phase::Upgrading, "HandingOver", message(&edit.message))
        }
        _ => Reconciling.verdict(Phase::Upgrading, &edit.reason, message(&edit.message)),
    }
}

/// What keeps the current attempt from running, if that is more than an ordinary start.
pub fn outage(seen: &Observed, status: &StreamingQueryStatus) -> Option<String> {
    let attempt = status.attempt.as_ref().filter(|attempt| attempt.state != AttemptState::Suspended)?;
    let verdict = judge_attempt(seen, attempt, status.successor.as_ref());
    (verdict.health != Ready && events::is_trouble(&verdict.reason)).then_some(verdict.message)
}

/// Kubernetes' messages have no full stop.
pub fn sentence(text: &str) -> String {
    format!("{}.", text.trim_end().trim_end_matches('.'))
}

/// A successor is judged `beside` the current attempt.
fn judge_attempt(seen: &Observed, attempt: &Attempt, beside: Option<&Attempt>) -> Verdict {
    let cause = attempt.failure.as_ref().map_or("", |failure| &failure.message);
    match (attempt.state, &attempt.retry_time) {
        (AttemptState::Yielded, Some(time)) => {
            let message = format!(
                "There is no room for all its pods, so it lets other queries go first until {:.0}.",
                time.0
            );
            Reconciling.verdict(Phase::WaitingForSlots, "MakingRoom", message)
        }
        (_, Some(time)) => Reconciling.verdict(
            Phase::BackingOff,
            "BackingOff",
            format!("{cause} Trying again at {:.0}.", time.0),
        ),
        (AttemptState::Active, _) => judge_active(seen, attempt, beside),
        (AttemptState::Completed, _) => {
            Ready.verdict(Phase::Completed, "Completed", "The query has read all its input.")
        }
        (AttemptState::Displaced, _) => Stalled.verdict(Phase::Failed, "Displaced", cause),
        (AttemptState::NoRoom, _) => {
            let message = "The edit's pods did not fit even in the old run's place. Ask for less, or make room and set a new `restartToken`.";
            Stalled.verdict(Phase::Failed, "NoRoom", message)
        }
        (AttemptState::GaveUp, _) => {
            let message =
                format!("{cause} `restart` allows no further try. Set a new `restartToken` for one.");
            Stalled.verdict(Phase::Failed, "GaveUp", message)
        }
        _ => Stalled.verdict(Phase::Failed, "Refused", cause),
    }
}

fn judge_active(seen: &Observed, attempt: &Attempt, beside: Option<&Attempt>) -> Verdict {
    let pending = |reason, message: String| Reconciling.verdict(Phase::Pending, reason, message);
    let starting = || pending("StartingDriver", "The driver pod is starting.".to_owned());
    let Some(driver) = seen.driver_of(attempt) else {
        let is_in_the_way =
            |pod: &&QueryPod| beside.is_none_or(|current| pod.attempt != Some(current.number));
        return match (seen.rejection_of(attempt), seen.living_drivers().find(is_in_the_way)) {
            (Some(rejection), _) => rejected(Phase::Pending, rejection),
            (None, Some(old)) => {
                let phase = if old.attempt.is_some() { Phase::Upgrading } else { Phase::Pending };
                Reconciling.verdict(
                    phase,
                    "StoppingOldDriver",
                    format!("Waiting for pod {} to stop.", old.name),
                )
            }
            (None, None) => starting(),
        };
    };
    let name = &driver.name;
    match seen.answers.get(&attempt.number) {
        _ if driver.is_deleted() => pending("DriverEnding", format!("Pod {name} is being deleted.")),
        Some(Ok(answer)) => judge_answer(seen, attempt, answer),
        // The kubelet's probe vouches for a running driver that the operator cannot reach just now.
        _ if driver.is_ready() && attempt.running_since.is_some() => running(),
        Some(Err(error)) => pending("WaitingForDriver", format!("Pod {name} does not answer: {error}.")),
        None => blocked(Phase::Pending, driver).unwrap_or_else(starting),
    }
}

fn judge_answer(seen: &Observed, attempt: &Attempt, answer: &DriverStatus) -> Verdict {
    let said =
        |otherwise: &str| if answer.message.is_empty() { otherwise } else { &answer.message }.to_owned();
    match answer.phase {
        DriverPhase::Running => hindrance(seen, attempt, Phase::Running).map_or_else(running, |wait| {
            Ready.verdict(
                Phase::Running,
                "WaitingToGrow",
                format!("The query is running, and wants more pods. {}", wait.message),
            )
        }),
        DriverPhase::Planning => {
            Reconciling.verdict(Phase::Planning, "Planning", said("The driver is planning."))
        }
        DriverPhase::Standby => {
            Reconciling.verdict(Phase::Upgrading, "StoppingOldDriver", said("The old run is stopping."))
        }
        DriverPhase::Starting => {
            let phase =
                if phase_so_far(seen) == Phase::Upgrading { Phase::Upgrading } else { Phase::Pending };
            Reconciling.verdict(phase, "Starting", said("The query is starting."))
        }
        DriverPhase::WaitingForSlots => judge_slots(seen, attempt, answer),
        _ => Reconciling.verdict(phase_so_far(seen), "DriverEnding", said("The driver is ending.")),
    }
}

fn judge_slots(seen: &Observed, attempt: &Attempt, answer: &DriverStatus) -> Verdict {
    let phase = Phase::WaitingForSlots;
    let slots = answer.slots.unwrap_or_default();
    if let Some(spec) = spec_of(attempt)
        && let Some(most) = spec.max_executors()
        && most.saturating_mul(spec.executor_slots()) < slots.required
    {
        let (required, each) = (slots.required, spec.executor_slots());
        let message = format!(
            "The query needs {required} slots, and `executor.maxCount` allows {most} pods of {each}. \
             Raise it to {}, or raise `executor.slots`.",
            required.div_ceil(each.max(1))
        );
        return Reconciling.verdict(phase, "TooFewExecutorsAllowed", message);
    }
    hindrance(seen, attempt, phase).unwrap_or_else(|| {
        let message = format!("{} of {} slots are there.", slots.available, slots.required);
        Reconciling.verdict(phase, "WaitingForSlots", message)
    })
}

/// What keeps one of its pods from starting.
fn hindrance(seen: &Observed, attempt: &Attempt, phase: Phase) -> Option<Verdict> {
    let rejected = seen.rejection_of(attempt).map(|rejection| rejected(phase, rejection));
    rejected.or_else(|| seen.pods_of(attempt).find_map(|pod| blocked(phase, pod)))
}

fn running() -> Verdict {
    Ready.verdict(Phase::Running, "Running", "The query is running.")
}

fn rejected(phase: Phase, rejection: &Rejection) -> Verdict {
    let health = if rejection.is_final { Stalled } else { Reconciling };
    health.verdict(
        phase,
        if rejection.is_for_quota() { QUOTA_EXCEEDED } else { "CreationRefused" },
        &rejection.message,
    )
}

fn blocked(phase: Phase, pod: &QueryPod) -> Option<Verdict> {
    let (PodState::Blocked(cause) | PodState::Starting(_, Some(cause))) = &pod.state else { return None };
    Some(Reconciling.verdict(
        phase,
        &cause.reason,
        format!("Pod {} cannot start: {}", pod.name, cause.message),
    ))
}

fn phase_so_far(seen: &Observed) -> Phase {
    seen.query.status.phase.unwrap_or(Phase::Pending)
}
