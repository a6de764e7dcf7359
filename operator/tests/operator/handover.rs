use rillway_crds::status::Phase;
use serde_json::json;

use crate::world::{World, report};

pub const FULL: &str = "0/2 nodes are available: 1 Insufficient cpu, 1 node(s) had untolerated taint. preemption: 0/2 nodes \
                        are available: 1 No preemption victims found for incoming pod, 1 Preemption is not helpful for scheduling.";
const HOPELESS: &str = "0/2 nodes are available: 2 node(s) didn't match Pod's node affinity/selector. preemption: 0/2 nodes \
                        are available: 2 Preemption is not helpful for scheduling.";

/// With the old run's pods.
fn edited() -> (World, Vec<String>) {
    let mut world = World::running();
    let old = world.created.clone();
    world.edit("sql", json!("SELECT 2"));
    world.settle();
    (world, old)
}

#[test]
fn the_old_run_stops_only_when_the_new_one_has_all_that_it_needs() {
    let (mut world, old) = edited();
    assert!(json!(world.pods[4].spec)["containers"][0]["args"].to_string().contains("--after=10.0.0.5:7077"));
    for phase in ["Planning", "WaitingForSlots"] {
        world.driver_says(phase);
        world.assert_shows(Phase::Upgrading, "Reconciling/HandingOver", "The old run goes on.");
    }
    assert_eq!((world.pods.len(), world.being_deleted().len()), (8, 0));

    world.driver_says("Standby");
    world.assert_shows(Phase::Upgrading, "Reconciling/StoppingOldDriver", "");
    assert_eq!((world.being_deleted(), world.status().running_generation), (old[..1].to_vec(), Some(1)));
    world.exit(&old[0], 0, &report("Stopped").to_string());
    world.driver_says("Running");
    world.assert_shows(Phase::Running, "Ready/Running", "");
    let status = world.status();
    assert_eq!((world.being_deleted(), world.created.len()), (old, 8));
    assert_eq!((status.running_generation, status.restarts, status.last_failure), (Some(2), 0, None));
    assert!(world.warnings().is_empty());
}

#[test]
fn no_bad_edit_stops_the_old_run_and_reverting_it_restarts_nothing() {
    type Fault = fn(&mut World);
    let faults: [(Fault, Phase, &str); 6] = [
        (|world| world.driver_ends(2, "Refused"), Phase::Running, "Stalled/Refused"),
        (|world| world.leave_unscheduled(FULL), Phase::Upgrading, "Reconciling/Unschedulable"),
        (
            |world| {
                (0..20).for_each(|_| {
                    world.wait(300);
                    world.driver_ends(1, "Failed")
                })
            },
            Phase::Upgrading,
            "Reconciling/BackingOff",
        ),
        (
            |world| {
                world.set_container(&world.newest_driver(), json!({"waiting": {"reason": "ErrImagePull"}}))
            },
            Phase::Upgrading,
            "Reconciling/ErrImagePull",
        ),
        (
            |world| {
                world.driver_says("WaitingForSlots");
                world.leave_unscheduled(HOPELESS)
            },
            Phase::Upgrading,
            "Reconciling/Unschedulable",
        ),
        (
            |world| {
                world.edit("executor", json!({"maxCount": 1}));
                world.drain();
                world.driver_says("WaitingForSlots")
            },
            Phase::Upgrading,
            "Reconciling/TooFewExecutorsAllowed",
        ),
    ];
    for (fault, phase, condition) in faults {
        let (mut world, old) = edited();
        fault(&mut world);
        world.wait(200);
        world.assert_shows(phase, condition, "The old run goes on.");
        assert_eq!((world.status().running_generation, world.status().last_failure), (Some(1), None));

        world.edit("sql", World::new().resource["spec"]["sql"].clone());
        world.edit("executor", World::new().resource["spec"]["executor"].clone());
        world.drain();
        world.assert_shows(Phase::Running, "Ready/Running", "");
        assert_eq!([world.names("driver"), world.names("executor")].concat(), old, "{condition}");
        assert_eq!(json!(world.status().running_generation), world.resource["metadata"]["generation"]);
    }
}

#[test]
fn the_old_run_is_restarted_while_an_edit_stands_refused() {
    let (mut world, old) = edited();
    world.driver_ends(2, "Refused");
    world.exit(&old[0], 137, "");
    world.drain();
    world.driver_says("Running");
    world.assert_shows(Phase::Running, "Stalled/Refused", "Its own words.");
    assert_eq!((world.status().restarts, world.status().running_generation), (1, Some(1)));
}

#[test]
fn executors_that_cannot_overlap_get_the_old_runs_room_after_the_deadline() {
    for is_quota in [false, true] {
        let (mut world, old) = edited();
        world.wait(3600);
        if is_quota {
            world.refuse_creations("exceeded quota: small", false);
        }
        world.driver_says("WaitingForSlots");
        world.leave_unscheduled(FULL);
        world.wait(59);
        assert!(world.being_deleted().is_empty());
        world.wait(1);
        assert_eq!(world.being_deleted(), old[..1]);
    }
}

#[test]
fn a_driver_that_its_successor_has_fenced_is_no_failure() {
    let (mut world, old) = edited();
    world.driver_says("WaitingForSlots");
    world.exit(&old[0], 1, &report("Failed").to_string());
    world.driver_says("Running");
    assert_eq!(
        (world.status().last_failure, world.status().running_generation, world.created.len()),
        (None, Some(2), 8)
    );
}

#[test]
fn a_second_edit_replaces_the_first_and_not_the_run() {
    let (mut world, old) = edited();
    world.driver_says("WaitingForSlots");
    world.edit("sql", json!("SELECT 3"));
    world.drain();
    assert_eq!((world.names("driver").len(), world.names("executor")), (2, old[1..].to_vec()));
    world.bring_up();
    assert_eq!(world.manifest().spec.sql.as_deref(), Some("SELECT 3"));
}

#[test]
fn the_old_run_comes_back_if_its_room_was_not_enough() {
    let (mut world, _) = edited();
    world.driver_says("WaitingForSlots");
    world.leave_unscheduled(FULL);
    world.wait(60);
    world.drain();
    assert_eq!(world.manifest().metadata.generation, Some(2));
    world.wait(105);
    world.bring_up();
    world.assert_shows(Phase::Running, "Stalled/NoRoom", "The old run goes on.");
    assert_eq!(
        (world.manifest().metadata.generation, world.pods.len(), world.status().restarts),
        (Some(1), 4, 0)
    );
}

#[test]
fn an_edit_that_no_driver_has_checked_does_not_profit_from_a_lost_executor() {
    let (mut world, old) = edited();
    world.leave_unscheduled(FULL);
    world.wait(3600);
    world.vanish(&old[1]);
    world.answers.insert(old[0].clone(), serde_json::from_value(report("WaitingForSlots")).unwrap());
    world.settle();
    assert_eq!((world.being_deleted().len(), world.names("executor").len()), (0, 3));
}

#[test]
fn an_old_driver_that_never_stops_does_not_hold_the_new_run_for_ever() {
    let (mut world, _) = edited();
    world.driver_says("WaitingForSlots");
    world.driver_says("Standby");
    world.wait(45);
    world.bring_up();
    assert!(!json!(world.pods[0].spec).to_string().contains("--after"));
    assert_eq!((world.status().running_generation, world.status().last_failure), (Some(2), None));
}

#[test]
fn a_stalled_edit_does_not_hide_that_the_old_run_is_down() {
    for reason in ["Refused", "InvalidSpec"] {
        let (mut world, old) = edited();
        world.driver_ends(2, "Refused");
        if reason == "InvalidSpec" {
            world.edit("sources", json!("not a list"));
        }
        world.vanish(&old[0]);
        world.drain();
        world.leave_unscheduled(FULL);
        world.assert_shows(Phase::Pending, &format!("Stalled/{reason}"), ". The old run is down: Pod ");
        let outages: Vec<_> = world.events.iter().filter(|event| event.reason == "OldRunDown").collect();
        assert!(matches!(outages[..], [event] if event.note.contains("Insufficient cpu")), "{outages:?}");
    }
}

#[test]
fn an_edit_that_fails_shows_why_through_its_retries_and_is_forgiven_when_it_runs() {
    let (mut world, _) = edited();
    for _ in 0..3 {
        world.driver_ends(1, "Failed");
        world.wait(300);
        world.assert_shows(Phase::Upgrading, "Reconciling/BackingOff", "Its own words. Trying again.");
    }
    assert_eq!(world.warnings(), ["BackingOff"]);
    world.bring_up();
    assert_eq!(world.status().last_failure, None);
}

#[test]
fn reverting_a_bad_edit_does_not_run_a_completed_query_again() {
    let mut world = World::running();
    world.driver_ends(0, "Completed");
    world.edit("sql", json!("SELECT wrong"));
    world.drain();
    world.driver_ends(2, "Refused");
    world.assert_shows(Phase::Completed, "Stalled/Refused", "The old run is kept.");
    world.edit("sql", World::new().resource["spec"]["sql"].clone());
    world.drain();
    world.assert_shows(Phase::Completed, "Ready/Completed", "");
    assert_eq!((world.pods.len(), world.created.len()), (0, 5));
}
