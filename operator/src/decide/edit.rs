//! Compares the resource's spec with the one that runs, and starts, keeps or suspends attempts.

use std::net::Ipv4Addr;

use rillway_crds::restart::Strategy;
use rillway_crds::status::{Attempt, AttemptState, StreamingQueryStatus, Written};
use rillway_crds::{Refusal, StreamingQuerySpec};
use serde_json::json;

use super::attempt::{self, spec_of};
use super::observed::Observed;
use super::refused::Refused;
use super::{files, handover, location};
use crate::objects::Pods;
use crate::{Config, names, tenancy};

/// The spec travels in an annotation, and all of a pod's annotations share 256 KiB.
const LARGEST_SPEC: usize = 200 * 1024;

/// A refused spec leaves the attempt as it is, except that `suspend` always works.
pub fn apply(seen: &Observed, config: &Config, status: &mut StreamingQueryStatus) -> Result<(), Refused> {
    let wanted = accept(seen, config, status.written.as_ref());
    if seen.query.suspended {
        status
            .attempt
            .iter_mut()
            .for_each(|attempt| (attempt.state, attempt.retry_time) = (AttemptState::Suspended, None));
        status.successor = None;
        return wanted.map(drop);
    }
    if wanted.as_ref().is_err_and(|refused| refused.is_final) {
        status.successor = None;
    }
    let wanted = wanted?;
    let is_asked_for = |attempt: &&mut Attempt| runs_the_same(attempt, &wanted);
    let hands_over = spec_of(&wanted).is_some_and(|spec| spec.strategy() == Strategy::Handover)
        && status.attempt.as_ref().is_some_and(handover::is_worth_keeping);

    if let Some(current) = status.attempt.as_mut().filter(is_asked_for) {
        if status.running_generation == Some(current.generation) {
            status.running_generation = Some(wanted.generation);
        }
        amend(current, wanted);
        status.successor = None;
    } else if let Some(successor) = status.successor.as_mut().filter(|_| hands_over).filter(is_asked_for) {
        amend(successor, wanted);
    } else if hands_over {
        status.successor = Some(attempt::next(seen, status, wanted));
    } else {
        (status.attempt, status.successor) = (Some(attempt::next(seen, status, wanted)), None);
        status.fallback = None;
    }
    Ok(())
}

/// Takes up an edit that only the operator reads. A token that is taken away is no new one when it comes back.
fn amend(attempt: &mut Attempt, wanted: Attempt) {
    let (Some(old), Some(new)) = (spec_of(attempt), spec_of(&wanted)) else { return };
    let spec = StreamingQuerySpec { restart_token: old.restart_token, ..new };
    (attempt.generation, attempt.spec) = (wanted.generation, json!(spec).to_string());
}

/// The image is not compared: if the spec is the same, only the operator's default has changed.
fn runs_the_same(attempt: &Attempt, wanted: &Attempt) -> bool {
    let (Some(old), Some(new)) = (spec_of(attempt), spec_of(wanted)) else { return false };
    let amended = StreamingQuerySpec {
        upgrade: new.upgrade.clone(),
        // A query that has given up gets its chance under a new policy.
        restart: if attempt.state == AttemptState::GaveUp {
            old.restart.clone()
        } else {
            new.restart.clone()
        },
        // Taking the token away is no new value.
        restart_token: old.restart_token.clone().filter(|_| new.restart_token.is_some()),
        ..old
    };
    attempt.state != AttemptState::Suspended
        && attempt.location == wanted.location
        && attempt.copies == wanted.copies
        && amended == new
}

fn accept(seen: &Observed, config: &Config, written: Option<&Written>) -> Result<Attempt, Refused> {
    let (query, invalid) = (&seen.query, |refusal| Refused::for_good("InvalidSpec", refusal));
    let spec = StreamingQuerySpec { suspend: None, ..query.spec.clone().map_err(invalid)? };
    let text = json!(spec).to_string();
    if text.len() > LARGEST_SPEC {
        let problem = format!("it is {} bytes long, and a pod can be given {LARGEST_SPEC}.", text.len());
        return Err(invalid(Refusal::new("spec", problem)));
    }
    let location = location::choose(query, &spec, config, written)?;
    let wanted = Attempt {
        generation: query.generation(),
        spec: text,
        copies: files::copies(seen, &spec)?,
        image: spec.image.clone().unwrap_or_else(|| config.image.clone()),
        location,
        ..Attempt::default()
    };
    let pods = Pods { query, attempt: &wanted, spec: &spec, config };
    for (role, pod) in
        [(names::DRIVER, pods.driver(None)), (names::EXECUTOR, pods.executor(1, Ipv4Addr::LOCALHOST.into()))]
    {
        tenancy::check(&pod, role, &config.allowed)
            .map_err(|refusal| Refused::for_good("NotAllowed", refusal))?;
    }
    Ok(wanted)
}
