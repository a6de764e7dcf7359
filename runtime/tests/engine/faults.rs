//! Whole queries over a store that fails, delays and loses replies. Their drivers crash, stop, or stand still and come
//! back beside their successors, and each start has another mode and parallelism.
//!
//! `FAULT_SEEDS=10000` runs more seeds, and `FAULT_SEEDS=17..18` one. A seed fixes the plan, but not how threads
//! interleave.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rillway::driver::Ending;
use rillway_core::{ErrorKind, Result};
use serde_json::{Value, json};

use crate::world::store::{Fate, Verb};
use crate::world::{Incarnation, World, file_sink, spec};

const QUICK_SEEDS: u64 = 48;
const INPUTS: u64 = 4;
/// Enough batches for snapshots, and for a sink's log to be compacted.
const FILES: i64 = 22;
const SEEDS_AT_ONCE: usize = 8;
/// A driver that has done no batch for so long is idle, and its turn is over.
const IDLE: Duration = Duration::from_millis(150);

/// No row is late, so the results do not depend on where batches are cut.
const VIEWS: [(&str, &str); 6] = [
    ("rows", "SELECT id, id % 2 AS half FROM events"),
    ("totals", "SELECT key, count(*) AS n, sum(id) AS total FROM events GROUP BY key"),
    (
        "windows",
        "SELECT key, window.end, count(DISTINCT id % 3) AS n FROM events GROUP BY key, window(ts, '20 seconds')",
    ),
    (
        "sessions",
        "SELECT key, session_window, sum(id) AS total FROM events GROUP BY key, session_window(ts, '6 seconds')",
    ),
    ("firsts", "SELECT DISTINCT key, ts FROM events"),
    (
        "pairs",
        "SELECT a.id, b.id AS later FROM events a LEFT JOIN events b ON a.key = b.key AND b.ts > a.ts AND b.ts <= a.ts + INTERVAL 8 SECONDS",
    ),
];

struct Outcome {
    outputs: BTreeMap<&'static str, Vec<String>>,
    state: BTreeMap<String, BTreeMap<Vec<u8>, Vec<u8>>>,
}

fn query(views: &[(&'static str, &str)], mut settings: Value) -> Value {
    let sink = |(name, _): &(&str, &str)| {
        let mut sink = file_sink(name, name);
        match *name {
            "totals" => sink = json!({"name": name, "from": name, "format": "noop", "outputMode": "update"}),
            "rows" => sink["options"]["partitionBy"] = "half".into(),
            _ => {}
        }
        sink
    };
    settings["views"] = views.iter().map(|(name, sql)| json!({"name": name, "sql": sql})).collect();
    settings["sinks"] = views.iter().map(sink).collect();
    spec(settings)
}

async fn filled(input: u64) -> World {
    let (world, random) = (World::default(), &mut StdRng::seed_from_u64(input));
    for file in 0..FILES {
        let mut row = |index: i64| {
            let (key, ts) =
                (random.random_range(0..6).to_string(), 1000 + file * 4 + random.random_range(0..8));
            json!({"id": file * 10 + index, "key": key, "ts": ts})
        };
        world.add(&(0..4).map(&mut row).collect::<Vec<_>>()).await;
    }
    world
}

/// A last run with no fault closes all windows, with a row that is far ahead.
async fn outcome(world: &World, views: &[(&'static str, &str)]) -> Outcome {
    world.add(&[json!({"id": -1, "key": "last", "ts": 10_000})]).await;
    world.run(&query(views, json!({}))).await;
    let mut outputs = BTreeMap::new();
    for (name, _) in views {
        outputs.insert(*name, world.output(name).await);
    }
    let head = world.head().await;
    for kept in &head.kept {
        world
            .state(rillway_storage::log::read(&world.checkpoint(), kept.record).await.unwrap().unwrap())
            .await;
    }
    let mut state = world.state(head.clone()).await;
    state.retain(|id, entries| {
        head.state
            .get(id)
            .inspect(|state| assert_eq!(state.contents.entries, entries.len() as u64, "{id}"))
            .is_some()
    });
    // A join's keys end with a sequence number, which depends on the order of arrival.
    for entries in state.iter_mut().filter(|(id, _)| id.contains("/join")).map(|(_, entries)| entries) {
        *entries =
            entries.iter().map(|(key, value)| (key[..key.len() - 9].to_vec(), value.clone())).collect();
    }
    Outcome { outputs, state }
}

fn settings(random: &mut StdRng, is_last: bool) -> Value {
    let triggers = [
        json!({"availableNow": {}}),
        json!({"processingTime": "0s"}),
        json!({"realTime": {"checkpointInterval": "3ms"}}),
    ];
    let trigger = if is_last { 0 } else { *[0, 1, 1, 2].choose(random).unwrap() };
    json!({
        "trigger": triggers[trigger],
        "shufflePartitions": random.random_range(1..=3),
        "executor": {"resources": {"limits": {"memory": if random.random_ratio(1, 50) { "8Ki" } else { "1Gi" }}}},
        "checkpoint": {
            "asyncState": {"enabled": random.random_bool(0.5)},
            "asyncProgress": {"enabled": trigger > 0 && random.random_bool(0.5), "interval": format!("{}ms", random.random_range(0..8))},
            "retain": {"commits": random.random_range(1..=3), "duration": "0s"},
        },
    })
}

/// Any request may go wrong, and the driver freezes at one of them. Reads of the input are spared: they are not retried.
fn script(random: &mut StdRng, freezes: bool) -> impl FnMut(Verb, &str) -> Fate + Send + use<> {
    let mut random = StdRng::seed_from_u64(random.random());
    let most = *[20, 100, 250].choose(&mut random).unwrap();
    let (mut left, rate) = (random.random_range(1..most), *[0.0, 0.03, 0.1].choose(&mut random).unwrap());
    move |_, path| {
        if path.starts_with("in") {
            return Fate::Pass;
        }
        left -= i32::from(freezes);
        let delay = Fate::Delay(Duration::from_millis(random.random_range(0..20)));
        match left {
            0 => *[Fate::FreezeBefore, Fate::FreezeAfter].choose(&mut random).unwrap(),
            _ if random.random_bool(rate) => {
                *[Fate::Fail, Fate::LoseReply, delay].choose(&mut random).unwrap()
            }
            _ => Fate::Pass,
        }
    }
}

/// A driver may lose to another or to the store. It may never find damage, or refuse the query.
#[track_caller]
fn check(ending: Result<Ending>) {
    if let Err(error) = ending {
        let is_outdated = error.to_string().contains("Run the latest manifest");
        let is_loss =
            matches!(error.kind(), ErrorKind::Fenced | ErrorKind::Unavailable | ErrorKind::Interrupted);
        assert!(is_outdated || is_loss, "{error}");
    }
}

async fn take_turn(driver: &Incarnation) {
    let progress = parking_lot::Mutex::new((0, Instant::now()));
    let is_over = |driver: &Incarnation| {
        let mut progress = progress.lock();
        if driver.view.done.lock().is_empty() || driver.writes().len() != progress.0 {
            *progress = (driver.writes().len(), Instant::now());
        }
        driver.is_held() || driver.has_ended() || progress.1.elapsed() > IDLE
    };
    driver.wait_until(is_over).await;
}

async fn try_seed(seed: u64, expected: Arc<Vec<Outcome>>) {
    let random = &mut StdRng::seed_from_u64(seed);
    let count = random.random_range(1..=3);
    let views: Vec<_> = VIEWS.sample(random, count).copied().collect();
    let (world, mut old) = (filled(seed % INPUTS).await, Vec::<Incarnation>::new());
    for _ in 0..random.random_range(2..=5) {
        let mut driver = world.start(&query(&views, settings(random, false)), script(random, true));
        if random.random_bool(0.7) {
            let writes = random.random_range(0..12);
            let has_begun = |driver: &Incarnation| {
                driver.writes().len() >= writes || driver.is_held() || driver.has_ended()
            };
            let _ = tokio::time::timeout(IDLE, driver.wait_until(has_begun)).await;
            old.iter().for_each(Incarnation::thaw);
        }
        take_turn(&driver).await;
        match random.random_range(0..5) {
            _ if driver.has_ended() => check(driver.ending().await),
            0 => {
                driver.thaw();
                check(driver.stop().await);
            }
            1 | 2 => old.push(driver),
            _ => drop(driver),
        }
    }
    for attempt in 0.. {
        let ending =
            world.start(&query(&views, settings(random, true)), script(random, false)).ending().await;
        if ending == Ok(Ending::Completed) {
            break;
        }
        assert!(attempt < 10, "{ending:?}");
        check(ending);
    }
    for mut driver in old {
        driver.thaw();
        check(driver.stop().await);
    }
    let (found, expected) = (outcome(&world, &views).await, &expected[(seed % INPUTS) as usize]);
    found
        .outputs
        .iter()
        .for_each(|(sink, rows)| assert_eq!(*rows, expected.outputs[sink], "the sink {sink}"));
    found.state.iter().for_each(|(id, entries)| assert_eq!(*entries, expected.state[id], "the state {id}"));
}

#[tokio::test(flavor = "multi_thread")]
async fn output_and_state_are_those_of_a_run_with_no_faults() {
    let mut expected = Vec::new();
    for input in 0..INPUTS {
        let world = filled(input).await;
        let found = outcome(&world, &VIEWS).await;
        assert_eq!(found.outputs["rows"].len() as i64, FILES * 4 + 1);
        assert!(found.outputs.iter().all(|(sink, rows)| rows.len() > 10 || *sink == "totals"));
        expected.push(found);
    }
    let seeds = std::env::var("FAULT_SEEDS").unwrap_or(QUICK_SEEDS.to_string());
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    let expected = Arc::new(expected);
    let attempt = async |seed: u64| tokio::spawn(try_seed(seed, expected.clone())).await.err().map(|_| seed);
    let attempts = stream::iter(first.parse().unwrap()..end.parse().unwrap())
        .map(attempt)
        .buffer_unordered(SEEDS_AT_ONCE);
    let failed: Vec<u64> = attempts.filter_map(std::future::ready).take(5).collect().await;
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}
