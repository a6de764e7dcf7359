//! Watches a stream's event time, for one task.
//!
//! In micro-batch mode the driver turns the tasks' [`EventTimes`] into the next batch's watermark. In real-time
//! mode each task also keeps a watermark of its own: the least over its splits, so that a lagging split loses no rows.
//!
//! A quiet split would hold that back for ever. So the driver sends numbered marks, each with where the splits ended
//! and a watermark from before then. A split that is read from one mark to a much later one, with no row, is quiet,
//! and rises to the marks' watermarks. So is one whose rows stay at one time for far longer. No clock takes part, so a
//! stall cannot pass for quiet.

use std::collections::BTreeMap;
use std::time::Duration;

use arrow::array::{Array, AsArray};
use arrow::datatypes::TimestampMicrosecondType;
use rillway_core::operator::Watermark;
use serde::{Deserialize, Serialize};

/// How many marks it takes to show that a split is quiet.
pub const QUIET_MARKS: u64 = 4;
/// The same while it has rows. Their times may be in whole minutes, or follow one that ran ahead.
pub const STUCK_MARKS: u64 = 300;

/// The event times of some rows, in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventTimes {
    pub min: i64,
    pub max: i64,
    pub sum: f64,
    pub count: u64,
}

impl EventTimes {
    fn of(column: &dyn Array) -> Option<Self> {
        let times = column.as_primitive::<TimestampMicrosecondType>();
        let none = (i64::MAX, i64::MIN, 0);
        let add = |(min, max, sum): (i64, i64, i128), time: i64| {
            (min.min(time), max.max(time), sum + i128::from(time))
        };
        let (min, max, sum) = match times.nulls() {
            None => times.values().iter().copied().fold(none, add),
            Some(_) => times.iter().flatten().fold(none, add),
        };
        let count = (times.len() - times.null_count()) as u64;
        (count > 0).then(|| Self {
            min: min.div_euclid(1000),
            max: max.div_euclid(1000),
            sum: sum as f64 / 1000.0,
            count,
        })
    }

    pub fn merged(self, other: Option<Self>) -> Self {
        other.map_or(self, |other| Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            sum: self.sum + other.sum,
            count: self.count + other.count,
        })
    }

    /// The watermark that these rows justify.
    pub fn watermark(&self, delay: Duration) -> Watermark {
        Watermark(self.max.saturating_sub(i64::try_from(delay.as_millis()).unwrap_or(i64::MAX)))
    }
}

pub struct EventClock {
    delay: Duration,
    epoch: Option<EventTimes>,
    splits: BTreeMap<String, Split>,
    /// For rows that come from no one split: those of a range, and those after a shuffle.
    unsplit: Watermark,
    announced: Watermark,
}

struct Split {
    /// What its rows justify.
    own: Watermark,
    lifted: Watermark,
    /// Of its rows, and of `own`.
    rows: Motion,
    time: Motion,
}

#[derive(Clone, Copy)]
enum Motion {
    /// It has moved since the last mark was reached.
    Moving,
    /// The rows that moved it lie before this. A chunk may pass many marks, and those inside it show nothing.
    StillFrom(i64),
    /// The first mark at or after that offset.
    StillSince(u64),
}

impl Motion {
    /// Returns for how many marks it has been still.
    fn reach(&mut self, Reached { end, position, .. }: Reached, mark: u64) -> u64 {
        *self = match *self {
            Self::StillSince(first) => return mark.saturating_sub(first),
            Self::Moving if end < position => Self::StillFrom(position),
            // A split that was truncated has gone back.
            Self::StillFrom(offset) if end < offset => Self::StillFrom(offset.min(position)),
            Self::Moving | Self::StillFrom(_) => Self::StillSince(mark),
        };
        0
    }
}

/// A split that has been read to where it ended at a mark, or further.
#[derive(Clone, Copy)]
pub struct Reached<'a> {
    pub split: &'a str,
    pub end: i64,
    pub position: i64,
}

impl EventClock {
    pub fn new(delay: Duration) -> Self {
        let none = Watermark::NONE;
        Self { delay, epoch: None, splits: BTreeMap::new(), unsplit: none, announced: none }
    }

    /// All rows come from these splits, of which there may be none. A new one holds the watermark back from here on.
    pub fn follow<'a>(&mut self, splits: impl Iterator<Item = &'a String>) {
        self.unsplit = Watermark::UNBOUNDED;
        for split in splits {
            let new = Split {
                own: Watermark::NONE,
                lifted: Watermark::NONE,
                rows: Motion::Moving,
                time: Motion::Moving,
            };
            self.splits.entry(split.clone()).or_insert(new);
        }
    }

    /// Notes a chunk's times. They move the task's own watermark only if the chunk comes from one split.
    pub fn observe(&mut self, column: &dyn Array, split: Option<&str>) {
        let Some(times) = EventTimes::of(column) else { return };
        self.epoch = Some(times.merged(self.epoch));
        let watermark = times.watermark(self.delay);
        let Some(split) = split.and_then(|split| self.splits.get_mut(split)) else { return };
        split.rows = Motion::Moving;
        if watermark > split.own {
            (split.own, split.time) = (watermark, Motion::Moving);
        }
    }

    /// A split has been read up to the mark with this number, or with none, all input has.
    pub fn reach(&mut self, reached: Option<Reached>, mark: u64, watermark: Watermark) {
        let Some(reached) = reached else {
            self.unsplit = self.unsplit.max(watermark);
            return;
        };
        let Some(split) = self.splits.get_mut(reached.split) else { return };
        let (without_rows, without_time) = (split.rows.reach(reached, mark), split.time.reach(reached, mark));
        if without_rows >= QUIET_MARKS || without_time >= STUCK_MARKS {
            split.lifted = split.lifted.max(watermark);
        }
    }

    /// The task's own watermark, if it has changed since this last returned it. Only a new split sets it back.
    pub fn advance(&mut self) -> Option<Watermark> {
        let of_splits = self.splits.values().map(|split| split.own.max(split.lifted));
        let least = of_splits.fold(self.unsplit, Watermark::min);
        (std::mem::replace(&mut self.announced, least) != least).then_some(least)
    }

    pub fn announced(&self) -> Watermark {
        self.announced
    }

    /// The times seen since the last barrier.
    pub fn epoch(&self) -> Option<EventTimes> {
        self.epoch
    }

    pub fn end_epoch(&mut self) -> Option<EventTimes> {
        self.epoch.take()
    }
}
