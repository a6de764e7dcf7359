use serde_json::{Value, json};

use crate::support::{Project, event};

#[test]
fn the_routes_show_a_running_query() {
    let project = Project::with(json!({"trigger": {"processingTime": "0s"}, "shufflePartitions": 3}));
    project.add(&[event("a", 1), event("a", 2), json!("not an object")]);
    let run = project.start();
    let events = run.wait_for("progress", |run| {
        serde_json::from_str::<Vec<Value>>(&run.get("/v1/progress").1).unwrap().pop()
    });
    assert_eq!(project.progress(), std::slice::from_ref(&events));
    assert_eq!(
        [
            &events["numInputRows"],
            &events["sources"][0]["numMalformedRecords"],
            &events["sink"]["numOutputRows"]
        ],
        [3, 1, 2]
    );

    assert_eq!([run.get("/healthz").0, run.get("/readyz").0, run.get("/missing").0], [200, 200, 404]);
    let status = run.wait_for_phase("Running");
    assert_eq!(status["stages"][1], json!({"name": "aggregate", "tasks": 3}));
    assert_eq!(status["checkpoint"]["queryId"], events["id"]);
    let metrics = run.get("/metrics").1;
    for (name, value) in [
        ("rillway_input_rows_total", " 3"),
        ("rillway_malformed_records_total", " 1"),
        ("rillway_output_rows_total", " 2"),
        ("rillway_state_rows", " 2"),
        ("rillway_batch_duration_seconds_count", " 1"),
    ] {
        assert!(
            metrics.lines().any(|line| line.starts_with(name) && line.ends_with(value)),
            "{name} in {metrics}"
        );
    }
}

#[test]
fn a_variables_value_reaches_no_log_status_progress_or_checkpoint() {
    let source = json!({"name": "events", "format": "json", "schema": "key STRING, n BIGINT", "options": {"path": "$(FOLDER)", "mode": "FAILFAST"}});
    let project = Project::with(json!({"sources": [source], "trigger": {"processingTime": "0s"}}));
    project.add(&[event("a", 1)]);
    std::os::unix::fs::symlink(project.path("in"), project.path("hush-hush")).unwrap();
    let run = project.spawn_with(
        &["run", "query.yaml", "--output", "json", "--listen", "127.0.0.1:0"],
        &[("FOLDER", "hush-hush")],
    );
    run.wait_for_totals(json!({"a": 1}));
    project.add(&[json!({"n": "bad"})]);
    let status = run.wait_for_phase("BackingOff").to_string();
    let metrics = run.get("/metrics").1;
    let failures = metrics.lines().find(|line| line.starts_with("rillway_failures_total"));
    assert!(failures.is_some_and(|line| !line.ends_with(" 0")), "{metrics}");
    let stored: Vec<u8> = project.checkpoint().into_values().flatten().collect();
    assert!(!metrics.contains("hush"), "{metrics}");
    for text in [run.log(), status, run.get("/v1/progress").1, String::from_utf8_lossy(&stored).into_owned()]
    {
        assert!(text.contains("$(FOLDER)") && !text.contains("hush"), "{text}");
    }
}
