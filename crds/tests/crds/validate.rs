use std::time::Duration;

use rillway_crds::manifest::read_spec;
use rillway_crds::validate::Trigger;
use rillway_crds::{Refusal, StreamingQuerySpec};
use serde_json::{Value, json};

/// A small spec with the top-level fields that `yaml` gives.
fn spec(yaml: &str) -> Result<StreamingQuerySpec, Refusal> {
    let mut spec =
        json!({"sources": [{"name": "a", "format": "rate"}], "sql": "SELECT 1", "sink": {"format": "noop"}});
    let changes: serde_json::Map<String, Value> = serde_saphyr::from_str(yaml).unwrap();
    spec.as_object_mut().unwrap().extend(changes);
    read_spec(spec)
}

fn check(cases: &[(&str, &str, &str)]) {
    for (yaml, place, words) in cases {
        let refusal = spec(yaml).expect_err(yaml);
        assert!(refusal.place == *place && refusal.problem.contains(words), "{yaml}\n{refusal}");
    }
}

#[test]
fn triggers_get_their_defaults() {
    let real_time = |seconds| Trigger::RealTime { checkpoint_interval: Duration::from_secs(seconds) };
    for (yaml, trigger) in [
        ("{}", Trigger::ProcessingTime(Duration::ZERO)),
        ("trigger: {processingTime: 2s}", Trigger::ProcessingTime(Duration::from_secs(2))),
        ("trigger: {availableNow: {}}", Trigger::AvailableNow),
        ("trigger: {once: {}}", Trigger::Once),
        ("trigger: {realTime: {}}", real_time(10)),
        ("trigger: {realTime: {checkpointInterval: 1 minute}}", real_time(60)),
    ] {
        assert_eq!(Trigger::of(&spec(yaml).unwrap()), Ok(trigger));
    }
}

#[test]
fn an_unknown_field_is_refused_with_the_nearest_name() {
    check(&[
        ("shufflePartition: 2", "spec.shufflePartition", "`shufflePartitions`?"),
        ("SQL: x", "spec.SQL", "`sql`?"),
        ("sink: {formt: noop}", "spec.sink.formt", "`format`?"),
        ("views: [{name: v, sql: x, watermark: {colum: t}}]", "spec.views[0].watermark.colum", "`column`?"),
        ("envFrom: [{secretRef: {nmae: s}}]", "spec.envFrom[0].secretRef.nmae", "`name`?"),
        ("trigger: {once: {limit: 1}}", "spec.trigger.once.limit", "unknown field"),
        (
            "executor: {colour: null}",
            "spec.executor.colour",
            "`maxCount`, `podTemplate`, `resources`, `slots`",
        ),
    ]);
}

#[test]
fn a_wrong_type_says_what_is_expected() {
    check(&[
        ("shufflePartitions: '8'", "spec.shufflePartitions", "a whole number, found a string"),
        ("shufflePartitions: 1.5", "spec.shufflePartitions", "a whole number, found a decimal"),
        ("suspend: 'true'", "spec.suspend", "`true` or `false`"),
        ("sources: {name: a}", "spec.sources", "a list, found a mapping"),
        ("sources: [null]", "spec.sources[0]", "a mapping, found nothing"),
        ("trigger: realTime", "spec.trigger", "a mapping, found a string"),
        ("trigger: {processingTime: 10}", "spec.trigger.processingTime", "found a number. Give its unit"),
        ("env: [{name: A, value: 1}]", "spec.env[0].value", "Put it in quotes"),
        ("sink: {format: noop, outputMode: Update}", "spec.sink.outputMode", "`update`?"),
        ("sink: {format: noop, options: [a]}", "spec.sink.options", "a mapping"),
        ("sink: {format: noop, options: {a: {b: 1}}}", "spec.sink.options.a", "Put JSON in quotes"),
        ("checkpoint: {options: {a: null}}", "spec.checkpoint.options.a", "a string, a number or a boolean"),
    ]);
}

#[test]
fn missing_and_outsized_values_are_refused() {
    check(&[
        ("sql: null", "spec.sql", "required"),
        ("sql: ''", "spec.sql", "empty"),
        ("sources: []", "spec.sources", "empty"),
        ("sources: [{name: a}]", "spec.sources[0].format", "required"),
        ("sources: [{name: ' ', format: rate}]", "spec.sources[0].name", "empty"),
        (&format!("views: [{{name: {}, sql: x}}]", "v".repeat(129)), "spec.views[0].name", "the most is 128"),
        ("checkpoint: {location: ' '}", "spec.checkpoint.location", "empty"),
        ("shufflePartitions: 0", "spec.shufflePartitions", "from 1 to 1024"),
        ("shufflePartitions: 1025", "spec.shufflePartitions", "from 1 to 1024"),
        ("executor: {slots: -1}", "spec.executor.slots", "from 1 to 1024"),
        ("executor: {maxCount: 18446744073709551615}", "spec.executor.maxCount", "from 1 to"),
    ]);
}

#[test]
fn fields_that_contradict_each_other_are_refused() {
    check(&[
        ("views: [{name: A, sql: x}]", "spec.views[0].name", "already named `A`"),
        ("trigger: {once: {}, realTime: {}}", "spec.trigger", "exactly one"),
        ("trigger: {availableNow: null}", "spec.trigger", "`availableNow: {}`"),
        ("trigger: {processingTime: soon}", "spec.trigger.processingTime", "not an interval"),
        ("trigger: {realTime: {checkpointInterval: 0s}}", "spec.trigger.realTime.checkpointInterval", "zero"),
        (
            "views: [{name: v, sql: x, watermark: {column: t, delay: '5'}}]",
            "spec.views[0].watermark.delay",
            "unit",
        ),
        (
            "{trigger: {realTime: {}}, sink: {format: noop, outputMode: complete}}",
            "spec.sink.outputMode",
            "`update`",
        ),
        ("env: [{name: A}, {name: A}]", "spec.env[1]", "twice"),
        ("env: [{name: A=B}]", "spec.env[0]", "without `=`"),
        ("env: [{name: RILLWAY_TOKEN}]", "spec.env[0]", "the operator sets"),
        ("env: [{name: A, value: a, valueFrom: {}}]", "spec.env[0]", "Keep one"),
        ("files: [{path: lib}]", "spec.files[0]", "exactly one"),
        ("files: [{secret: {name: s}, path: /etc}]", "spec.files[0].path", "within the working folder"),
        ("files: [{secret: {name: s}, path: a/../..}]", "spec.files[0].path", "within the working folder"),
        ("envFrom: [{prefix: A}]", "spec.envFrom[0]", "exactly one"),
    ]);
}

#[test]
fn null_means_left_out() {
    assert_eq!(spec("{views: null, trigger: null, sink: {format: noop, options: null}}"), spec("{}"));
}

#[test]
fn checkpoint_settings_and_resources_are_checked() {
    let limits =
        |limits: &str| format!("executor: {{resources: {{requests: {{cpu: 0.5}}, limits: {limits}}}}}");
    check(&[
        (
            "{trigger: {once: {}}, checkpoint: {asyncProgress: {enabled: true}}}",
            "spec.checkpoint.asyncProgress",
            "`asyncState`",
        ),
        ("checkpoint: {asyncState: true}", "spec.checkpoint.asyncState", "a mapping"),
        ("checkpoint: {retain: {commits: 0}}", "spec.checkpoint.retain.commits", "from 1 to"),
        ("checkpoint: {retain: {duration: long}}", "spec.checkpoint.retain.duration", "not an interval"),
        ("checkpoint: {restore: {fresh: true}}", "spec.checkpoint.restore.id", "required"),
        ("checkpoint: {restore: {id: a, fresh: true, from: b}}", "spec.checkpoint.restore", "at most one"),
        (&limits("{memory: 512MB}"), "spec.executor.resources.limits.memory", "not a quantity"),
        (&limits("{memory: 512m}"), "spec.executor.resources.limits.memory", "thousandths"),
        (&limits("{cpu: 100m}"), "spec.executor.resources.requests.cpu", "more than the limit"),
    ]);
    for (text, bytes) in [("512Mi", 512 << 20), ("1.5G", 1_500_000_000), ("'1e6'", 1_000_000), ("4096", 4096)]
    {
        let spec = spec(&limits(&format!("{{memory: {text}}}"))).unwrap();
        assert_eq!(spec.executor_resources().unwrap().memory_limit(), Some(bytes));
    }
}
