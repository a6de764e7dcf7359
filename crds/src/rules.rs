//! The CRD's CEL rules. `validate` makes the same checks for a local run, in the same words where it can.

use serde_json::{Value, json};

pub const ONE_TRIGGER: &str = "set exactly one of `processingTime`, `availableNow`, `once` and `realTime`. \
                               One with no settings is written like `availableNow: {}`.";
pub const COMPLETE_NEEDS_BATCHES: &str = "`complete` rewrites the whole result for each batch, and `realTime` \
                                          has no batches. Use `update`, or a `processingTime` trigger.";
pub const SQL_AND_SINK: &str = "`sql` and `sink` go together, and are required unless there are `sinks`.";
pub const ONE_STEP: &str = "set exactly one of `sql`, `dropDuplicates` and `transformWithState`.";
pub const ONE_HOLDER: &str = "set exactly one of `configMap` and `secret`.";
pub const PYTHON_REFERENCE: &str =
    "write it as `module:name`, such as `fraud:Detector` for that class in `fraud.py`.";
pub const TIME_MODES: &str = "it is one of `None`, `ProcessingTime` and `EventTime`.";
pub const ONE_POINT: &str =
    "set at most one of `commit`, `time`, `fresh` and `fromSpark`, and `from` with neither of the last two.";
pub const PROGRESS_NEEDS_TIME: &str = "a query with `once` or `availableNow` ends by itself, and has no latency to \
                                       save. Turn it off, and use `asyncState`.";
pub const LONGER_THAN_ZERO: &str = "it must be longer than zero.";

pub fn spec() -> Value {
    let same_name = "a.name.lowerAscii() == b.name.lowerAscii()";
    json!([
        {
            "rule": format!("self.sources.all(a, self.sources.exists_one(b, {same_name}))"),
            "fieldPath": ".sources",
            "message": "two sources have the same name.",
        },
        {
            "rule": format!(
                "!has(self.views) || self.views.all(a, \
                 self.views.exists_one(b, {same_name}) && !self.sources.exists(b, {same_name}))"
            ),
            "fieldPath": ".views",
            "message": "a view has the name of a source or of another view.",
        },
        {
            "rule": "!(has(self.trigger) && has(self.trigger.realTime) \
                     && has(self.sink) && has(self.sink.outputMode) && self.sink.outputMode == 'complete')",
            "fieldPath": ".sink.outputMode",
            "message": COMPLETE_NEEDS_BATCHES,
        },
        {
            "rule": "has(self.sql) == has(self.sink) && (has(self.sql) || (has(self.sinks) && size(self.sinks) > 0))",
            "message": SQL_AND_SINK,
        },
        {
            "rule": "!(has(self.trigger) && (has(self.trigger.once) || has(self.trigger.availableNow)) \
                     && has(self.checkpoint) && has(self.checkpoint.asyncProgress) \
                     && has(self.checkpoint.asyncProgress.enabled) && self.checkpoint.asyncProgress.enabled)",
            "fieldPath": ".checkpoint.asyncProgress",
            "message": PROGRESS_NEEDS_TIME,
        },
    ])
}

pub fn view() -> Value {
    json!([{
        "rule": "[has(self.sql), has(self.dropDuplicates), has(self.transformWithState)].exists_one(given, given)",
        "message": ONE_STEP,
    }])
}

pub fn files() -> Value {
    json!([{"rule": "has(self.configMap) != has(self.secret)", "message": ONE_HOLDER}])
}

pub fn python() -> Value {
    json!([{"rule": "self.matches('^[^:/ ]+:[^:/ ]+$')", "message": PYTHON_REFERENCE}])
}

pub fn time_mode() -> Value {
    json!([{"rule": "self.lowerAscii() in ['none', 'processingtime', 'eventtime']", "message": TIME_MODES}])
}

pub fn restore() -> Value {
    json!([{
        "rule": "[has(self.commit) || has(self.time) || has(self.from), has(self.fresh) && self.fresh, \
                 has(self.fromSpark)].filter(given, given).size() < 2 && !(has(self.commit) && has(self.time))",
        "message": ONE_POINT,
    }])
}

pub fn trigger() -> Value {
    json!([{
        "rule": "[has(self.processingTime), has(self.availableNow), has(self.once), has(self.realTime)]\
                 .exists_one(given, given)",
        "message": ONE_TRIGGER,
    }])
}

pub fn interval() -> Value {
    json!([is_interval()])
}

pub fn positive_interval() -> Value {
    json!([is_interval(), {"rule": "self.matches('[1-9]')", "message": LONGER_THAN_ZERO}])
}

pub fn asks_for_interval(schema: &Value) -> bool {
    schema["x-kubernetes-validations"][0] == is_interval()
}

fn is_interval() -> Value {
    json!({
        "rule": format!("self.matches('{}')", crate::interval::pattern()),
        "message": "it is not an interval. Write it like `10 seconds` or `10s`, in units from microseconds to weeks.",
    })
}
