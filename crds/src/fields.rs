//! Checks of a single field, whose refusals name it.

use std::time::Duration;

use crate::{Refusal, interval, rules};

pub fn check_count(place: &str, count: Option<u32>, most: u32) -> Result<(), Refusal> {
    match count {
        Some(count) if count == 0 || count > most => {
            Err(Refusal::new(place, format!("{count} is not from 1 to {most}.")))
        }
        _ => Ok(()),
    }
}

pub fn read_interval(place: &str, text: &str) -> Result<Duration, Refusal> {
    interval::parse(text).map_err(|problem| Refusal::new(place, problem))
}

pub fn read_positive_interval(place: &str, text: Option<&str>) -> Result<Option<Duration>, Refusal> {
    match text.map(|text| read_interval(place, text)).transpose()? {
        Some(Duration::ZERO) => Err(Refusal::new(place, rules::LONGER_THAN_ZERO)),
        interval => Ok(interval),
    }
}
