//! Edits and accidents that must not change a total.

use serde_json::{Value, json};

use crate::support::{Project, event, file_source, watermarked};

/// Runs a query over `rows`, and returns the project for an edit.
fn started(spec: Value, rows: &[Value]) -> Project {
    let project = Project::with(spec);
    project.add(rows);
    project.run(0);
    project
}

#[test]
fn aggregates_that_change_places_in_a_union_are_refused() {
    let part = |key: &str| format!("SELECT '{key}' AS key, sum(n) AS total FROM events WHERE key = '{key}'");
    let project = started(
        json!({"sql": format!("{} UNION ALL {}", part("a"), part("b"))}),
        &[event("a", 1000), event("b", 1)],
    );
    project.define(json!({"sql": format!("{} UNION ALL {}", part("b"), part("a"))}));
    assert!(project.run(2).log().contains("does not fit its checkpoint"));
}

#[test]
fn aggregates_that_differ_only_in_a_letters_case_keep_their_own_state() {
    let [upper, lower] = [("D", "upper"), ("d", "lower")]
        .map(|(key, name)| format!("sum(n) FILTER (WHERE key = '{key}') AS {name}"));
    let project = started(
        json!({"sql": format!("SELECT {upper}, {lower} FROM events")}),
        &[event("D", 1000), event("d", 1)],
    );
    project.define(json!({"sql": format!("SELECT {lower}, {upper} FROM events")}));
    project.add(&[event("d", 1)]);
    assert_eq!(project.run(0).rows(), [json!({"lower": 2, "upper": 1000})]);
}

#[test]
fn closed_windows_cannot_be_opened_again() {
    let sql = "SELECT sum(n) FROM events GROUP BY window(ts, '1 minute')";
    let source = watermarked(file_source(json!({})));
    let project = started(
        json!({"sources": [source], "sql": sql}),
        &[json!({"n": 1000, "ts": 10}), json!({"n": 1, "ts": 500})],
    );
    for edit in [
        json!({"sql": sql}),
        json!({"sources": [source], "sql": sql, "sink": {"format": "console", "outputMode": "complete"}}),
    ] {
        project.define(edit);
        assert!(project.run(2).log().contains("would start again from nothing"));
    }
}

#[test]
fn a_lost_folder_of_the_checkpoint_is_no_fresh_start() {
    for folder in ["log", "runs"] {
        let project = started(json!({}), &[event("a", 1)]);
        std::fs::remove_dir_all(project.path(&format!("checkpoint/{folder}"))).unwrap();
        let log = project.run(2).log();
        assert!(log.contains(folder) && log.contains("is missing"), "{log}");
    }
}

#[test]
fn one_valid_state_file_in_anothers_place_is_noticed() {
    let project = started(json!({"shufflePartitions": 1}), &[event("a", 1)]);
    project.add(&[event("a", 2)]);
    project.run(0);
    let files: Vec<_> =
        project.checkpoint().into_iter().filter(|(name, _)| name.starts_with("data/")).collect();
    files.iter().for_each(|(name, _)| {
        std::fs::write(project.path(&format!("checkpoint/{name}")), &files[0].1).unwrap()
    });
    assert!(project.run(2).log().contains("not the file that was committed"));
}

#[test]
fn a_replaced_driver_stops_though_it_has_nothing_to_write() {
    for trigger in [json!({"processingTime": "0s"}), json!({"realTime": {}})] {
        let project = Project::with(json!({"trigger": trigger}));
        let first = project.start();
        first.wait_for_phase("Running");
        let _second = project.start();
        assert!(first.ends_with(1).log().contains("Only one may run at a time"));
    }
}

#[test]
fn credentials_with_a_line_break_are_refused_by_name() {
    let project = Project::with(
        json!({"checkpoint": {"location": "s3://bucket/q", "options": {"endpoint": "http://127.0.0.1:1", "allow_http": true}}}),
    );
    let run = project.spawn_with(
        &["run", "query.yaml"],
        &[("AWS_ACCESS_KEY_ID", "key\n"), ("AWS_SECRET_ACCESS_KEY", "secret")],
    );
    assert!(run.ends_with(2).log().contains("AWS_ACCESS_KEY_ID"));
}

#[test]
fn a_path_whose_variable_has_changed_is_refused() {
    let mut source = file_source(json!({}));
    source["options"]["path"] = "$(INPUT)".into();
    let project = Project::with(json!({"sources": [source]}));
    std::fs::create_dir(project.path("other")).unwrap();
    project.add(&[event("a", 1)]);
    for (folder, status) in [("./in", 0), ("./in", 0), ("./other", 2)] {
        project.spawn_with(&["run", "query.yaml"], &[("INPUT", folder)]).ends_with(status);
    }
}

#[test]
fn a_file_that_is_dated_far_ahead_hides_no_later_one() {
    let project = Project::with(json!({}));
    let now = std::time::SystemTime::now();
    for (name, time, total) in
        [("ahead", now + std::time::Duration::from_secs(90 * 86_400), 1), ("today", now, 2)]
    {
        let path = project.path(&format!("in/{name}.json"));
        std::fs::write(&path, event("a", 1).to_string()).unwrap();
        std::fs::File::open(path).unwrap().set_modified(time).unwrap();
        assert_eq!(project.run(0).totals(), json!({"a": total}));
    }
}

#[test]
fn a_string_that_changes_case_is_another_key_and_a_column_is_not() {
    let by = |key: &str| json!({"sql": format!("SELECT SUM(n) FROM events GROUP BY {key}")});
    let project = started(by("date_format(ts, 'mm')"), &[event("a", 1)]);
    project.define(by("DATE_FORMAT(TS, 'mm')"));
    project.run(0);
    project.define(by("date_format(ts, 'MM')"));
    assert!(project.run(2).log().contains("does not fit its checkpoint"));
}

#[test]
fn a_join_and_its_sums_keep_their_state_in_any_order() {
    let query = |sums: &str, on: &str| json!({"sql": format!("SELECT {sums} FROM events a JOIN events b ON {on} AND a.n < b.n")});
    let project = started(
        query("sum(a.n) AS low, sum(b.n) AS high", "a.key = b.key AND a.n % 2 = b.n % 2"),
        &[event("a", 1), event("a", 101)],
    );
    project.define(query("sum(b.n) AS high, sum(a.n) AS low", "b.n % 2 = a.n % 2 AND a.key = b.key"));
    project.add(&[event("a", 3)]);
    assert_eq!(project.run(0).rows(), [json!({"high": 205, "low": 5})]);
}

#[test]
fn a_new_filter_on_a_key_hides_the_groups_that_were_stored() {
    let query = |filter: &str| {
        let sql = format!("SELECT key, sum(n) AS total FROM events GROUP BY key {filter}");
        json!({"sql": sql, "sink": {"format": "console", "outputMode": "complete"}})
    };
    let project = started(query(""), &[event("a", 1), event("b", 1)]);
    project.define(query("HAVING key = 'a'"));
    project.add(&[event("a", 1)]);
    assert_eq!(project.run(0).totals(), json!({"a": 2}));
}

fn against(project: &Project, status: i32) -> String {
    let plan = project.spawn(&["plan", "query.yaml", "--against", "checkpoint"]).ends_with(status);
    plan.output() + &plan.log()
}

#[test]
fn an_aggregate_column_may_be_dropped_and_may_be_added_if_the_state_can_give_it() {
    for memory in ["1Gi", "1Ki"] {
        let query = |columns: &str| {
            let sql = format!("SELECT key, {columns} FROM events GROUP BY key");
            json!({"sql": sql, "executor": {"resources": {"limits": {"memory": memory}}}})
        };
        let project = started(
            query(
                "collect_list(key) AS keys, count(DISTINCT n) AS kinds, count(n) AS seen, max(n) AS top, sum(n) AS total",
            ),
            &[event("a", 1), event("b", 2)],
        );
        project.define(query("sum(n) AS total, min(n) AS low"));
        assert!(
            against(&project, 2).contains("needs [min(n): bigint] too, which would miss all earlier rows")
        );
        project.define(query("sum(n) AS total, sum(n) / count(n) AS mean"));
        let notes = against(&project, 0);
        assert!(
            notes.contains("keeps its 2 entries, without") && notes.contains("/distinct` is dropped"),
            "{notes}"
        );
        for (key, expected) in [
            ("a", json!({"key": "a", "total": 11, "mean": 5.5})),
            ("b", json!({"key": "b", "total": 12, "mean": 6.0})),
        ] {
            project.add(&[event(key, 10)]);
            assert_eq!(project.run(0).rows(), [expected]);
        }
    }
}

#[test]
fn a_join_may_lose_columns_and_change_its_range() {
    let query = |columns: &str, seconds: u32| {
        let on = format!("a.key = b.key AND b.ts > a.ts AND b.ts <= a.ts + INTERVAL {seconds} SECONDS");
        let sql = format!("SELECT {columns} FROM events a JOIN events b ON {on}");
        json!({"sources": [watermarked(file_source(json!({})))], "sql": sql, "sink": {"format": "console"}})
    };
    let project = started(query("a.n, b.n AS later", 5), &[json!({"key": "a", "n": 1, "ts": 100})]);
    project.define(query("a.n", 500));
    // Under the first range, this would expire the stored row.
    project.add(&[json!({"key": "b", "n": 2, "ts": 300})]);
    project.run(0);
    project.add(&[json!({"key": "a", "n": 3, "ts": 400})]);
    assert_eq!(project.run(0).rows(), [json!({"n": 1})]);
}

#[test]
fn a_state_may_come_and_go_with_its_sinks_but_not_be_renamed() {
    let counts = |view: &str, sink: &str| {
        json!({
            "views": [{"name": view, "sql": "SELECT count(*) AS seen FROM events"}],
            "sinks": [{"name": sink, "from": view, "format": "console", "outputMode": "update"}],
        })
    };
    let project = started(json!({}), &[event("a", 1)]);
    project.define(counts("counts", "audit"));
    assert!(against(&project, 0).contains("`counts/aggregate` is new, and starts empty"));
    project.add(&[event("a", 1)]);
    assert!(project.run(0).rows().contains(&json!({"seen": 1})));
    project.define(counts("tallies", "review"));
    assert!(against(&project, 2).contains("no longer has the stateful step `counts/aggregate`"));
    project.define(json!({}));
    project.add(&[event("a", 1)]);
    assert_eq!(project.run(0).totals(), json!({"a": 3}));
}

#[test]
fn a_sink_keeps_its_copy_of_a_state_as_other_sinks_come_and_go() {
    let query = |keys: &[&str]| {
        let sql = "SELECT key, sum(n) AS total FROM events GROUP BY key, window(ts, '1 hour')";
        let of_key =
            |key: &&str| json!({"name": key, "sql": format!("SELECT * FROM sums WHERE key = '{key}'")});
        json!({
            "sources": [watermarked(file_source(json!({})))],
            "views": ([json!({"name": "sums", "sql": sql})].into_iter().chain(keys.iter().map(of_key)).collect::<Value>()),
            "sinks": keys.iter().map(|key| json!({"name": key, "from": key, "format": "console", "outputMode": "update"})).collect::<Value>(),
            "sql": null,
            "sink": null,
        })
    };
    let row = [json!({"key": "y", "n": 1, "ts": 100})];
    let project = started(query(&["y"]), &row);
    for (keys, total) in [(&["x", "y"][..], 2), (&["y"], 3)] {
        project.define(query(keys));
        project.add(&row);
        assert_eq!(project.run(0).totals(), json!({"y": total}));
    }
}

#[test]
fn rows_from_before_a_dropped_watermark_survive_a_restart() {
    let sql = "SELECT key, sum(n) AS total FROM events GROUP BY key, window(ts, '1 minute')";
    let project = started(
        json!({"sources": [watermarked(file_source(json!({})))], "sql": sql}),
        &[json!({"key": "a", "n": 1, "ts": 1000})],
    );
    project.define(json!({"sql": sql}));
    for total in [1, 2] {
        project.add(&[json!({"key": "old", "n": 1, "ts": 10})]);
        assert_eq!(project.run(0).totals(), json!({"old": total}));
    }
}

#[test]
fn the_sides_of_a_join_may_be_edited_but_may_not_change_places() {
    let query = |from: &str| {
        let of_kind = |name: &str, sign: &str| json!({"name": name, "sql": format!("SELECT key, n FROM events WHERE n {sign} 0")});
        let sql = format!("SELECT paid.n, refunded.n AS back FROM {from} ON paid.key = refunded.key");
        json!({"views": [of_kind("paid", ">"), of_kind("refunded", "<")], "sql": sql, "sink": {"format": "console"}})
    };
    let project = started(query("paid JOIN refunded"), &[event("a", 100)]);
    project.define(query("refunded JOIN paid"));
    assert!(against(&project, 2).contains("have changed places"));
    project.define(query("(SELECT * FROM paid WHERE n < 900) paid JOIN refunded"));
    project.add(&[event("a", -5)]);
    assert_eq!(project.run(0).rows(), [json!({"n": 100, "back": -5})]);
}

#[test]
fn groups_that_append_still_holds_back_are_not_left_to_update() {
    let query = |mode: &str| {
        let sql = "SELECT sum(n) FROM events GROUP BY window(ts, '1 minute')";
        json!({"sources": [watermarked(file_source(json!({})))], "sql": sql, "sink": {"format": "console", "outputMode": mode}})
    };
    let project = started(query("append"), &[json!({"n": 1, "ts": 10})]);
    project.define(query("update"));
    assert!(against(&project, 2).contains("has yet to write the 1 groups"));
}

#[test]
fn the_spilled_state_of_a_killed_process_is_removed_and_a_living_ones_is_not() {
    let spec = |location: &str| {
        let executor = json!({"resources": {"limits": {"memory": "1Ki"}}});
        json!({"trigger": {"processingTime": "0s"}, "shufflePartitions": 1, "executor": executor, "checkpoint": {"location": location}})
    };
    let project = Project::new();
    project.add(&(0..50).map(|key| event(&key.to_string(), 1)).collect::<Vec<_>>());
    let folders = || {
        let names = std::fs::read_dir(project.path("")).unwrap().map(|entry| entry.unwrap().file_name());
        names.filter(|name| name.to_string_lossy().starts_with("rillway-state-")).count()
    };
    let start = |location: &str| {
        project.define(spec(location));
        let run = project.start();
        run.wait_for("rows", |run| run.rows().pop());
        run
    };
    let (_living, mut killed) = (start("first"), start("second"));
    killed.kill();
    assert_eq!(folders(), 2);
    let _third = start("third");
    assert_eq!(folders(), 2);
}
