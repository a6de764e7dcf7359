//! The rows that a join of two streams remembers, in order of key and time.
//!
//! In a checkpoint a row's key is the join key, a byte for the side, and its time and sequence number as encoded
//! times. Its value is a byte that says whether it has matched, and the encoded row.

use std::ops::RangeInclusive;

use rillway_core::entries::{Due, Entries, Entry};
use rillway_core::key_group::KeyGroup;
use rillway_core::operator::Watermark;
use rillway_core::row::{self, TIME_BYTES};
use rillway_core::state::{StateStore, StoredValue};
use rillway_core::{CHUNK_ROWS, Result};

use super::timeline::{Moment, Timeline};
use crate::BLOCK_OVERHEAD;
use crate::due_queue::DueQueue;
use crate::key_table::Slot;
use crate::shared_keys::SharedKeys;
use crate::state;

/// Stands for a null time: such a row is in no time range, and never expires.
pub const NO_TIME: i64 = i64::MAX;

/// By side: a row expires when the watermark is this many milliseconds past its time.
pub type Lifetimes = [Option<i64>; 2];

#[derive(Clone, Copy, Debug)]
pub struct RowId {
    key: Slot,
    moment: Moment,
}

/// A row as its entry's value.
pub struct Remembered(Box<[u8]>);

impl Remembered {
    pub fn has_matched(&self) -> bool {
        self.0[0] != 0
    }

    pub fn row(&self) -> &[u8] {
        &self.0[1..]
    }

    /// With its share of a timeline that is half full.
    fn memory_bytes(&self) -> usize {
        self.0.len() + BLOCK_OVERHEAD + 2 * size_of::<(Moment, Self)>()
    }
}

/// Sides are numbered: 0 is the left and 1 the right.
pub struct Sides {
    store: Box<dyn StateStore>,
    encoder: Encoder,
    hot: Hot,
    /// Rows that are due, and have yet to be handed out. The next is the last.
    expired: Vec<(usize, RowId)>,
    /// Past that of every row in memory, and so of every row of a key that is.
    next_sequence: i64,
}

#[derive(Default)]
struct Hot {
    keys: SharedKeys,
    /// By the key's slot, and by side.
    timelines: Vec<[Timeline<Remembered>; 2]>,
    /// It may name rows that have gone.
    expiring: DueQueue<(usize, RowId)>,
    rows: u64,
    row_bytes: usize,
}

impl Sides {
    pub fn new(store: Box<dyn StateStore>, lifetimes: Lifetimes) -> Self {
        let encoder = Encoder { lifetimes, key: Vec::new() };
        Self { store, encoder, hot: Hot::default(), expired: Vec::new(), next_sequence: 0 }
    }

    pub fn adopt(&mut self, entries: &Entries) -> Result<()> {
        for entry in entries.iter() {
            let (key, side, moment) = decode(entry)?;
            self.next_sequence = self.next_sequence.max(moment.1 + 1);
            self.hot.hold(side, key, moment, entry.due, Remembered(entry.value.into()));
        }
        Ok(())
    }

    /// Brings back the spilled rows of these keys. No other method may be given a key before this one.
    pub fn fetch<'a>(&mut self, keys: impl Iterator<Item = &'a [u8]>) -> Result<()> {
        let spilled = self.hot.keys.fetch(&mut *self.store, keys)?;
        self.adopt(&spilled)
    }

    pub fn insert(
        &mut self,
        side: usize,
        key: &[u8],
        time: i64,
        row: &[u8],
        has_matched: bool,
    ) -> Result<()> {
        let (moment, value) = ((time, self.next_sequence), [&[u8::from(has_matched)], row].concat());
        self.next_sequence += 1;
        let entry = self.encoder.entry(side, key, moment, &value);
        let due = entry.due;
        self.store.put(entry)?;
        self.hot.hold(side, key, moment, due, Remembered(value.into()));
        Ok(())
    }

    /// The rows of a key within a range of times, after the row `after` if that is given.
    pub fn matching(
        &self,
        side: usize,
        key: &[u8],
        times: &RangeInclusive<i64>,
        after: Option<RowId>,
    ) -> impl Iterator<Item = (RowId, &[u8])> {
        let first = after.map_or((*times.start(), 0), |RowId { moment, .. }| (moment.0, moment.1 + 1));
        let last = (*times.end(), i64::MAX);
        self.hot.keys.table.find(key).into_iter().flat_map(move |key| {
            let rows = self.hot.timelines[key as usize][side].range(first..=last);
            rows.map(move |(moment, row)| (RowId { key, moment }, row.row()))
        })
    }

    pub fn mark_matched(&mut self, side: usize, RowId { key, moment }: RowId) -> Result<()> {
        match self.hot.timelines[key as usize][side].get_mut(moment) {
            Some(row) if !row.has_matched() => {
                row.0[0] = 1;
                self.store.put(self.encoder.entry(side, self.hot.keys.table.key(key), moment, &row.0))
            }
            _ => Ok(()),
        }
    }

    /// Removes a row before it is due, unless it has gone already.
    pub fn release(&mut self, side: usize, id: RowId) -> Result<Option<Remembered>> {
        if self.hot.timelines[id.key as usize][side].get_mut(id.moment).is_some() {
            let Entry { group, key, due, .. } =
                self.encoder.entry(side, self.hot.keys.table.key(id.key), id.moment, &[]);
            self.store.delete(group, key, due)?;
        }
        Ok(self.hot.remove(side, id))
    }

    /// By side: a chunk of the rows that the watermark has passed. The caller takes all.
    pub fn take_expired(&mut self, watermark: Watermark) -> Result<Option<[Vec<Remembered>; 2]>> {
        if self.expired.is_empty() {
            self.expired = self.hot.expiring.take_due(watermark);
            self.expired.reverse();
        }
        let mut rows = [Vec::new(), Vec::new()];
        if !self.expired.is_empty() {
            for (side, id) in self.expired.drain(self.expired.len().saturating_sub(CHUNK_ROWS)..).rev() {
                rows[side].extend(self.hot.remove(side, id));
            }
            return Ok(Some(rows));
        }
        let spilled = self.store.take_due(watermark)?;
        for entry in spilled.iter() {
            rows[decode(entry)?.1].push(Remembered(entry.value.into()));
        }
        Ok((!spilled.is_empty()).then_some(rows))
    }

    pub fn spill_if_full(&mut self) -> Result<()> {
        if self.memory_bytes() <= self.store.room() {
            return Ok(());
        }
        let Hot { keys, timelines, .. } = std::mem::take(&mut self.hot);
        for (slot, sides) in (0..).zip(timelines) {
            for (side, timeline) in sides.iter().enumerate() {
                for (moment, row) in timeline.range((i64::MIN, 0)..=(NO_TIME, i64::MAX)) {
                    self.store
                        .spill(self.encoder.entry(side, keys.table.key(slot), moment, &row.0), false)?;
                }
            }
        }
        Ok(())
    }

    pub fn len(&self) -> u64 {
        self.hot.rows + self.store.spilled_entries()
    }

    pub fn memory_bytes(&self) -> usize {
        let Hot { keys, timelines, expiring, row_bytes, .. } = &self.hot;
        // A list starts with room for four rows.
        let lists = keys.table.len() * (4 * size_of::<(Moment, Remembered)>() + BLOCK_OVERHEAD);
        let slots = timelines.capacity() * size_of::<[Timeline<Remembered>; 2]>();
        keys.memory_bytes() + expiring.memory_bytes() + slots + lists + row_bytes
    }
}

impl Hot {
    fn hold(&mut self, side: usize, key: &[u8], moment: Moment, due: Due, row: Remembered) {
        let key = self.keys.retain(key);
        self.timelines.resize_with(self.keys.table.slot_limit(), Default::default);
        (self.rows, self.row_bytes) = (self.rows + 1, self.row_bytes + row.memory_bytes());
        self.timelines[key as usize][side].insert(moment, row);
        self.expiring.push(due, (side, RowId { key, moment }));
    }

    fn remove(&mut self, side: usize, RowId { key, moment }: RowId) -> Option<Remembered> {
        let row = self.timelines[key as usize][side].remove(moment)?;
        self.keys.release(key);
        (self.rows, self.row_bytes) = (self.rows - 1, self.row_bytes - row.memory_bytes());
        Some(row)
    }
}

struct Encoder {
    lifetimes: Lifetimes,
    key: Vec<u8>,
}

impl Encoder {
    fn entry<'a>(
        &'a mut self,
        side: usize,
        key: &[u8],
        (time, sequence): Moment,
        value: &'a [u8],
    ) -> Entry<'a> {
        self.key.clear();
        for part in [key, &[side as u8], &row::time_prefix(time), &row::time_prefix(sequence)] {
            self.key.extend_from_slice(part);
        }
        Entry { group: KeyGroup::of(key), key: &self.key, value, due: due(time, self.lifetimes[side]) }
    }
}

fn due(time: i64, lifetime: Option<i64>) -> Due {
    lifetime.filter(|_| time != NO_TIME).map_or(Due::NEVER, |lifetime| Due::at(time).delayed(lifetime))
}

/// An entry's join key, side and moment.
fn decode(entry: Entry<'_>) -> Result<(&[u8], usize, Moment)> {
    let parts = || {
        let (key, sequence) = entry.key.split_last_chunk::<TIME_BYTES>()?;
        let (key, time) = key.split_last_chunk::<TIME_BYTES>()?;
        let (side, key) = key.split_last().filter(|(side, _)| **side < 2 && !entry.value.is_empty())?;
        Some((key, usize::from(*side), (row::leading_time(time)?, row::leading_time(sequence)?)))
    };
    parts().ok_or_else(|| state::misshapen("join"))
}

/// Gives stored rows the columns and the lifetimes that each side has now.
pub fn convert(stored: &[Vec<StoredValue>; 2], lifetimes: Lifetimes, entries: &Entries) -> Result<Entries> {
    let (mut sides, mut converted) = ([Entries::default(), Entries::default()], Entries::default());
    for entry in entries.iter() {
        let (_, side, (time, _)) = decode(entry)?;
        sides[side].push(Entry { due: due(time, lifetimes[side]), ..entry });
    }
    for (stored, entries) in stored.iter().zip(&sides) {
        state::narrow_entries(stored, 1, entries)?.iter().for_each(|entry| converted.push(entry));
    }
    Ok(converted)
}
