//! `/v1/overview`: all that the live page draws, in one answer.

use chrono::Utc;
use rillway_crds::validate::Trigger;
use rillway_sql::dataflow::{Action, Stage};
use serde_json::{Value, json};

use super::Monitor;
use super::history::{History, Notice, millis};
use crate::query::Query;

/// A warning may quote a record, so only a `trusted` reader gets its text.
pub fn overview(monitor: &Monitor, is_trusted: bool) -> Value {
    let (status, query, now) = (monitor.status(), monitor.query(), Utc::now().timestamp_millis());
    let tables = query.iter().flat_map(|query| &query.sinks).filter_map(|sink| sink.connector.table());
    let tables: Vec<String> = tables.map(|table| table.name).collect();
    let tasks: Vec<u32> = status.stages.iter().map(|stage| stage.tasks).collect();
    let history = monitor.history();
    let notice = |notice: &Notice| {
        let mut shown = json!(notice);
        if !is_trusted && !notice.is_failure {
            shown["message"].take();
        }
        shown
    };
    let identity = monitor.identity();
    json!({
        "name": identity.map(|identity| &identity.name),
        "namespace": identity.map(|identity| &identity.namespace),
        "version": env!("CARGO_PKG_VERSION"),
        "now": now,
        "needsToken": !is_trusted,
        "status": status,
        "trigger": query.as_ref().map(|query| trigger(query.trigger)),
        "lastTrigger": history.last_trigger,
        "tables": tables,
        "stages": query.map(|query| stages(&query, &tasks, &history)).unwrap_or_default(),
        "busiestStage": history.busiest_stage(),
        "samples": history.samples,
        "commits": history.commits,
        "notices": history.notices.iter().map(notice).collect::<Vec<_>>(),
    })
}

fn trigger(trigger: Trigger) -> Value {
    let kind = match trigger {
        Trigger::ProcessingTime(_) => "processingTime",
        Trigger::AvailableNow => "availableNow",
        Trigger::Once => "once",
        Trigger::RealTime { .. } => "realTime",
    };
    json!({"kind": kind, "intervalMs": millis(trigger.interval())})
}

/// Each comes after all that feed it.
fn stages(query: &Query, tasks: &[u32], history: &History) -> Vec<Value> {
    let describe = |(index, stage): (usize, &Stage)| {
        let (id, mut feeds, mut sinks) = (query.stage_id(index), Vec::new(), Vec::new());
        for step in &stage.steps {
            match step.action {
                Action::Shuffle { stage, .. } => feeds.push(query.stage_id(stage)),
                Action::Sink(sink) => {
                    sinks.push(json!({"name": query.sinks[sink].name, "format": query.sinks[sink].format}))
                }
                _ => {}
            }
        }
        json!({
            "id": id,
            "name": query.stage_name(stage),
            // None for one that runs in the driver.
            "tasks": tasks.get(id),
            "feeds": feeds,
            "sinks": sinks,
            "load": history.stages.get(id).copied().unwrap_or_default(),
        })
    };
    query.flow.stages.iter().enumerate().map(describe).collect()
}
