use std::time::Duration;

use rillway_connectors::SourceConfig;
use rillway_core::source::{Offset, Position, Range};
use rillway_crds::validate::Trigger;
use serde_json::{Value, json};

use crate::support::*;

const REAL_TIME: Trigger = Trigger::RealTime { checkpoint_interval: Duration::from_secs(1) };

fn at(started: i64, elapsed: i64) -> Position {
    Position::from([
        ("startedMs".to_owned(), Offset::at(started)),
        ("elapsedMs".to_owned(), Offset::at(elapsed)),
    ])
}

/// Values with their times since the start, read by three tasks in ranges cut at these times.
fn rows(options: Value, cuts: &[i64]) -> Vec<(i64, String)> {
    let mut run = Run::start(&source("rate", None, options).unwrap(), 3);
    let ranges =
        cuts.windows(2).map(|pair| Range { start: at(0, pair[0]), end: at(0, pair[1]), ..Range::default() });
    let chunks: Vec<_> = ranges.flat_map(|range| run.read(&range).unwrap()).flatten().collect();
    let row =
        |row: &Value| (row["value"].as_i64().unwrap(), row["timestamp"].as_str().unwrap()[17..23].to_owned());
    sorted(values(&chunks).iter().map(row).collect())
}

#[test]
fn rows_do_not_depend_on_how_time_is_cut() {
    let whole = rows(json!({"rowsPerSecond": 3}), &[0, 2000]);
    let times = ["00.000", "00.333", "00.667", "01.000", "01.333", "01.667"];
    assert_eq!(whole, (0..).zip(times.map(str::to_owned)).collect::<Vec<_>>());
    assert_eq!(rows(json!({"rowsPerSecond": 3}), &[0, 1, 333, 334, 1000, 1999, 2000]), whole);
    assert_eq!(rows(json!({"rowsPerSecond": 30_000}), &[0, 1000]).len(), 30_000);
}

#[test]
fn the_rate_ramps_up_in_steps() {
    let counts = [1, 2, 3, 4, 5]
        .map(|second| rows(json!({"rowsPerSecond": 10, "rampUpTime": "4s"}), &[0, second * 1000]).len());
    assert_eq!(counts, [2, 6, 12, 20, 30]);
    assert_eq!(rows(json!({"rowsPerSecond": 1, "rampUpTime": 2}), &[0, 3000]), [(0, "02.000".to_owned())]);
}

#[test]
fn a_position_carries_over_between_modes() {
    let options = || json!({"rowsPerSecond": 1000});
    let micro_batch = source("rate", None, options()).unwrap();
    let real_time = rillway_connectors::source(SourceConfig {
        trigger: REAL_TIME,
        ..source_config("rate", None, options())
    })
    .unwrap();
    let mut run = Run::start(&micro_batch, 2);
    run.position = at(run.position["startedMs"].next - 2500, 250);
    let mut read = run.drain_numbers("value").concat();
    assert_eq!(run.position["elapsedMs"].next % 1000, 0);
    assert!(micro_batch.render(&run.position).as_i64().unwrap() >= 2);
    run.restart(&real_time, 3);
    read.extend(run.drain_numbers("value").concat());
    assert!(run.position["elapsedMs"].next >= 2500);
    assert_eq!(sorted(read), (250..run.position["elapsedMs"].next).collect::<Vec<_>>());

    // A clock that has gone back gives nothing.
    run.position = at(run.position["startedMs"].next, 86_400_000);
    assert!(run.drain().unwrap().is_empty());
}

#[test]
fn in_real_time_a_backlog_comes_in_pieces() {
    let config = source_config("rate", None, json!({"rowsPerSecond": 1_000_000}));
    let source = rillway_connectors::source(SourceConfig { trigger: REAL_TIME, ..config }).unwrap();
    let mut coordinator = block_on(source.coordinator(Vec::new())).unwrap();
    let long_ago = at(0, 1000);
    block_on(coordinator.refresh(&long_ago)).unwrap();
    let range = coordinator.next_range(&long_ago, rillway_core::source::Limit::PerTrigger).unwrap().unwrap();
    assert_eq!((&range.end, coordinator.next_due_in(&range.end)), (&at(0, 1032), Some(Default::default())));
}

#[test]
fn each_micro_batch_has_the_same_number_of_rows_and_one_timestamp() {
    let options = json!({"rowsPerBatch": 3, "startTimestamp": 1000, "advanceMillisPerBatch": 500});
    let source = source("rate-micro-batch", None, options).unwrap();
    let mut run = Run::start(&source, 2);
    assert_eq!(sorted(run.drain_numbers("value").concat()), [0, 1, 2]);
    run.restart(&source, 1);
    let second = [3, 4, 5].map(|value| json!({"timestamp": "1970-01-01T00:00:01.500Z", "value": value}));
    assert_eq!(values(&run.drain().unwrap()[0]), second);
}
