use serde_json::{Value, json};

use crate::support::{Project, event, file_source, watermarked};

/// No broker listens on port 1, and none is needed.
fn kafka_plan(changes: Value) -> Value {
    let options = json!({"kafka.bootstrap.servers": "127.0.0.1:1", "subscribe": "events", "valueFormat": "json", "maxPartitions": 8});
    let mut spec = json!({
        "sources": [{"name": "events", "format": "kafka", "schema": "key STRING, n BIGINT", "options": options}],
        "trigger": {"realTime": {}},
        "shufflePartitions": 20,
        "executor": {"slots": 4},
    });
    changes.as_object().unwrap().iter().for_each(|(field, value)| spec[field] = value.clone());
    Project::with(spec).spawn(&["plan", "query.yaml", "--output", "json"]).ends_with(0).batches().remove(0)
}

const REPARTITIONED: &str = "SELECT /*+ REPARTITION(20) */ key, sum(n) AS total FROM events GROUP BY key";

#[test]
fn real_time_needs_a_slot_for_every_task() {
    assert_eq!(kafka_plan(json!({"sql": "SELECT key FROM events"}))["requiredSlots"], 8);
    assert_eq!(kafka_plan(json!({}))["requiredSlots"], 28);
    assert_eq!(
        kafka_plan(json!({"sql": REPARTITIONED})),
        json!({
            "schema": "key STRING, total BIGINT",
            "stages": [{"name": "read events", "tasks": 8}, {"name": "aggregate", "tasks": 20}, {"name": "repartition", "tasks": 20}],
            "requiredSlots": 48,
            "executors": 12,
        })
    );
}

#[test]
fn micro_batch_needs_its_widest_stage_or_what_max_count_allows() {
    let needs = |executor| {
        let plan = kafka_plan(
            json!({"sql": REPARTITIONED, "trigger": {"processingTime": "1s"}, "executor": executor}),
        );
        (plan["requiredSlots"].clone(), plan["executors"].clone())
    };
    assert_eq!(needs(json!({"slots": 3})), (json!(20), json!(7)));
    assert_eq!(needs(json!({"slots": 3, "maxCount": 2})), (json!(6), json!(2)));
}

#[test]
fn a_wrong_manifest_is_refused_before_anything_is_written() {
    let cases = [
        (
            json!({"shufflePartition": 2}),
            "spec.shufflePartition: unknown field. Did you mean `shufflePartitions`?",
        ),
        (json!({"sink": {"format": "consol", "outputMode": "update"}}), "Did you mean `console`?"),
        (
            json!({"sql": "SELECT kye FROM events"}),
            "spec.sql: line 1, column 8: there is no column `kye`. Did you mean `key`?",
        ),
        (
            json!({"sources": [{"name": "events", "format": "json", "schema": "n IN", "options": {"path": "in"}}]}),
            "spec.sources[0].schema",
        ),
        (json!({"checkpoint": {"location": "ftp://host/folder"}}), "`ftp://` is not supported"),
    ];
    for (changes, cause) in cases {
        let project = Project::with(changes);
        for command in ["plan", "run"] {
            let log = project.spawn(&[command, "query.yaml"]).ends_with(2).log();
            assert!(log.contains(cause), "{log}");
        }
        assert!(project.checkpoint().is_empty());
    }
}

#[test]
fn an_edit_is_checked_against_a_checkpoint_without_touching_it() {
    let project = Project::with(json!({}));
    project.add(&[event("a", 1)]);
    project.run(0);
    let before = project.checkpoint();
    let against =
        |status| project.spawn(&["plan", "query.yaml", "--against", "checkpoint"]).ends_with(status).log();
    against(0);
    project.define(json!({"sql": "SELECT key, max(n) FROM events GROUP BY key"}));
    assert!(against(2).contains("hold [sum(n): bigint], and the query needs [max(n): bigint]"));
    assert_eq!(project.checkpoint(), before);
}

#[test]
fn the_plan_says_what_bounds_each_state_and_warns_where_nothing_does() {
    let project = Project::with(json!({
        "sources": [watermarked(file_source(json!({})))],
        "views": [{"name": "firsts", "dropDuplicates": {"from": "events", "keys": ["key"]}}],
        "sql": "SELECT count(*) FROM firsts GROUP BY window(ts, '1 minute')",
    }));
    let plan = project.spawn(&["plan", "query.yaml"]).ends_with(0);
    assert!(plan.output().contains("firsts/deduplicate: nothing bounds it"));
    assert!(
        plan.output().contains("spec.sql/aggregate: a group is dropped when the watermark passes its time")
    );
    assert!(
        plan.log().contains("No watermark bounds the state of `firsts/deduplicate`")
            && !plan.log().contains("aggregate")
    );
}
