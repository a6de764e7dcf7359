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
