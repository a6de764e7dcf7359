//! Views of 1,000 pages by a million users, 10,000 to a second of event time.

use std::collections::BTreeMap;
use std::io::Write;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::{Arguments, Calendar, START_MILLIS, close, create};
use crate::Result;

const USERS: usize = 1_000_000;
const PAGES: usize = 1_000;
const COUNTRIES: u32 = 20;
const ROWS_PER_MILLI: u64 = 10;
const WINDOW_MILLIS: u64 = 10_000;
const LARGE_CENTS: u32 = 5_000;

/// Prints what an engine's answer to these files is checked by.
pub fn run(arguments: &Arguments) -> Result<()> {
    let (mut large_amounts, mut users, mut windows) = (0u64, vec![false; USERS], BTreeMap::new());
    let mut calendar = Calendar::default();
    for (number, rows) in arguments.files() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(number);
        let mut file = create(&arguments.folder, number)?;
        for row in rows {
            let millis = row / ROWS_PER_MILLI;
            let (user, page) = (random.random_range(0..USERS), random.random_range(0..PAGES));
            let (country, cents) = (random.random_range(0..COUNTRIES), random.random_range(0..10_000u32));
            let (ts, whole) = (calendar.spell(START_MILLIS + millis), cents / 100);
            write!(file, r#"{{"ts":"{ts}","user_id":{user},"page":"/item/{page}","country":"c{country}","#)?;
            match cents % 10 {
                0 => writeln!(file, r#""amount":{whole}.{}}}"#, cents % 100 / 10)?,
                _ => writeln!(file, r#""amount":{whole}.{:02}}}"#, cents % 100)?,
            }
            large_amounts += u64::from(cents > LARGE_CENTS);
            users[user] = true;
            windows.entry(millis / WINDOW_MILLIS).or_insert_with(|| vec![false; PAGES])[page] = true;
        }
        close(file, number)?;
    }
    let count = |seen: &[bool]| seen.iter().filter(|seen| **seen).count();
    let pages: BTreeMap<_, _> = windows.iter().map(|(window, pages)| (window, count(pages))).collect();
    println!(
        "{}",
        serde_json::json!({"large_amounts": large_amounts, "users": count(&users), "pages_by_window": pages})
    );
    Ok(())
}
