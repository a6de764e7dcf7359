//! The controller's pure core.
//!
//! It writes ahead: a decision that changes an attempt touches no pod, and the next one acts on the stored record. So the
//! operator may die between any two requests without starting a second driver, counting a failure twice, or mistaking
//! its own deletion for a failure.

mod actions;
mod attempt;
mod driver;
mod edit;
mod executors;
mod failure;
mod files;
mod handover;
mod location;
mod observed;
mod pace;
mod refused;
mod report;
mod room;
mod summary;
mod verdict;

use std::time::Duration;

use rillway_crds::status::{Attempt, StreamingQueryStatus};

pub use self::actions::Action;
pub use self::observed::{Observed, Rejection};
pub use self::room::are_rivals;
use crate::Config;

#[derive(Clone, Debug, PartialEq)]
pub struct Decision {
    pub status: StreamingQueryStatus,
    /// To be done in order. One that is turned down holds up only the rest of its attempt's.
    pub actions: Vec<Action>,
    /// When to look again if no event comes first.
    pub look_again: Duration,
}

pub fn decide(seen: &Observed, config: &Config) -> Decision {
    let stored = &seen.query.status;
    let mut status = stored.clone();
    if seen.query.metadata.deletion_timestamp.is_some() {
        return Decision { status, actions: Vec::new(), look_again: pace::IDLE };
    }
    let follow = |attempt: &mut Attempt| {
        driver::follow(seen, config, attempt);
        executors::follow(seen, config, attempt);
    };
    // An old driver that its successor has fenced must not count as failed.
    handover::admit_if_begun(seen, &mut status);
    status.attempt.iter_mut().chain(&mut status.successor).for_each(follow);
    summary::take_in(seen, &mut status);
    location::fix_once_written(seen, &mut status);

    let refusal = edit::apply(seen, config, &mut status).err();
    handover::admit_when_due(seen, config, &mut status);
    handover::go_back_when_due(seen, config, &mut status);
    if let Some(attempt) = &mut status.attempt {
        handover::end_standby_when_due(seen, attempt);
        room::yield_when_due(seen, config, attempt);
    }
    attempt::retry_when_due(seen, &mut status);
    summary::complete(seen, &mut status);

    let verdict = verdict::judge(seen, &status);
    report::write(seen, &verdict, refusal.as_ref(), &mut status);
    if !status.attempts().eq(stored.attempts()) {
        return Decision { status, actions: Vec::new(), look_again: Duration::ZERO };
    }
    let look_again = pace::next_look(seen, &status, &verdict);
    Decision { actions: actions::needed(seen, &status, config), status, look_again }
}
