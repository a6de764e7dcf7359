//! Chooses the checkpoint's location, and keeps a query from leaving its state behind.

use kube::ResourceExt;
use rillway_crds::checkpoint::canonical_location;
use rillway_crds::status::{StreamingQueryStatus, Written};
use rillway_crds::{Refusal, StreamingQuerySpec};

use super::attempt::spec_of;
use super::observed::Observed;
use super::refused::Refused;
use crate::Config;
use crate::query::Query;

const LOCATION: &str = "spec.checkpoint.location";

/// The record outlasts attempts, so that a move which fails leaves the old checkpoint guarded.
pub fn fix_once_written(seen: &Observed, status: &mut StreamingQueryStatus) {
    if let Some(attempt) = status.attempt.as_ref().filter(|attempt| seen.has_run(attempt))
        && let Some(spec) = spec_of(attempt)
    {
        status.written = Some(Written {
            location: attempt.location.clone(),
            is_default: spec.checkpoint_location().is_none(),
            restore_id: restore_id(&spec).map(str::to_owned),
        });
    }
}

pub fn choose(
    query: &Query,
    spec: &StreamingQuerySpec,
    config: &Config,
    fixed: Option<&Written>,
) -> Result<String, Refused> {
    let refuse = |reason, problem: String| Err(Refused::for_good(reason, Refusal::new(LOCATION, problem)));
    let root = config.checkpoint_root.as_deref().map(|root| root.trim_end_matches('/'));
    let namespace = query.namespace().unwrap_or_default();
    let default = root.map(|root| format!("{root}/{namespace}/{}", query.name_any()));
    let asked = spec.checkpoint_location().map(str::to_owned).or(default);

    if let Some(fixed) = fixed {
        // A query that took the default keeps it when the operator's root changes.
        let is_same = asked
            .as_ref()
            .is_some_and(|asked| canonical_location(asked) == canonical_location(&fixed.location));
        if is_same || (fixed.is_default && spec.checkpoint_location().is_none()) {
            return Ok(fixed.location.clone());
        }
        let says_why = restore_id(spec).is_some_and(|id| fixed.restore_id.as_deref() != Some(id));
        if !says_why {
            let problem = format!(
                "the query's checkpoint is at `{}`, and it would lose its state and its place in the input elsewhere. \
                 Set that location again, or add a `checkpoint.restore` with a new `id` and either `from` or `fresh`.",
                fixed.location
            );
            return refuse("CheckpointLocationChanged", problem);
        }
    }
    match asked {
        None => refuse(
            "NoCheckpointLocation",
            "it is not set. Set it, or give the operator's chart a `checkpointRoot`.".to_owned(),
        ),
        Some(path) if is_local(&path) => {
            let origin = if spec.checkpoint_location().is_some() { "" } else { ", from `checkpointRoot`," };
            let problem = format!(
                "`{path}`{origin} is a local path, and pods share no disk. Use an `s3://`, `gs://` or `abfss://` URL."
            );
            refuse("LocalCheckpointLocation", problem)
        }
        Some(location) => Ok(location),
    }
}

fn restore_id(spec: &StreamingQuerySpec) -> Option<&str> {
    Some(&spec.checkpoint.as_ref()?.restore.as_ref()?.id)
}

fn is_local(location: &str) -> bool {
    location.split_once("://").is_none_or(|(scheme, _)| scheme.eq_ignore_ascii_case("file"))
}
