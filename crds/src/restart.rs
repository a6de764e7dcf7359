//! When a query starts again. After a failure, the controller and `rillway run` both ask here.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fields::{check_count, read_positive_interval};
use crate::{Refusal, rules};

/// What follows a failure. The first retry is immediate, and then the delay doubles.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RestartSpec {
    /// `OnFailure`, the default, or `Never`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<When>,
    /// The delay before the second retry: `1s` by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = rules::positive_interval()))]
    pub initial_backoff: Option<String>,
    /// The longest delay: `5m` by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = rules::positive_interval()))]
    pub max_backoff: Option<String>,
    /// Healthy running for this long forgives all earlier failures: `1m` by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = rules::positive_interval()))]
    pub reset_after: Option<String>,
    /// After so many failures in a row the query is `Failed`. There is no limit by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = i32::MAX))]
    pub max_consecutive_failures: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum When {
    OnFailure,
    Never,
}

/// How an edit replaces the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UpgradeSpec {
    /// `Handover`, the default, checks the edit and starts its pods while the old run goes on. `Recreate` stops the
    /// old run first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strategy: Option<Strategy>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Strategy {
    #[default]
    Handover,
    Recreate,
}

/// A [`RestartSpec`] with its defaults filled in and its intervals read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RestartPolicy {
    pub initial_backoff: Duration,
    pub max_backoff: Duration,
    pub reset_after: Duration,
    pub most_failures: Option<u32>,
}

impl Default for RestartPolicy {
    fn default() -> Self {
        Self {
            initial_backoff: Duration::from_secs(1),
            max_backoff: Duration::from_secs(300),
            reset_after: Duration::from_secs(60),
            most_failures: None,
        }
    }
}

impl RestartPolicy {
    pub fn of(spec: Option<&RestartSpec>) -> Result<Self, Refusal> {
        let (Some(spec), default) = (spec, Self::default()) else { return Ok(Self::default()) };
        let read = |field: &str, text: &Option<String>| {
            read_positive_interval(&format!("spec.restart.{field}"), text.as_deref())
        };
        let (initial, most) =
            (read("initialBackoff", &spec.initial_backoff)?, read("maxBackoff", &spec.max_backoff)?);
        if initial.zip(most).is_some_and(|(initial, most)| initial > most) {
            return Err(Refusal::new("spec.restart.maxBackoff", "it is shorter than `initialBackoff`."));
        }
        check_count("spec.restart.maxConsecutiveFailures", spec.max_consecutive_failures, i32::MAX as u32)?;
        let initial_backoff = initial.unwrap_or(default.initial_backoff);
        Ok(Self {
            initial_backoff,
            max_backoff: most.unwrap_or(default.max_backoff.max(initial_backoff)),
            reset_after: read("resetAfter", &spec.reset_after)?.unwrap_or(default.reset_after),
            most_failures: if spec.policy == Some(When::Never) {
                Some(1)
            } else {
                spec.max_consecutive_failures
            },
        })
    }

    /// Whether a healthy stretch of this length ends a row of failures.
    pub fn forgives(&self, healthy_for: Duration) -> bool {
        healthy_for >= self.reset_after
    }

    /// The delay after so many failures in a row, or `None` to give up.
    pub fn delay_after(&self, failures: u32) -> Option<Duration> {
        let doubled =
            |times| self.initial_backoff.saturating_mul(2u32.saturating_pow(times)).min(self.max_backoff);
        let delay = failures.checked_sub(2).map_or(Duration::ZERO, doubled);
        self.most_failures.is_none_or(|most| failures < most).then_some(delay)
    }
}
