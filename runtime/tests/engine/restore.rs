//! `checkpoint.restore`, and what `rillway checkpoint` shows for it.

use serde_json::{Value, json};

use crate::support::{Project, event, file_source};

/// Three commits, with totals of 1, 11 and 111.
fn committed() -> Project {
    let project = Project::with(json!({}));
    for n in [1, 10, 100] {
        project.add(&[event("a", n)]);
        project.run(0);
    }
    project
}

fn summary(project: &Project, location: &str) -> Value {
    serde_json::from_str(&project.spawn(&["checkpoint", location, "--output", "json"]).ends_with(0).output())
        .unwrap()
}

fn restoring(location: &str, restore: Value) -> Value {
    json!({
        "sources": [file_source(json!({"maxFilesPerTrigger": 1}))],
        "checkpoint": {"location": location, "restore": restore},
    })
}

/// Each batch's id and total.
fn batches(project: &Project) -> Value {
    project
        .run(0)
        .batches()
        .iter()
        .map(|batch| json!([batch["batchId"], batch["rows"][0]["total"]]))
        .collect()
}

#[test]
fn the_command_shows_commits_offsets_and_state() {
    let project = committed();
    let summary = summary(&project, "checkpoint");
    assert_eq!((&summary["lastCommit"], summary["commits"].as_array().unwrap().len()), (&json!(2), 3));
    assert_eq!(
        (&summary["sources"][0]["offsets"], &summary["state"][0]["entries"]),
        (&json!({"batches": 3}), &json!(1))
    );
    let text = project.spawn(&["checkpoint", "checkpoint"]).ends_with(0).output();
    assert!(text.contains("At:        commit 2") && text.contains("/aggregate: 1 entries"), "{text}");
    assert!(project.spawn(&["checkpoint", "in"]).ends_with(2).log().contains("there is no checkpoint"));
}

#[test]
fn a_restore_goes_back_once_for_each_id_and_batch_ids_go_on() {
    let project = committed();
    project.define(restoring("checkpoint", json!({"id": "first", "commit": 0})));
    assert_eq!(batches(&project), json!([[3, 11], [4, 111]]));
    assert_eq!(batches(&project), json!([]));
    let time = summary(&project, "checkpoint")["commits"][1]["time"].clone();
    project.define(restoring("checkpoint", json!({"id": "second", "time": time})));
    assert_eq!(batches(&project), json!([[5, 111]]));
    project.define(restoring("checkpoint", json!({"id": "third", "fresh": true})));
    assert_eq!(batches(&project), json!([[6, 1], [7, 11], [8, 111]]));
    project.define(restoring("checkpoint", json!({"id": "first", "commit": 0})));
    assert_eq!(batches(&project), json!([]));
}

#[test]
fn a_fresh_start_takes_any_query() {
    let project = committed();
    let mut edit = restoring("checkpoint", json!({"id": "anew", "fresh": true}));
    edit["sql"] = "SELECT max(n) AS total FROM events".into();
    project.define(edit);
    assert_eq!(batches(&project), json!([[3, 1], [4, 10], [5, 100]]));
}

#[test]
fn a_restore_from_elsewhere_copies_and_leaves_the_original_alone() {
    let project = committed();
    let original = project.checkpoint();
    project.define(restoring("moved", json!({"id": "move", "from": "checkpoint", "commit": 1})));
    assert_eq!(batches(&project), json!([[2, 111]]));
    assert_eq!(project.checkpoint(), original);
    std::fs::remove_dir_all(project.path("checkpoint")).unwrap();
    project.add(&[event("a", 1000)]);
    assert_eq!(batches(&project), json!([[3, 1111]]));
}

#[test]
fn a_restore_that_cannot_be_made_is_refused_and_changes_nothing() {
    let project = committed();
    let before = project.checkpoint();
    for (restore, cause) in [
        (json!({"id": "x", "commit": 7}), "Its oldest is 0"),
        (json!({"id": "x", "time": "2001-01-01T00:00:00Z"}), "keeps no such commit"),
        (json!({"id": "x", "time": "yesterday"}), "not a time with a zone"),
        (json!({"id": "x", "from": "nowhere"}), "there is no commit at"),
        (json!({"id": "x", "commit": 1, "fresh": true}), "at most one of"),
    ] {
        project.define(restoring("checkpoint", restore));
        let log = project.run(2).log();
        assert!(log.contains(cause), "{log}");
    }
    assert_eq!(project.checkpoint(), before);
}

#[test]
fn a_kept_commit_can_be_restored_from_a_checkpoint_whose_last_record_is_damaged() {
    let project = committed();
    let last = project.checkpoint().into_keys().rfind(|name| name.starts_with("log/")).unwrap();
    std::fs::write(project.path(&format!("checkpoint/{last}")), "junk").unwrap();
    assert!(project.run(2).log().contains(&format!("{last} is damaged")));
    project.define(restoring("rescued", json!({"id": "rescue", "from": "checkpoint", "commit": 1})));
    assert_eq!(batches(&project), json!([[2, 111]]));
}
