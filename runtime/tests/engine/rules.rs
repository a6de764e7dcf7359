//! A test for each rule of `docs/checkpoints.md`, under its number there.

use std::time::Duration;

use rillway::driver::Ending;
use rillway_core::ErrorKind;
use rillway_crds::driver::DriverPhase;
use serde_json::{Value, json};

use crate::support::{Project, event, file_source};
use crate::world::store::{Fate, Verb};
use crate::world::{Incarnation, World, calm, file_sink, on_put, spec};

/// Long enough for a driver to do what it must not. Too short a wait could only hide a fault.
const A_WHILE: Duration = Duration::from_millis(300);

async fn with_files(count: usize) -> World {
    let world = World::default();
    for id in 0..count {
        world.add(&[json!({"id": id})]).await;
    }
    world
}

fn rows(count: usize) -> Vec<String> {
    let mut rows: Vec<String> = (0..count).map(|id| json!({"id": id}).to_string()).collect();
    rows.sort();
    rows
}

/// Also remembers each id, so that there is state.
fn stateful(mut changes: Value) -> Value {
    changes["views"] = json!([{"name": "firsts", "dropDuplicates": {"from": "events", "keys": ["id"]}}]);
    changes["sinks"] = json!([file_sink("rows", "firsts")]);
    spec(changes)
}

fn wrote(driver: &Incarnation, part: &str) -> usize {
    driver.view.done.lock().iter().filter(|(verb, path)| *verb == Verb::Put && path.contains(part)).count()
}

#[tokio::test(flavor = "multi_thread")]
async fn rule_1_a_lost_reply_is_settled_by_reading_back() {
    let world = with_files(3).await;
    let is_control =
        |path: &str| ["/log/", "/runs/", "_spark_metadata"].iter().any(|part| path.contains(part));
    let script = move |verb, path: &str| {
        if verb == Verb::Put && is_control(path) { Fate::LoseReply } else { Fate::Pass }
    };
    assert_eq!(world.start(&stateful(json!({})), script).ending().await, Ok(Ending::Completed));
    assert_eq!((world.output("rows").await, world.names("checkpoint/runs").await.len()), (rows(3), 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn rule_2_a_refused_driver_fences_nobody_and_a_replaced_one_stays_out() {
    let world = with_files(2).await;
    let mut old = world.start(&stateful(json!({})), on_put("/log/", 3, Fate::FreezeBefore));
    old.wait_until(Incarnation::is_held).await;
    let mut refused = world.start(&spec(json!({})), calm);
    assert_eq!(refused.ending().await.unwrap_err().kind(), ErrorKind::InvalidQuery);
    assert_eq!(refused.writes(), [""; 0]);

    world.run(&stateful(json!({}))).await;
    old.thaw();
    assert_eq!(old.ending().await.unwrap_err().kind(), ErrorKind::Fenced);
    assert_eq!((world.output("rows").await, world.names("checkpoint/runs").await.len()), (rows(2), 2));
}

#[tokio::test(flavor = "multi_thread")]
async fn rule_3_an_older_generation_that_starts_late_is_refused() {
    let world = with_files(1).await;
    let mut old = world.start(&spec(json!({})), on_put("/runs/", 0, Fate::FreezeBefore));
    old.wait_until(Incarnation::is_held).await;
    world.run(&spec(json!({}))).await;
    old.thaw();
    assert!(old.ending().await.unwrap_err().to_string().contains("Run the latest manifest"));
    assert_eq!(world.names("checkpoint/runs").await.len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn rule_4_a_record_names_only_what_is_durable_and_comes_before_the_first_read() {
    for (part, spared) in [("/data/", 0), ("/data/", 1), ("/part-", 0)] {
        let world = with_files(1).await;
        let query = stateful(
            json!({"trigger": {"processingTime": "0s"}, "checkpoint": {"asyncProgress": {"enabled": true}}}),
        );
        let driver = world.start(&query, on_put(part, spared, Fate::Stall));
        driver.wait_until(Incarnation::is_held).await;
        tokio::time::sleep(A_WHILE).await;
        let head = world.head().await;
        assert!(head.committed.is_none() && head.sources.contains_key("events"), "{part}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn rule_5_a_batch_runs_again_as_it_was_planned() {
    let world = with_files(2).await;
    let once = spec(json!({"trigger": {"once": {}}}));
    world.start(&once, on_put("/part-", 0, Fate::FreezeAfter)).wait_until(Incarnation::is_held).await;
    world.add(&[json!({"id": 2})]).await;
    let batches = world.run(&spec(json!({}))).await;
    assert_eq!(batches.iter().map(|batch| &batch["numInputRows"]).collect::<Vec<_>>(), [2, 1]);
}

#[tokio::test(flavor = "multi_thread")]
async fn rule_5_no_row_leaves_before_its_plan_is_durable() {
    for is_async in [false, true] {
        let world = with_files(1).await;
        let query = spec(json!({"checkpoint": {"asyncState": {"enabled": is_async}}}));
        let driver = world.start(&query, on_put("/log/", 1, Fate::Stall));
        driver.wait_until(Incarnation::is_held).await;
        tokio::time::sleep(A_WHILE).await;
        assert_eq!((driver.batches(), wrote(&driver, "/part-")), (0, 0));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn rule_5_async_modes_run_ahead_of_a_slow_store_but_not_far() {
    let progress = json!({"asyncProgress": {"enabled": true, "interval": "0s"}});
    for (checkpoint, ahead) in [(json!({}), 0), (json!({"asyncState": {"enabled": true}}), 2), (progress, 2)]
    {
        let world = with_files(12).await;
        let query = stateful(json!({"trigger": {"processingTime": "0s"}, "checkpoint": checkpoint}));
        let mut driver = world.start(&query, on_put("/data/", 0, Fate::Stall));
        driver.wait_until(|driver| driver.is_held() && driver.batches() >= ahead).await;
        tokio::time::sleep(A_WHILE).await;
        assert_eq!(driver.batches(), ahead, "{checkpoint}");
        driver.thaw();
        driver.wait_until(|driver| driver.batches() == 12).await;
        assert_eq!(driver.stop().await, Ok(Ending::Stopped));
        assert_eq!(world.output("rows").await, rows(12));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn rule_5_a_failed_upload_is_sent_again() {
    let world = with_files(2).await;
    let mut failures = 0..12;
    let script = move |verb, path: &str| match verb == Verb::Put
        && path.contains("/data/")
        && failures.next().is_some()
    {
        true => Fate::Fail,
        false => Fate::Pass,
    };
    let mut driver = world.start(&stateful(json!({"checkpoint": {"asyncState": {"enabled": true}}})), script);
    assert_eq!((driver.ending().await, wrote(&driver, "/runs/")), (Ok(Ending::Completed), 1));
    assert_eq!(world.output("rows").await, rows(2));
}

#[tokio::test(flavor = "multi_thread")]
async fn rule_6_a_stale_driver_that_fills_a_freed_slot_publishes_and_deletes_nothing() {
    let world = with_files(4).await;
    let query = spec(json!({"checkpoint": {"retain": {"commits": 1, "duration": "0s"}}}));
    let mut old = world.start(&query, on_put("/log/", 2, Fate::FreezeBefore));
    old.wait_until(Incarnation::is_held).await;
    world.run(&query).await;
    let before = old.writes().len();
    old.thaw();
    assert_eq!(old.ending().await.unwrap_err().kind(), ErrorKind::Fenced);
    assert_eq!(old.writes()[before..], ["checkpoint/log/00000000000000000002"]);
    world.add(&[json!({"id": 4})]).await;
    world.run(&query).await;
    assert_eq!(world.output("rows").await, rows(5));
}

#[tokio::test(flavor = "multi_thread")]
async fn rule_7_recovery_publishes_the_head_even_to_a_sink_that_has_gone() {
    for sinks in [
        json!([file_sink("one", "events"), file_sink("other", "events")]),
        json!([file_sink("one", "events")]),
    ] {
        let world = with_files(1).await;
        let both = spec(json!({"sinks": [file_sink("one", "events"), file_sink("other", "events")]}));
        let first = world.start(&both, on_put("other/_spark_metadata/0", 0, Fate::Stall));
        first.wait_until(|first| first.is_held() && wrote(first, "one/_spark_metadata/0") == 1).await;
        drop(first);
        assert_eq!(world.output("other").await, rows(0));
        world.run(&spec(json!({"sinks": sinks}))).await;
        assert_eq!([world.output("one").await, world.output("other").await], [rows(1), rows(1)]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn rule_7_recovery_replays_plans_in_any_mode() {
    let progress =
        json!({"trigger": {"processingTime": "0s"}, "checkpoint": {"asyncProgress": {"enabled": true}}});
    for mode in [progress, json!({"trigger": {"realTime": {}}})] {
        let world = with_files(3).await;
        let first = world.start(
            &spec(json!({"checkpoint": {"asyncState": {"enabled": true}}})),
            on_put("/part-", 0, Fate::Stall),
        );
        first.wait_until(|first| wrote(first, "/log/") == 4).await;
        drop(first);
        assert_eq!(world.head().await.planned.len(), 3);
        let mut second = world.start(&spec(mode), calm);
        second.wait_until(|second| second.batches() == 3).await;
        second.stop().await.unwrap();
        assert_eq!((world.output("rows").await, world.head().await.planned.len()), (rows(3), 0));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn rule_8_each_commit_is_published_before_the_next_and_never_over_other_files() {
    let world = with_files(4).await;
    let query = spec(json!({"checkpoint": {"asyncState": {"enabled": true}}}));
    let mut driver = world.start(&query, on_put("_spark_metadata/0", 0, Fate::Stall));
    driver.wait_until(Incarnation::is_held).await;
    let records = wrote(&driver, "/log/");
    tokio::time::sleep(A_WHILE).await;
    assert_eq!(wrote(&driver, "/log/"), records);

    world
        .put(
            "out/rows/_spark_metadata/0",
            "v1\n{\"path\":\"s3://bucket/out/rows/x\",\"size\":1,\"modificationTime\":1,\"action\":\"add\"}",
        )
        .await;
    driver.thaw();
    assert!(driver.ending().await.unwrap_err().to_string().contains("another writer made"));
}

#[tokio::test(flavor = "multi_thread")]
async fn rule_9_a_snapshot_counts_once_a_record_names_it_and_is_clipped_to_each_task() {
    let world = with_files(40).await;
    // Only a snapshot reads state in the middle of a run.
    let slow_snapshots = |verb, path: &str| {
        if verb == Verb::Get && path.contains("/data/") { Fate::Stall } else { Fate::Pass }
    };
    let retain = json!({"retain": {"commits": 1, "duration": "0s"}});
    let mut first = world.start(&stateful(json!({"checkpoint": retain})), slow_snapshots);
    first.wait_until(|first| first.batches() == 40).await;
    assert_eq!(world.state(world.head().await).await["firsts/deduplicate"].len(), 40);
    first.thaw();
    first.ending().await.unwrap();
    assert_eq!(world.head().await.state["firsts/deduplicate"].contents.files.len(), 40 - 16 + 1);

    world.add(&(0..42).map(|id| json!({"id": id})).collect::<Vec<_>>()).await;
    let batches = world.run(&stateful(json!({"shufflePartitions": 3}))).await;
    assert_eq!(
        (world.output("rows").await, &batches[0]["stateOperators"][0]["numRowsTotal"]),
        (rows(42), &json!(42))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn rule_10_retention_deletes_what_no_kept_commit_needs_and_nothing_else() {
    let world = with_files(1).await;
    let query = stateful(json!({"checkpoint": {"retain": {"commits": 3, "duration": "0s"}}}));
    world.run(&query).await;
    let [orphan, in_flight, of_later_run] =
        [1, 2, 3].map(|run| format!("checkpoint/data/{run}/unnamed.changelog"));
    for path in [&orphan, &in_flight, &of_later_run] {
        world.put(path, "").await;
    }
    for id in 1..60 {
        world.add(&[json!({"id": id})]).await;
    }
    world.run(&query).await;

    let (head, mut needed) = (world.head().await, vec![in_flight, of_later_run]);
    assert_eq!(head.kept.iter().map(|kept| kept.batch_id).collect::<Vec<_>>(), [57, 58, 59]);
    let records = world.names("checkpoint/log").await;
    assert!(records.len() <= 4, "{records:?}");
    for number in records.iter().map(|name| name.rsplit('/').next().unwrap().parse().unwrap()) {
        let record = rillway_storage::log::read(&world.checkpoint(), number).await.unwrap().unwrap();
        needed.extend(record.files().map(|file| format!("checkpoint/{}", file.path)));
    }
    needed.sort();
    needed.dedup();
    assert_eq!((world.names("checkpoint/data").await, world.output("rows").await), (needed, rows(60)));
}

#[test]
fn rule_11_seen_files_are_state_that_a_committed_cutoff_expires() {
    let project = Project::with(
        json!({"sources": [file_source(json!({"maxFileAge": "3s", "maxFilesPerTrigger": 1}))]}),
    );
    (0..30).for_each(|_| project.add(&[event("a", 1)]));
    assert_eq!(project.run(0).totals(), json!({"a": 30}));
    // The forgotten files stay out, though the new age would let them in.
    project.define(json!({"sources": [file_source(json!({"maxFileAge": "300d"}))]}));
    project.add(&[event("a", 1)]);
    assert_eq!(project.run(0).totals(), json!({"a": 31}));
    let objects = project.checkpoint();
    let head: Value =
        serde_json::from_slice(objects.iter().rfind(|(name, _)| name.starts_with("log/")).unwrap().1)
            .unwrap();
    assert_eq!(head["body"]["record"]["sources"]["events"]["contents"]["entries"], 1 + 4 + 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn rule_12_an_idle_query_writes_nothing() {
    let world = with_files(17).await;
    world.run(&stateful(json!({}))).await;
    for (trigger, checkpoint) in [
        (json!({"processingTime": "0s"}), json!({})),
        (
            json!({"processingTime": "1ms"}),
            json!({"asyncState": {"enabled": true}, "asyncProgress": {"enabled": true, "interval": "1ms"}}),
        ),
        (json!({"realTime": {"checkpointInterval": "1ms"}}), json!({})),
    ] {
        let mut driver = world.start(&stateful(json!({"trigger": trigger, "checkpoint": checkpoint})), calm);
        driver.wait_until(|driver| driver.monitor.status().phase == DriverPhase::Running).await;
        tokio::time::sleep(A_WHILE).await;
        driver.stop().await.unwrap();
        assert_eq!((driver.writes().len(), wrote(&driver, "/runs/")), (1, 1), "{:?}", driver.writes());
    }
}
