//! Several sinks, the memory sink, and static tables.

use serde_json::{Value, json};

use crate::support::{Project, event, file_source};

fn into_memory(trigger: Value) -> Project {
    Project::with(json!({"sink": {"format": "memory", "outputMode": "complete"}, "trigger": trigger}))
}

#[test]
fn a_sink_that_is_added_to_a_stateful_view_keeps_its_state_and_the_one_read() {
    let views = json!([{"name": "totals", "sql": "SELECT key, sum(n) AS total FROM events GROUP BY key"}]);
    let project = Project::with(json!({"views": views, "sql": "SELECT * FROM totals"}));
    project.add(&[event("a", 1)]);
    project.run(0);
    let sinks = |mode| json!([{"name": "copy", "from": "totals", "format": "console", "outputMode": mode}, {"name": "raw", "from": "events", "format": "noop"}]);
    project.define(
        json!({"views": views, "sql": "SELECT * FROM totals WHERE key = 'b'", "sinks": sinks("update")}),
    );
    project.add(&[event("a", 2), event("b", 5)]);
    let batches = project.run(0).batches();
    let totals_of = |sink: Value| {
        let rows = batches.iter().find(|batch| batch["sink"] == sink).unwrap()["rows"].as_array().unwrap();
        rows.iter().map(|row| row["total"].as_i64().unwrap()).sum::<i64>()
    };
    assert_eq!((totals_of(Value::Null), totals_of(json!("copy"))), (5, 8));
    let progress = project.progress().pop().unwrap();
    let written: Vec<_> = progress["sinks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|sink| json!([sink["name"], sink["numOutputRows"]]))
        .collect();
    assert_eq!(json!(written), json!([["default", 1], ["copy", 2], ["raw", 2]]));
    assert_eq!(
        json!([progress["numInputRows"], progress["stateOperators"].as_array().unwrap().len()]),
        json!([2, 1])
    );

    project.define(json!({"views": views, "sql": "SELECT * FROM totals", "sinks": sinks("complete")}));
    assert!(project.run(2).log().contains("feeds sinks of two output modes"));
}

#[test]
fn then_sql_reads_the_memory_sinks_table_and_is_checked_before_the_run() {
    let project = into_memory(json!({"availableNow": {}}));
    project.add(&[event("a", 1), event("b", 7), event("a", 2)]);
    let run = |sql, status| {
        project.spawn(&["run", "query.yaml", "--output", "json", "--then-sql", sql]).ends_with(status)
    };
    assert!(
        run("SELECT * FROM events", 2).log().contains("there is no source, table or earlier view `events`")
    );
    assert!(project.checkpoint().is_empty());
    assert_eq!(
        run("SELECT * FROM totals ORDER BY total DESC", 0).rows(),
        [json!({"key": "b", "total": 7}), json!({"key": "a", "total": 3})]
    );
}

#[test]
fn the_sql_route_reads_only_and_a_driver_wants_its_token() {
    let project = into_memory(json!({"processingTime": "0s"}));
    project.add(&[event("a", 1), event("a", 2)]);
    let driver = project.spawn(&["driver", "query.yaml", "--listen", "127.0.0.1:0"]);
    let _executor = project.spawn(&["executor", "--driver", &driver.wait_for_log("executors register at ")]);
    driver.wait_for_status("a commit", |status| status["progress"]["batchId"] == 0);
    let post = |token: &str, sql: &str| {
        driver.request(&format!(
            "POST /v1/sql HTTP/1.0\r\nAuthorization: Bearer {token}\r\nContent-Length: {}\r\n\r\n{sql}",
            sql.len()
        ))
    };
    assert_eq!(
        post("test-token", "SELECT total FROM totals"),
        (200, r#"{"schema":"total BIGINT","columns":["total"],"rows":[{"total":3}]}"#.to_owned())
    );
    assert_eq!([post("wrong", "SELECT 1").0, post("test-token", "DELETE FROM totals").0], [401, 400]);
}

#[test]
fn a_table_is_refreshed_and_a_failed_refresh_keeps_the_last_rows() {
    refresh_a_table(json!({"processingTime": "0s"}));
}

#[test]
fn a_table_is_refreshed_in_real_time_too() {
    refresh_a_table(json!({"realTime": {}}));
}

fn refresh_a_table(trigger: serde_json::Value) {
    let table = json!({"name": "rates", "format": "csv", "schema": "key STRING, rate INT", "options": {"path": "rates.csv"}, "refreshInterval": "20ms"});
    let project = Project::with(json!({
        "tables": [table],
        "sql": "SELECT key, n * rate AS total FROM events JOIN rates USING (key)",
        "trigger": trigger,
    }));
    let set_rate = |rate| {
        std::fs::write(project.path("rates.new"), format!("a,{rate}\nb,{rate}\n")).unwrap();
        std::fs::rename(project.path("rates.new"), project.path("rates.csv")).unwrap();
    };
    set_rate(2);
    project.add(&[event("a", 1)]);
    let run = project.start();
    run.wait_for_totals(json!({"a": 2}));
    set_rate(3);
    run.wait_for("the new rate", |run| {
        project.add(&[event("a", 1)]);
        (run.totals() == json!({"a": 3})).then_some(())
    });
    std::fs::remove_file(project.path("rates.csv")).unwrap();
    run.wait_for_log("keeps its last rows");
    project.add(&[event("b", 10)]);
    run.wait_for_totals(json!({"a": 3, "b": 30}));
}

#[test]
fn an_inferred_schema_is_printed_and_kept() {
    let mut source = file_source(json!({}));
    source.as_object_mut().unwrap().remove("schema");
    let project = Project::with(json!({"sources": [source], "sql": "SELECT * FROM events"}));
    assert!(project.run(2).log().contains("schema"));
    project.add(&[event("a", 1)]);
    assert!(project.run(0).log().contains("key STRING, n BIGINT"));
    project.add(&[json!({"key": "b", "n": 2, "extra": true})]);
    assert_eq!(project.run(0).rows(), [event("b", 2)]);
}

#[test]
fn a_batch_has_one_current_time_in_every_stage() {
    let sql = "SELECT key, before = unix_micros(now()) AS total FROM (SELECT /*+ REPARTITION(2) */ key, unix_micros(now()) AS before FROM events)";
    let project = Project::with(json!({"sql": sql}));
    project.add(&[event("a", 1)]);
    assert_eq!(project.run(0).totals(), json!({"a": true}));
}
