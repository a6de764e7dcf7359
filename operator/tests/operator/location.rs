use rillway_crds::status::Phase;
use serde_json::json;

use crate::world::World;

fn with_root(root: Option<&str>) -> World {
    let mut world = World::new();
    world.config.checkpoint_root = root.map(str::to_owned);
    world.edit("checkpoint", json!({"options": {"region": "here"}}));
    world.settle();
    world
}

#[test]
fn no_location_is_stalled_until_there_is_a_root() {
    let mut world = with_root(None);
    world.assert_shows(Phase::Failed, "Stalled/NoCheckpointLocation", "`checkpointRoot`");
    assert!(world.created.is_empty());

    world.config.checkpoint_root = Some("s3://root/".to_owned());
    world.bring_up();
    let expected = json!({"location": "s3://root/pay/totals", "options": {"region": "here"}});
    assert_eq!(json!(world.manifest().spec.checkpoint), expected);
    assert_eq!(world.status().checkpoint.unwrap().location, "s3://root/pay/totals");
}

#[test]
fn a_local_path_is_stalled() {
    for location in ["/data", "data", "file:///data", "FILE:///data", "file:/data"] {
        let mut world = World::new();
        world.edit("checkpoint", json!({"location": location}));
        world.settle();
        world.assert_shows(Phase::Failed, "Stalled/LocalCheckpointLocation", "pods share no disk");
    }
    with_root(Some("/data")).assert_shows(
        Phase::Failed,
        "Stalled/LocalCheckpointLocation",
        "from `checkpointRoot`",
    );
}

#[test]
fn a_query_keeps_its_default_location_when_the_root_changes() {
    let mut world = with_root(Some("s3://root"));
    world.bring_up();
    for root in [Some("s3://other"), None] {
        world.config.checkpoint_root = root.map(str::to_owned);
        assert!(!world.pass(usize::MAX));
        world.edit("sql", json!(format!("SELECT '{root:?}'")));
        world.bring_up();
        assert_eq!(world.manifest().spec.checkpoint_location(), Some("s3://root/pay/totals"));
    }
}

#[test]
fn a_changed_location_is_refused_and_reverting_it_restarts_nothing() {
    for checkpoint in [json!({"location": "s3://streams/other"}), json!({})] {
        let mut world = World::running();
        world.config.checkpoint_root = Some("s3://root".to_owned());
        world.edit("checkpoint", checkpoint);
        world.drain();
        world.assert_shows(Phase::Running, "Stalled/CheckpointLocationChanged", "`s3://streams/totals`");
        assert_eq!(world.status().running_generation, Some(1));

        world.edit("checkpoint", json!({"location": "s3://streams/totals"}));
        world.drain();
        world.assert_shows(Phase::Running, "Ready/Running", "");
        assert_eq!((world.created.len(), world.status().running_generation), (4, Some(3)));
    }
}

#[test]
fn suspending_does_not_free_the_location() {
    let mut world = World::running();
    world.edit("suspend", json!(true));
    world.drain();
    world.edit("checkpoint", json!({"location": "s3://streams/other"}));
    world.edit("suspend", json!(false));
    world.drain();
    world.assert_shows(Phase::Failed, "Stalled/CheckpointLocationChanged", "");
}

#[test]
fn another_spelling_is_the_same_location() {
    let mut world = World::running();
    world.edit("checkpoint", json!({"location": "s3a://streams/totals/"}));
    world.bring_up();
    world.assert_shows(Phase::Running, "Ready/Running", "");
}

#[test]
fn a_location_that_was_never_written_can_be_corrected() {
    for (code, phase) in [(1, "Failed"), (2, "Refused")] {
        let mut world = World::new();
        world.settle();
        world.driver_ends(code, phase);
        world.edit("checkpoint", json!({"location": "s3://streams/right"}));
        world.bring_up();
        assert_eq!(world.manifest().spec.checkpoint_location(), Some("s3://streams/right"));
    }
}

#[test]
fn a_new_restore_moves_the_location_once() {
    let mut world = World::running();
    let restore = json!({"id": "move", "from": "s3://streams/totals"});
    world.edit("checkpoint", json!({"location": "s3://streams/other", "restore": restore}));
    world.bring_up();
    assert_eq!(world.status().checkpoint.unwrap().location, "s3://streams/other");
    world.edit("checkpoint", json!({"location": "s3://streams/third", "restore": restore}));
    world.drain();
    world.assert_shows(Phase::Running, "Stalled/CheckpointLocationChanged", "`s3://streams/other`");
}

#[test]
fn a_move_that_fails_leaves_the_old_checkpoint_guarded() {
    let mut world = World::running();
    world.edit("upgrade", json!({"strategy": "Recreate"}));
    let restore = json!({"id": "move", "from": "s3://streams/typo"});
    world.edit("checkpoint", json!({"location": "s3://streams/other", "restore": restore}));
    world.drain();
    world.driver_ends(2, "Refused");
    assert_eq!(world.status().progress, None);
    for location in ["s3://streams/other", "s3://streams/third"] {
        world.edit("checkpoint", json!({"location": location}));
        world.drain();
        world.assert_shows(Phase::Failed, "Stalled/CheckpointLocationChanged", "`s3://streams/totals`");
    }
    world.edit("checkpoint", json!({"location": "s3://streams/totals"}));
    world.bring_up();
    world.assert_shows(Phase::Running, "Ready/Running", "");
}
