use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rillway_core::text::iso_millis;
use serde_json::{Value, json};

use crate::broker::Broker;
use crate::support::{Project, event, file_source, watermarked};
use crate::world::store::Fate;
use crate::world::{World, on_put, spec};

const WINDOWS: &str = "SELECT string(unix_seconds(window.end)) AS key, sum(n) AS total FROM events GROUP BY window(ts, '1 minute')";

#[test]
fn rows_leave_before_any_checkpoint_and_a_stop_commits_them() {
    let broker = Broker::start();
    let project = Project::with(
        json!({"sources": [broker.source("latest")], "trigger": {"realTime": {"checkpointInterval": "1 hour"}}}),
    );
    let run = project.start();
    run.wait_for_phase("Running");
    broker.send(0, [event("a", 1)]);
    run.wait_for_totals(json!({"a": 1}));
    broker.send(1, [event("a", 2)]);
    run.wait_for_totals(json!({"a": 3}));
    assert!(project.progress().is_empty());
    run.stop();

    broker.send(2, [event("a", 4)]);
    project.define(json!({"sources": [broker.source("latest")]}));
    assert_eq!(project.run(0).batches(), [json!({"batchId": 1, "rows": [{"key": "a", "total": 7}]})]);
}

#[test]
fn starting_offsets_are_recorded_before_the_first_read() {
    let broker = Broker::start();
    broker.send(0, [event("before", 1)]);
    let project = Project::with(
        json!({"sources": [broker.source("latest")], "trigger": {"realTime": {"checkpointInterval": "1 hour"}}}),
    );
    let mut run = project.start();
    run.wait_for_phase("Running");
    broker.send(0, [event("a", 1)]);
    run.wait_for_totals(json!({"a": 1}));
    run.kill();
    broker.send(1, [event("a", 2)]);
    project.start().wait_for_totals(json!({"a": 3}));
}

#[test]
fn a_lagging_partition_loses_no_rows_and_an_empty_one_holds_nothing_up() {
    let broker = Broker::start();
    broker.send(0, [json!({"n": 1, "ts": 1000})]);
    broker.send(1, (0..6000).map(|index| json!({"n": 1, "ts": 60 + index / 50})));
    let project = Project::with(json!({
        "sources": [broker.source("earliest")],
        "sql": WINDOWS,
        "sink": {"format": "console"},
        "trigger": {"realTime": {"checkpointInterval": "1 hour"}},
    }));
    let run = project.start();
    run.wait_for_totals(json!({"120": 3000, "180": 3000}));
    assert_eq!(run.stop().rows().len(), 2);

    // The closed windows stay closed, and the open one is still there.
    let run = project.start();
    broker.send(1, [json!({"n": 1, "ts": 70}), json!({"n": 1, "ts": 2000})]);
    run.wait_for_totals(json!({"1020": 1}));
    run.stop();
    assert_eq!(project.progress().last().unwrap()["stateOperators"][0]["numRowsDroppedByWatermark"], 1);
}

#[test]
fn files_close_windows_too() {
    let sources = [watermarked(file_source(json!({})))];
    let project = Project::with(
        json!({"sources": sources, "sql": WINDOWS, "sink": {"format": "console"}, "trigger": {"realTime": {}}}),
    );
    project.add(&[json!({"n": 1, "ts": 500}), json!({"n": 2, "ts": 61})]);
    project.add(&[json!({"n": 3, "ts": 62})]);
    project.start().wait_for_totals(json!({"120": 5}));
}

#[test]
fn a_topic_from_a_variable_is_stored_under_a_digest() {
    let broker = Broker::start();
    let mut source = broker.source("earliest");
    (source["name"], source["options"]["subscribe"]) = ("input".into(), "$(TOPIC)".into());
    let project = Project::with(
        json!({"sources": [source], "sql": "SELECT key, sum(n) AS total FROM input GROUP BY key"}),
    );
    let run = |topic, status| {
        project
            .spawn_with(
                &["run", "query.yaml", "--output", "json", "--progress", "progress.jsonl"],
                &[("TOPIC", topic)],
            )
            .ends_with(status)
    };
    for total in [1, 2] {
        broker.send(1, [event("a", 1)]);
        assert_eq!(run("events", 0).totals(), json!({"a": total}));
    }
    let stored: Vec<u8> = project.checkpoint().into_values().flatten().collect();
    assert!(
        !String::from_utf8_lossy(&stored).contains("events")
            && !json!(project.progress()).to_string().contains("events")
    );
    broker.cluster.create_topic("other", 1, 1).unwrap();
    assert!(run("other", 2).log().contains("no longer names the topic"));
}

/// The freeze outlasts what a process may stand still for, so this test takes that long.
#[test]
fn a_process_that_was_frozen_and_replaced_writes_no_stale_total() {
    let broker = Broker::start();
    let project = Project::with(
        json!({"sources": [broker.source("earliest")], "trigger": {"realTime": {"checkpointInterval": "1 hour"}}}),
    );
    let driver = project.spawn(&["driver", "query.yaml", "--output", "json", "--listen", "127.0.0.1:0"]);
    let _executor = project.spawn(&[
        "executor",
        "--driver",
        &driver.wait_for_log("executors register at "),
        "--slots",
        "4",
    ]);
    broker.send(0, [event("a", 1)]);
    driver.wait_for_totals(json!({"a": 1}));
    driver.signal("STOP");
    broker.send(0, [event("a", 10)]);
    let replacement = project.start();
    replacement.wait_for_totals(json!({"a": 11}));
    std::thread::sleep(Duration::from_secs(11));
    driver.signal("CONT");
    driver.wait_for("the end of its run", |driver| {
        (driver.log().contains("rolling back") || driver.log().contains("error: ")).then_some(())
    });
    assert_eq!(driver.totals(), json!({"a": 1}));
}

#[test]
fn files_with_a_backlog_are_not_lifted_by_another_sources_time() {
    let broker = Broker::start();
    broker.send(0, [json!({"n": 0, "ts": 1_000_000})]);
    let (mut topic, mut files) = (broker.source("earliest"), file_source(json!({"maxFilesPerTrigger": 1})));
    (topic["name"], topic["watermark"], files["name"]) = ("topic".into(), Value::Null, "files".into());
    let project = Project::with(json!({
        "sources": [topic, files],
        "views": [watermarked(json!({"name": "events", "sql": "SELECT * FROM topic UNION ALL SELECT * FROM files"}))],
        "sql": "SELECT 'all' AS key, sum(n) AS total FROM events GROUP BY window(ts, '1 day')",
        "sink": {"format": "console"},
        "trigger": {"realTime": {}},
    }));
    (0..200).for_each(|second| project.add(&[json!({"n": 1, "ts": 100 + second})]));
    project.start().wait_for_totals(json!({"all": 200}));
}

#[test]
fn a_file_that_waits_to_be_listed_is_not_passed_by_another_sources_time() {
    let broker = Broker::start();
    let (mut topic, mut files) = (broker.source("earliest"), file_source(json!({})));
    (topic["name"], topic["watermark"], files["name"]) = ("topic".into(), Value::Null, "files".into());
    let project = Project::with(json!({
        "sources": [topic, files],
        "views": [watermarked(json!({"name": "events", "sql": "SELECT * FROM topic UNION ALL SELECT * FROM files"}))],
        "sql": "SELECT 'all' AS key, sum(n) AS total FROM events GROUP BY window(ts, '1 second')",
        "trigger": {"realTime": {}},
    }));
    // A folder that is slow to list is polled a second apart, once it has been quiet for a while.
    (0..500).for_each(|_| project.add(&[]));
    let run = project.start();
    run.wait_for_phase("Running");
    for round in 1..=2 {
        std::thread::sleep(Duration::from_millis(5000 + round * 250));
        project.add(&[json!({"n": round, "ts": round * 1000})]);
        broker.send(0, [json!({"n": 0, "ts": round * 1000 + 500})]);
        run.wait_for("the file's row", |run| {
            run.rows().iter().any(|row| row["total"] == round).then_some(())
        });
    }
}

#[test]
fn windows_that_are_due_close_at_the_start_and_an_idle_restart_commits_nothing() {
    let spec = |trigger| json!({"sources": [watermarked(file_source(json!({})))], "sql": WINDOWS, "sink": {"format": "console"}, "trigger": trigger});
    let project = Project::with(spec(json!({"once": {}})));
    project.add(&[json!({"n": 2, "ts": 61}), json!({"n": 1, "ts": 500})]);
    assert!(project.run(0).rows().is_empty());
    project.define(spec(json!({"realTime": {"checkpointInterval": "50ms"}})));
    let run = project.start();
    run.wait_for_totals(json!({"120": 2}));
    run.stop();

    let batches = project.progress().len();
    let run = project.start();
    run.wait_for_phase("Running");
    std::thread::sleep(Duration::from_millis(800));
    run.stop();
    assert_eq!(project.progress().len(), batches);
}

#[test]
fn a_partition_whose_producer_lags_loses_no_rows() {
    let broker = Broker::start();
    broker.send(0, [json!({"n": 1, "ts": 1000})]);
    broker.send(1, [json!({"n": 1, "ts": 0})]);
    let project = Project::with(json!({
        "sources": [broker.source("earliest")],
        "sql": WINDOWS,
        "sink": {"format": "console"},
        "trigger": {"realTime": {"checkpointInterval": "1 hour"}},
    }));
    let (run, has_started) = (project.start(), AtomicBool::new(false));
    // Its reader has always caught up, for much longer than it takes to lift an empty partition.
    let sent = std::thread::scope(|scope| {
        scope.spawn(|| {
            run.wait_for_phase("Running");
            // A stall of the reader is no silence of the producer's.
            for signal in ["STOP", "CONT"] {
                run.signal(signal);
                std::thread::sleep(Duration::from_millis(1500));
            }
            has_started.store(true, Ordering::Relaxed);
        });
        let times = (1..).take_while(|_| !has_started.load(Ordering::Relaxed));
        let send = |millis: &i64| {
            broker.send(1, [json!({"n": 1, "ts": iso_millis(*millis)})]);
            std::thread::sleep(Duration::from_millis(20));
        };
        1 + times.inspect(send).count()
    });
    run.wait_for_totals(json!({"60": sent}));
}

#[test]
fn a_window_that_a_quiet_partition_delays_counts_that_in_its_latency() {
    let broker = Broker::start();
    broker.send_aged(0, Duration::from_secs(3600), [json!({"n": 1, "ts": 61}), json!({"n": 1, "ts": 500})]);
    let mut source = broker.source("earliest");
    source["options"]["maxPartitions"] = 4.into();
    let project = Project::with(json!({
        "sources": [source],
        "sql": WINDOWS,
        "sink": {"format": "console"},
        "trigger": {"realTime": {"checkpointInterval": "1 hour"}},
    }));
    let run = project.start();
    run.wait_for_totals(json!({"120": 1}));
    run.stop();
    let metrics = &project.progress()[0]["rtmMetrics"];
    assert!(metrics["e2eLatencyMs"]["P0"].as_f64().unwrap() > 3_500_000.0, "{metrics}");
    assert!(metrics["processingLatencyMs"]["P0"].as_f64().unwrap() > 900.0, "{metrics}");
}

#[test]
fn a_watermark_after_a_shuffle_waits_for_a_lagging_partition() {
    let broker = Broker::start();
    broker.send(0, [json!({"key": "ahead", "n": 1, "ts": 1000})]);
    broker.send(1, (0..6000).map(|index| json!({"key": index.to_string(), "n": 1, "ts": 60 + index / 50})));
    let mut source = broker.source("earliest");
    (source["name"], source["watermark"]) = ("input".into(), Value::Null);
    let project = Project::with(json!({
        "sources": [source],
        "views": [watermarked(json!({"name": "events", "dropDuplicates": {"from": "input", "keys": ["key"]}}))],
        "sql": WINDOWS,
        "sink": {"format": "console"},
        "trigger": {"realTime": {"checkpointInterval": "1 hour"}},
    }));
    project.start().wait_for_totals(json!({"120": 3000, "180": 3000}));
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_flow_while_a_commit_hangs_and_progress_follows_the_commit() {
    let world = World::default();
    world.add(&[json!({"id": 0})]).await;
    let changes = json!({
        "sinks": [{"name": "rows", "from": "events", "format": "memory"}],
        "trigger": {"realTime": {"checkpointInterval": "1ms"}},
    });
    let mut driver = world.start(&spec(changes), on_put("/log/", 1, Fate::Stall));
    driver.wait_until(|driver| driver.is_held()).await;
    for id in 1..4 {
        world.add(&[json!({"id": id})]).await;
        let table = driver.monitor.query().unwrap().sinks[0].connector.clone();
        let rows = || table.table().unwrap().rows.iter().map(|rows| rows.num_rows()).sum::<usize>();
        driver.wait_until(|_| rows() > id).await;
    }
    assert_eq!(driver.batches(), 0);
    driver.thaw();
    driver.stop().await.unwrap();
    let events = driver.monitor.recent_progress();
    assert_eq!(events.iter().map(|event| event["numInputRows"].as_u64().unwrap()).sum::<u64>(), 4);
}

#[test]
fn what_cannot_stream_is_refused_with_the_reason() {
    let broker = Broker::start();
    let mut limited = broker.source("earliest");
    limited["options"]["maxOffsetsPerTrigger"] = 10.into();
    for (changes, reason) in [
        (json!({"sources": [limited]}), "maxOffsetsPerTrigger"),
        (json!({"sql": "SELECT key, sum(n) FROM events GROUP BY key ORDER BY key"}), "a sort must wait"),
        (json!({"sink": {"format": "console", "outputMode": "complete"}}), "rewrites the whole result"),
    ] {
        let mut spec = json!({"trigger": {"realTime": {}}});
        spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let log = Project::with(spec).run(2).log();
        assert!(log.contains(reason) && log.contains("`realTime`"), "{log}");
    }
}
