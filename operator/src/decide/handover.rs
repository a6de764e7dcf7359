//! Decides when an edit's attempt, which has started beside the old run, becomes the current one.
//!
//! From then on the old driver is unwanted and is deleted. The new one waits for its end by itself.

use std::time::Duration;

use rillway_crds::driver::DriverPhase::{Completed, Running, Standby, Starting, WaitingForSlots};
use rillway_crds::status::{Attempt, AttemptState, StreamingQueryStatus};

use super::observed::Observed;
use super::{attempt, room};
use crate::Config;

/// A deleted pod has ended by then, or counts as gone.
const TIME_TO_STOP: Duration = Duration::from_secs(45);

/// Whether an edit must pass its checks before this attempt is given up for it.
pub fn is_worth_keeping(attempt: &Attempt) -> bool {
    use AttemptState::{Active, Completed, Drained, Failed, Yielded};
    attempt.proven && matches!(attempt.state, Active | Failed | Drained | Yielded | Completed)
}

/// It may have taken the checkpoint unasked, if the old driver has ended meanwhile.
pub fn admit_if_begun(seen: &Observed, status: &mut StreamingQueryStatus) {
    if let Some(successor) = status.successor.take_if(|successor| has_begun(seen, successor)) {
        let (state, retry_time) = match successor.state {
            AttemptState::NoRoom => (AttemptState::Drained, Some(seen.time())),
            state => (state, successor.retry_time.clone()),
        };
        status.attempt = Some(Attempt { proven: true, state, retry_time, ..as_current(&successor) });
    }
}

pub fn admit_when_due(seen: &Observed, config: &Config, status: &mut StreamingQueryStatus) {
    let (Some(current), Some(successor)) = (&status.attempt, &status.successor) else { return };
    let phase = seen.phase_of(successor).filter(|_| seen.has_working_driver(successor));
    let is_kept_out = |attempt: &Attempt| {
        seen.is_past(&attempt.waiting_since, config.deadlines.overlap) && room::is_lacked(seen, attempt)
    };
    // With no room even for its driver, the edit is unchecked, and may replace only a query that has none either.
    let makes_way = is_kept_out(successor) && (phase == Some(WaitingForSlots) || is_kept_out(current));
    if phase == Some(Standby) || makes_way || !is_worth_keeping(current) {
        let admitted = Attempt {
            proven: phase == Some(Standby),
            waiting_since: Some(seen.time()),
            ..as_current(successor)
        };
        status.fallback = status.attempt.replace(admitted).filter(|_| makes_way);
        status.successor = None;
    }
}

/// Brings the old run back if stopping it has not made enough room.
pub fn go_back_when_due(seen: &Observed, config: &Config, status: &mut StreamingQueryStatus) {
    let Some(current) = status.attempt.as_ref().filter(|current| is_yet_to_begin(seen, current)) else {
        status.fallback = None;
        return;
    };
    let is_due = seen.is_past(&current.waiting_since, TIME_TO_STOP + config.deadlines.overlap)
        && room::is_lacked(seen, current);
    if let Some(old) = status.fallback.take_if(|_| is_due) {
        let unfit = Attempt { state: AttemptState::NoRoom, retry_time: None, ..current.clone() };
        (status.attempt, status.successor) = (Some(attempt::next(seen, status, old)), Some(unfit));
    }
}

/// An old driver that no signal reaches would hold its successor for ever. A new attempt waits for none.
pub fn end_standby_when_due(seen: &Observed, attempt: &mut Attempt) {
    let is_held = seen.has_working_driver(attempt) && seen.phase_of(attempt) == Some(Standby);
    if is_held && seen.is_past(&attempt.waiting_since, TIME_TO_STOP) {
        (attempt.state, attempt.retry_time) = (AttemptState::Drained, Some(seen.time()));
    }
}

/// What it has overcome beside the old run is no failure of the query's.
fn as_current(successor: &Attempt) -> Attempt {
    let failure = successor.failure.clone().filter(|_| successor.state != AttemptState::Active);
    Attempt { failure, ..successor.clone() }
}

fn is_yet_to_begin(seen: &Observed, attempt: &Attempt) -> bool {
    !attempt.proven && attempt.state != AttemptState::Suspended && !has_begun(seen, attempt)
}

fn has_begun(seen: &Observed, attempt: &Attempt) -> bool {
    seen.report_of(attempt).is_some_and(|report| {
        matches!(report.phase, Starting | Running | Completed)
            || report.checkpoint.is_some_and(|checkpoint| checkpoint.query_id.is_some())
    })
}
