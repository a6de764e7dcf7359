use rillway_crds::status::Phase;
use serde_json::json;

use crate::world::World;

fn recreating() -> World {
    let mut world = World::running();
    world.edit("upgrade", json!({"strategy": "Recreate"}));
    world.settle();
    world
}

#[test]
fn recreate_stops_the_old_driver_before_all_else() {
    let mut world = recreating();
    let old = world.driver();
    world.edit("sql", json!("SELECT 2"));
    world.settle();
    world.assert_shows(Phase::Upgrading, "Reconciling/StoppingOldDriver", &old);
    assert!(world.pod(&old).metadata.deletion_timestamp.is_some());
    assert_eq!(
        (world.being_deleted().len(), world.created.len(), world.status().running_generation),
        (1, 4, Some(2))
    );

    world.driver_ends(0, "Stopped");
    world.bring_up();
    let (manifest, status) = (world.manifest(), world.status());
    assert_eq!((manifest.spec.sql.as_deref().unwrap(), manifest.metadata.generation), ("SELECT 2", Some(3)));
    assert_eq!((status.running_generation, status.restarts, status.last_failure), (Some(3), 0, None));
}

#[test]
fn an_edit_does_not_wait_for_ever_for_a_driver_on_a_lost_node() {
    let mut world = recreating();
    world.edit("sql", json!("SELECT 2"));
    world.settle();
    assert_eq!(world.decide(None).look_again.as_secs(), 45);
    world.wait(45);
    assert_eq!((world.names("driver").len(), world.status().last_failure), (2, None));
}

#[test]
fn an_edit_works_in_every_phase() {
    for (phase, mut world) in World::in_every_phase() {
        world.edit("sql", json!("SELECT 2"));
        world.bring_up();
        world.assert_shows(Phase::Running, "Ready/Running", "");
        assert_eq!(
            (world.manifest().spec.sql.as_deref().unwrap(), world.pods.len()),
            ("SELECT 2", 4),
            "{phase:?}"
        );
        world.driver_ends(1, "Failed");
        assert_eq!(world.seconds_to_retry(), 0, "an edit forgives earlier failures");
    }
}

#[test]
fn suspend_works_in_every_phase_and_is_no_failure() {
    for (phase, mut world) in World::in_every_phase() {
        let before = world.status();
        world.edit("suspend", json!(true));
        world.drain();
        world.wait(3600);
        world.assert_shows(Phase::Suspended, "Ready/Suspended", "");
        assert_eq!((world.pods.len(), world.status().next_retry_time), (0, None), "{phase:?}");

        world.edit("suspend", json!(false));
        world.bring_up();
        assert_eq!(
            (world.status().restarts, world.status().last_failure),
            (before.restarts, before.last_failure)
        );
    }
}

#[test]
fn a_suspending_driver_keeps_its_executors_until_it_has_stopped() {
    let mut world = World::running();
    world.edit("suspend", json!(true));
    world.settle();
    world.assert_shows(Phase::Running, "Reconciling/Suspending", "");
    assert_eq!(world.being_deleted().len(), 1);
    world.driver_ends(0, "Stopped");
    assert_eq!(world.being_deleted().len(), 4);
}

#[test]
fn resuming_waits_for_the_driver_that_is_still_stopping() {
    let mut world = World::running();
    for suspend in [true, false] {
        world.edit("suspend", json!(suspend));
        world.settle();
    }
    assert_eq!(world.created.len(), 4);
    world.bring_up();
    assert_eq!(world.status().last_failure, None);
}

#[test]
fn a_query_created_suspended_is_ready() {
    let mut world = World::new();
    world.edit("suspend", json!(true));
    world.settle();
    world.assert_shows(Phase::Suspended, "Ready/Suspended", "");
    assert!(world.created.is_empty());
}

#[test]
fn an_edit_that_changes_nothing_restarts_nothing() {
    let mut world = World::running();
    world.edit("suspend", json!(false));
    world.edit("views", json!([]));
    world.edit("restart", json!({"maxBackoff": "1m"}));
    world.drain();
    world.assert_shows(Phase::Running, "Ready/Running", "");
    assert_eq!((world.created.len(), world.status().running_generation), (4, Some(4)));
}

#[test]
fn an_unreadable_spec_is_stalled_while_the_old_one_is_kept_running() {
    let mut world = World::running();
    world.edit("sources", json!("not a list"));
    world.drain();
    world.assert_shows(Phase::Running, "Stalled/InvalidSpec", "spec.sources: expected a list");
    assert_eq!(world.created.len(), 4);

    world.vanish(&world.driver());
    world.bring_up();
    assert_eq!((world.manifest().metadata.generation, world.status().running_generation), (Some(1), Some(1)));

    world.edit("suspend", json!(true));
    world.drain();
    world.assert_shows(Phase::Suspended, "Ready/Suspended", "cannot resume as it is: spec.sources");
    world.edit("suspend", json!(false));
    world.drain();
    world.assert_shows(Phase::Failed, "Stalled/InvalidSpec", "spec.sources");
    assert!(world.pods.is_empty());
}

#[test]
fn a_spec_too_large_for_a_pod_is_refused_before_anything_stops() {
    let mut world = World::running();
    world.edit("sql", json!("x".repeat(300_000)));
    world.drain();
    world.assert_shows(Phase::Running, "Stalled/InvalidSpec", "bytes long");
}

#[test]
fn a_query_keeps_its_image_until_it_is_edited() {
    let mut world = World::running();
    world.config.image = "rillway:2".to_owned();
    assert!(!world.pass(usize::MAX));
    for role in ["executor", "driver"] {
        world.vanish(&world.names(role)[0]);
        world.bring_up();
        assert_eq!(world.images(), ["rillway:1"; 4]);
    }
    for (field, value, image) in [("sql", "SELECT 2", "rillway:2"), ("image", "mine:1", "mine:1")] {
        world.edit(field, json!(value));
        world.bring_up();
        assert_eq!(world.images(), [image; 4]);
    }
}

#[test]
fn a_query_that_is_being_deleted_is_left_to_the_garbage_collector() {
    let mut world = World::running();
    world.resource["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
    world.pods.clear();
    assert!(!world.pass(usize::MAX));
}

#[test]
fn a_query_applied_again_waits_for_its_namesakes_driver() {
    let mut world = World::running();
    let old = world.driver();
    world.resource = World::new().resource;
    world.resource["metadata"]["uid"] = json!("uid-2");
    world.settle();
    world.assert_shows(Phase::Pending, "Reconciling/StoppingOldDriver", &old);
    world.bring_up();
    assert_ne!(world.driver(), old);
    assert_eq!((world.pods.len(), world.status().last_failure), (4, None));
}

#[test]
fn a_new_token_restarts_the_query_in_every_phase_and_taking_it_away_does_not() {
    for (phase, mut world) in World::in_every_phase() {
        let old = world.created.clone();
        world.edit("restartToken", json!("1"));
        world.bring_up();
        assert!(!old.contains(&world.driver()), "{phase:?}");
        let pods = world.pods.clone();
        for token in [json!(null), json!("1")] {
            world.edit("restartToken", token);
            world.drain();
            assert_eq!(world.pods, pods);
        }
    }
}

#[test]
fn a_resumed_query_that_waits_for_a_config_map_is_pending() {
    let mut world = World::running();
    world.edit("suspend", json!(true));
    world.drain();
    world.edit("files", json!([{"configMap": {"name": "code"}}]));
    world.edit("suspend", json!(false));
    world.drain();
    world.assert_shows(Phase::Pending, "Reconciling/ConfigMapNotFound", "code");
}
