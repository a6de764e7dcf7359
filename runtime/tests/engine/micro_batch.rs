use serde_json::{Value, json};

use crate::support::{Project, event, file_source};

#[test]
fn a_restart_reads_only_new_files_and_keeps_the_state_through_edits() {
    let project = Project::with(json!({"shufflePartitions": 3}));
    project.add(&[event("a", 1), event("b", 2)]);
    assert_eq!(project.run(0).totals(), json!({"a": 1, "b": 2}));
    project.define(json!({"shufflePartitions": 7, "sql": "SELECT upper(key) AS key, sum(n) AS total FROM events WHERE n < 100 GROUP BY events.key"}));
    project.add(&[event("a", 10), event("b", 100)]);
    assert_eq!(project.run(0).batches(), [json!({"batchId": 1, "rows": [{"key": "A", "total": 11}]})]);
    assert!(project.run(0).batches().is_empty());
    assert_eq!(project.progress()[1]["stateOperators"][0]["numRowsTotal"], 2);
}

#[test]
fn once_takes_all_in_one_batch_and_available_now_keeps_to_the_limit() {
    for (trigger, batches) in [("once", 1), ("availableNow", 3)] {
        let project = Project::with(
            json!({"sources": [file_source(json!({"maxFilesPerTrigger": 1}))], "trigger": {trigger: {}}}),
        );
        (1..=3).for_each(|n| project.add(&[event("a", n)]));
        let run = project.run(0);
        assert_eq!((run.batches().len(), run.totals()), (batches, json!({"a": 6})));
    }
}

#[test]
fn a_failed_batch_runs_again_as_it_was_planned_in_any_mode() {
    for trigger in
        [json!({"processingTime": "0 seconds"}), json!({"realTime": {"checkpointInterval": "50ms"}})]
    {
        let project = Project::with(json!({"sql": "SELECT key, 6 div n AS total FROM events"}));
        project.add(&[event("a", 0)]);
        assert!(project.run(1).log().contains("DIVIDE_BY_ZERO"));
        project.add(&[event("b", 2)]);
        project.define(json!({"sql": "SELECT key, n AS total FROM events", "trigger": trigger}));
        let run = project.start();
        run.wait_for_totals(json!({"a": 0, "b": 2}));
        assert_eq!(
            run.stop().batches(),
            [
                json!({"batchId": 0, "rows": [{"key": "a", "total": 0}]}),
                json!({"batchId": 1, "rows": [{"key": "b", "total": 2}]})
            ]
        );
    }
}

#[test]
fn an_edit_that_would_lose_data_is_refused_and_changes_nothing() {
    let project = Project::with(json!({}));
    project.add(&[event("a", 1)]);
    project.run(0);
    let before = project.checkpoint();
    std::fs::create_dir(project.path("other")).unwrap();
    let mut moved = file_source(json!({}));
    moved["options"]["path"] = "other".into();
    let edits = [
        (json!({"sql": "SELECT n, sum(n) FROM events GROUP BY n"}), "the query needs"),
        (json!({"sql": "SELECT key FROM events"}), "no longer has the stateful step"),
        (json!({"sources": [moved]}), "now reads json `other`"),
    ];
    for (edit, cause) in edits {
        project.define(edit);
        let log = project.run(2).log();
        assert!(log.contains(cause), "{log}");
    }
    assert_eq!(project.checkpoint(), before);
}

#[test]
fn a_lost_or_damaged_state_file_is_named() {
    let project = Project::with(json!({"shufflePartitions": 1}));
    project.add(&[event("a", 1)]);
    project.run(0);
    for (name, mut bytes) in project.checkpoint().into_iter().filter(|(name, _)| name.starts_with("data/")) {
        let path = project.path(&format!("checkpoint/{name}"));
        let good = bytes.clone();
        *bytes.last_mut().unwrap() ^= 1;
        std::fs::write(&path, bytes).unwrap();
        assert!(project.run(2).log().contains(&format!("{name}: it is damaged")));
        std::fs::remove_file(&path).unwrap();
        assert!(project.run(2).log().contains(&format!("{name} is missing")));
        std::fs::write(&path, good).unwrap();
    }
    project.add(&[event("a", 1)]);
    assert_eq!(project.run(0).totals(), json!({"a": 2}));
}

#[test]
fn a_record_names_few_files_however_many_batches_ran() {
    let project = Project::with(
        json!({"sources": [file_source(json!({"maxFilesPerTrigger": 1}))], "shufflePartitions": 1}),
    );
    (0..60).for_each(|_| project.add(&[event("a", 1)]));
    project.run(0);
    let head = project.checkpoint().into_iter().rfind(|(name, _)| name.starts_with("log/")).unwrap().1;
    assert!(String::from_utf8(head).unwrap().matches(".changelog").count() <= 36);
    project.add(&[event("a", 1)]);
    assert_eq!(project.run(0).totals(), json!({"a": 61}));
}

#[test]
fn an_idle_query_writes_nothing() {
    for trigger in [json!({"processingTime": "10ms"}), json!({"realTime": {"checkpointInterval": "10ms"}})] {
        let project = Project::with(json!({"trigger": trigger}));
        project.add(&[event("a", 1)]);
        let run = project.start();
        run.wait_for_status("commit", |status| status["progress"]["batchId"] == 0);
        let records = || project.checkpoint().keys().filter(|name| name.starts_with("log/")).count();
        run.wait_for("deletion of the records before the commit", |_| (records() == 1).then_some(()));
        let before = project.checkpoint();
        std::thread::sleep(std::time::Duration::from_millis(600));
        run.stop();
        assert_eq!(project.checkpoint(), before);
    }
}

#[test]
fn a_second_run_on_the_checkpoint_fences_the_first() {
    let project = Project::with(json!({"trigger": {"processingTime": "0s"}}));
    let first = project.start();
    first.wait_for_phase("Running");
    let second = project.start();
    second.wait_for_phase("Running");
    project.add(&[event("a", 1)]);
    assert!(first.ends_with(1).log().contains("Only one may run at a time"));
    project.add(&[event("a", 2)]);
    second.wait_for_totals(json!({"a": 3}));
}

#[test]
fn a_query_that_never_ends_retries_until_the_cause_is_gone() {
    let project = Project::with(
        json!({"sources": [file_source(json!({"mode": "FAILFAST"}))], "trigger": {"processingTime": "0s"}}),
    );
    project.add(&[json!({"key": "a", "n": "x"})]);
    let run = project.start();
    assert_eq!(run.wait_for_phase("BackingOff")["lastFailure"]["reason"], "BadData");
    let file = std::fs::read_dir(project.path("in")).unwrap().next().unwrap().unwrap().path();
    std::fs::write(file, "{\"key\":\"a\",\"n\":  5}\n").unwrap();
    run.wait_for_totals(json!({"a": 5}));
}

#[test]
fn with_no_location_the_checkpoint_is_temporary_and_says_so() {
    let project = Project::with(json!({"checkpoint": {}}));
    project.add(&[event("a", 1)]);
    for _ in 0..2 {
        let run = project.run(0);
        assert!(run.log().contains("temporary folder") && run.totals() == json!({"a": 1}));
    }
}

/// More keys than the combiner holds, so that it flushes and then steps aside, and than a channel's credit.
#[test]
fn many_keys_are_each_counted_once() {
    let project = Project::with(
        json!({"sql": "SELECT key, sum(n) AS total FROM events GROUP BY key HAVING total <> 3", "shufflePartitions": 3}),
    );
    for n in [1, 2] {
        let mut rows: Vec<Value> = (0..160_000).map(|key| json!({"key": key.to_string(), "n": n})).collect();
        rows.push(json!({"key": "odd", "n": n * 10}));
        project.add(&rows);
    }
    assert_eq!(project.run(0).totals(), json!({"odd": 30}));
    assert_eq!(project.progress()[0]["stateOperators"][0]["numRowsTotal"], 160_001);
}
