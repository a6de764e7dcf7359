//! Measures the hot table alone, on one core, beside a general hash map.
//!
//! `cargo run --release --example table_speed`

use std::hint::black_box;
use std::time::Instant;

use hashbrown::HashMap;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rillway_core::CHUNK_ROWS;
use rillway_operators::key_table::{KeyTable, Slot};

const LOOKUPS: usize = 4_000_000;

fn main() {
    println!("{:>10}{:>8}{:>14}{:>14}", "keys", "bytes", "table, M/s", "hashbrown");
    for (distinct, length) in [(1_000, 9), (1_000, 20), (1_000, 40), (1_000_000, 9), (1_000_000, 40)] {
        let mut random = StdRng::seed_from_u64(1);
        let text: String =
            (0..LOOKUPS).map(|_| format!("{:0length$}", random.random_range(0..distinct))).collect();
        let keys: Vec<&[u8]> = text.as_bytes().chunks(length).collect();

        let (mut table, mut map) = (KeyTable::default(), HashMap::<Box<[u8]>, Slot>::new());
        let own = rate(&keys, |keys| table.intern_all(keys.iter().copied()).0);
        let general = rate(&keys, |keys| {
            let mut intern = |key: &[u8]| {
                let unused = map.len() as Slot;
                map.get(key).copied().unwrap_or_else(|| *map.entry(key.into()).or_insert(unused))
            };
            keys.iter().map(|key| intern(key)).collect()
        });
        println!("{distinct:>10}{length:>8}{own:>14.1}{general:>14.1}");
    }
}

/// Million lookups a second, the first of each key included.
fn rate(keys: &[&[u8]], mut intern: impl FnMut(&[&[u8]]) -> Vec<Slot>) -> f64 {
    let started = Instant::now();
    keys.chunks(CHUNK_ROWS).for_each(|keys| drop(black_box(intern(keys))));
    keys.len() as f64 / started.elapsed().as_secs_f64() / 1e6
}
