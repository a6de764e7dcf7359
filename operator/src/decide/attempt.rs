//! How attempts begin.

use rillway_crds::StreamingQuerySpec;
use rillway_crds::status::{Attempt, AttemptState, StreamingQueryStatus};

use super::observed::Observed;

/// `None` only if another version of the operator stored a spec that this one cannot read.
pub fn spec_of(attempt: &Attempt) -> Option<StreamingQuerySpec> {
    serde_json::from_str(&attempt.spec).ok()
}

/// A new attempt at what `template` runs, with a number that no pod and no attempt has.
pub fn next(seen: &Observed, status: &StreamingQueryStatus, template: Attempt) -> Attempt {
    let recorded = status.attempts().chain(seen.query.status.attempts()).map(|attempt| attempt.number);
    Attempt {
        number: seen
            .pods
            .iter()
            .filter_map(|pod| pod.attempt)
            .chain(recorded)
            .max()
            .unwrap_or(0)
            .saturating_add(1),
        generation: template.generation,
        spec: template.spec,
        copies: template.copies,
        image: template.image,
        location: template.location,
        proven: template.proven,
        required_slots: template.required_slots,
        driver_failures: template.driver_failures,
        waiting_since: Some(seen.time()),
        ..Attempt::default()
    }
}

pub fn retry_when_due(seen: &Observed, status: &mut StreamingQueryStatus) {
    if let Some(ended) = status.attempt.as_mut().and_then(|attempt| take_due(seen, attempt)) {
        status.restarts = status.restarts.saturating_add(u32::from(ended.state == AttemptState::Failed));
        status.attempt = Some(next(seen, status, ended));
    }
    if let Some(ended) = status.successor.as_mut().and_then(|attempt| take_due(seen, attempt)) {
        // No other field of the status tells why an edit fails.
        status.successor = Some(Attempt { failure: ended.failure.clone(), ..next(seen, status, ended) });
    }
}

/// Ends a wait for executors, or gives the attempt if a new one is due. A hung driver must be deleted first.
fn take_due(seen: &Observed, attempt: &mut Attempt) -> Option<Attempt> {
    let is_due = attempt.retry_time.as_ref().is_some_and(|time| time.0 <= seen.now);
    if attempt.state == AttemptState::Active {
        attempt.retry_time.take_if(|_| is_due);
        return None;
    }
    let lingers = seen.driver_of(attempt).is_some_and(|pod| pod.is_alive(seen.now) && !pod.is_deleted());
    (is_due && !lingers).then(|| attempt.clone())
}
