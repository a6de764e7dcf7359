//! Puts a verdict into the status's phase and conditions.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use rillway_crds::status::{AttemptState, Phase, StreamingQueryStatus};

use super::failure;
use super::observed::Observed;
use super::refused::Refused;
use super::verdict::Health::{self, Ready, Reconciling, Stalled};
use super::verdict::{Verdict, outage, sentence};
use crate::events::OLD_RUN_DOWN;

/// A refused spec stalls the resource, while the phase still tells what the older one is doing.
pub fn write(
    seen: &Observed,
    verdict: &Verdict,
    refused: Option<&Refused>,
    status: &mut StreamingQueryStatus,
) {
    let mut verdict = match refused {
        None => verdict.clone(),
        Some(Refused { refusal, .. }) if seen.query.suspended => Verdict {
            message: format!("{} It cannot resume as it is: {refusal}", verdict.message),
            ..verdict.clone()
        },
        Some(Refused { reason, refusal, is_final: true }) => {
            Stalled.verdict(verdict.phase, reason, refusal.to_string())
        }
        Some(Refused { reason, refusal, is_final: false }) => {
            let has_run = status.attempts().any(|attempt| attempt.state != AttemptState::Suspended);
            let phase = if has_run { verdict.phase } else { Phase::Pending };
            Reconciling.verdict(phase, reason, refusal.to_string())
        }
    };
    // An edit that waits must not hide what keeps the old run down.
    if let Some(cause) = outage(seen, status).filter(|_| refused.is_some() || status.successor.is_some()) {
        verdict.message = format!("{} {OLD_RUN_DOWN}{cause}", sentence(&verdict.message));
    }
    // `kubectl get` shows only a message's first line.
    let message = failure::clipped(&verdict.message.split_whitespace().collect::<Vec<_>>().join(" "));
    let whole_seconds = Time(Timestamp::from_second(seen.now.as_second()).unwrap_or(seen.now));
    let condition = |(health, name): (Health, &str)| {
        let holds = health == verdict.health;
        let truth = if holds { "True" } else { "False" };
        let unchanged = status.conditions.iter().find(|old| old.type_ == name && old.status == truth);
        Condition {
            type_: name.to_owned(),
            status: truth.to_owned(),
            reason: verdict.reason.clone(),
            message: if holds || health == Ready { message.clone() } else { String::new() },
            observed_generation: Some(seen.query.generation()),
            last_transition_time: unchanged.map_or(&whole_seconds, |old| &old.last_transition_time).clone(),
        }
    };
    status.conditions =
        [(Ready, "Ready"), (Reconciling, "Reconciling"), (Stalled, "Stalled")].map(condition).into();
    status.phase = Some(verdict.phase);
    status.observed_generation = seen.query.generation();
}
