//! The checkpoint's records: reading them, and one run's writing.

use chrono::{DateTime, Utc};
use rillway_core::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use crate::control::{self, Creation};
use crate::location::Location;
use crate::record::{Kept, Record};
use crate::runs::Fence;

pub(crate) const LOG: &str = "log";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LogEntry<R> {
    /// The same as in its name, so that a copy in another slot is noticed.
    number: u64,
    run: u64,
    time: DateTime<Utc>,
    record: R,
}

pub async fn read(location: &Location, number: u64) -> Result<Option<Record>> {
    let name = control::numbered(LOG, number);
    match control::read::<LogEntry<Record>>(location, &name).await? {
        Some(entry) if entry.number != number => {
            Err(Error::damaged(format!("{location}/{name} is a copy of record {}. Delete it.", entry.number)))
        }
        entry => Ok(entry.map(|entry| entry.record)),
    }
}

/// The last record, and its number.
pub async fn head(location: &Location) -> Result<Option<(u64, Record)>> {
    let mut gone = None;
    while let Some(number) = control::last_number(location, LOG).await? {
        match read(location, number).await? {
            Some(record) => return Ok(Some((number, record))),
            // A driver at work has written a later one and deleted this.
            None if gone.replace(number) != Some(number) => {}
            None => return Err(location.missing(&control::numbered(LOG, number))),
        }
    }
    Ok(None)
}

/// The commits that the last record which is not damaged lists.
pub(crate) async fn surviving_commits(location: &Location) -> Result<Vec<Kept>> {
    let mut numbers = control::numbers(location, LOG).await?;
    numbers.sort_unstable();
    for number in numbers.into_iter().rev() {
        match read(location, number).await {
            Err(error) if error.kind() == ErrorKind::DamagedCheckpoint => {
                tracing::warn!("passing over a record: {error}")
            }
            Ok(None) => {}
            record => return Ok(record?.unwrap_or_default().kept),
        }
    }
    Ok(Vec::new())
}

/// One run's end of the log.
pub struct Log {
    pub fence: Fence,
    pub(crate) next: u64,
}

impl Log {
    pub fn location(&self) -> &Location {
        &self.fence.location
    }

    pub fn run(&self) -> u64 {
        self.fence.run
    }

    /// That of the record that is appended next.
    pub fn next_number(&self) -> u64 {
        self.next
    }

    /// Makes a record the head. After an error the record may or may not be, so only a new run may follow.
    ///
    /// Nothing may be published or deleted on its word until the fence has been checked.
    pub async fn append(&mut self, record: &Record) -> Result<()> {
        let name = control::numbered(LOG, self.next);
        let entry = LogEntry { number: self.next, run: self.run(), time: Utc::now(), record };
        if control::create(self.location(), &name, &entry).await? == Creation::Lost {
            return Err(Error::interrupted(format!("another driver wrote {}/{name}", self.location())));
        }
        self.next += 1;
        Ok(())
    }
}
