//! The sessions that are in memory, and how new windows join them.

use std::collections::BTreeMap;

use arrow::array::ArrayRef;
use rillway_core::Result;
use rillway_core::entries::Due;
use rillway_core::operator::Watermark;
use rillway_crds::spec::OutputMode;

use super::Aggregate;
use super::accumulators::Accumulators;
use crate::due_queue::DueQueue;
use crate::key_table::Slot;
use crate::shared_keys::SharedKeys;
use crate::slot_set::SlotSet;

/// A stretch of one key's time, in microseconds.
#[derive(Clone, Copy)]
pub struct Window<'a> {
    pub key: &'a [u8],
    pub start: i64,
    pub end: i64,
}

#[derive(Clone, Copy)]
struct Session {
    key: Slot,
    start: i64,
    end: i64,
    /// The start under which a changelog holds it.
    logged_start: Option<i64>,
    /// Itself while it lives, and else the session that absorbed it, if one did.
    heir: Option<Slot>,
}

pub struct SessionTable {
    pub keys: SharedKeys,
    pub unsaved: SlotSet,
    by_start: BTreeMap<(Slot, i64), Slot>,
    /// By slot, as the accumulators are.
    sessions: Vec<Session>,
    free: Vec<Slot>,
    accumulators: Accumulators,
    /// Each live session, at or before its end. The time is corrected only when it comes up. None if none closes.
    closing: Option<DueQueue<Slot>>,
}

impl SessionTable {
    pub fn new(plan: &Aggregate) -> Result<Self> {
        Ok(Self {
            keys: SharedKeys::default(),
            unsaved: SlotSet::default(),
            by_start: BTreeMap::new(),
            sessions: Vec::new(),
            free: Vec::new(),
            accumulators: Accumulators::new(&plan.folds)?,
            closing: (plan.closes && plan.mode != OutputMode::Complete).then(DueQueue::default),
        })
    }

    /// Merges windows and their states in. Returns the sessions that others absorbed, which must be discarded.
    pub fn add(&mut self, windows: &[Window], states: &[ArrayRef]) -> Result<Vec<Slot>> {
        let mut absorbed = Vec::new();
        let placed: Vec<Slot> = windows.iter().map(|window| self.place(*window, &mut absorbed)).collect();
        let slots: Vec<Slot> = placed.into_iter().map(|slot| self.survivor(slot)).collect();
        self.merge(&slots, states)?;
        self.unsaved.extend(&slots, self.sessions.len());
        let heirs: Vec<Slot> = absorbed.iter().map(|slot| self.survivor(*slot)).collect();
        self.merge(&heirs, &self.states(&absorbed)?)?;
        Ok(absorbed)
    }

    /// Takes in sessions that a changelog holds already.
    pub fn adopt(&mut self, windows: &[Window], states: &[ArrayRef]) -> Result<()> {
        let mut open = |window: &Window| {
            let key = self.keys.retain(window.key);
            let slot = self.open(key, window.start, window.end);
            self.mark_logged(slot);
            slot
        };
        let slots: Vec<Slot> = windows.iter().map(&mut open).collect();
        self.merge(&slots, states)
    }

    /// The sessions that a window would join.
    pub fn reached_by(&self, Window { key, start, end }: Window) -> impl Iterator<Item = Slot> {
        self.keys.table.find(key).into_iter().flat_map(move |key| self.reached(key, start, end))
    }

    /// The latest first.
    fn reached(&self, key: Slot, start: i64, end: i64) -> impl Iterator<Item = Slot> {
        let earlier = self.by_start.range((key, i64::MIN)..=(key, end)).rev().map(|(_, slot)| *slot);
        earlier.take_while(move |slot| self.sessions[*slot as usize].end >= start)
    }

    /// Finds or makes the session that holds a window. It grows, and absorbs all that the window reaches.
    fn place(&mut self, Window { key, start, end }: Window, absorbed: &mut Vec<Slot>) -> Slot {
        let key = self.keys.retain(key);
        let (latest, earlier): (_, Vec<Slot>) = {
            let mut reached = self.reached(key, start, end);
            (reached.next(), reached.collect())
        };
        let Some(latest) = latest else { return self.open(key, start, end) };
        self.keys.release(key);

        let before = self.sessions[latest as usize];
        let mut start = start.min(before.start);
        for slot in earlier {
            let session = &mut self.sessions[slot as usize];
            (start, session.heir) = (start.min(session.start), Some(latest));
            self.by_start.remove(&(key, session.start));
            absorbed.push(slot);
        }
        if start < before.start {
            self.by_start.remove(&(key, before.start));
            self.by_start.insert((key, start), latest);
        }
        self.sessions[latest as usize] = Session { start, end: end.max(before.end), ..before };
        latest
    }

    fn open(&mut self, key: Slot, start: i64, end: i64) -> Slot {
        let slot = self.free.pop().unwrap_or(self.sessions.len() as Slot);
        let session = Session { key, start, end, logged_start: None, heir: Some(slot) };
        match self.sessions.get_mut(slot as usize) {
            Some(reused) => *reused = session,
            None => self.sessions.push(session),
        }
        self.by_start.insert((key, start), slot);
        self.closing.iter_mut().for_each(|closing| closing.push(Due::at(end), slot));
        slot
    }

    fn survivor(&self, mut slot: Slot) -> Slot {
        while let Some(heir) = self.sessions[slot as usize].heir.filter(|heir| *heir != slot) {
            slot = heir;
        }
        slot
    }

    /// The sessions that have ended, which must be discarded.
    pub fn take_due(&mut self, watermark: Watermark) -> Vec<Slot> {
        let Some(closing) = &mut self.closing else { return Vec::new() };
        let mut due = closing.take_due(watermark);
        due.retain(|&slot| match &mut self.sessions[slot as usize] {
            Session { heir: None, .. } => false,
            Session { end, .. } if !Due::at(*end).has_come(watermark) => {
                closing.push(Due::at(*end), slot);
                false
            }
            session => {
                session.heir = None;
                self.by_start.remove(&(session.key, session.start));
                true
            }
        });
        due
    }

    pub fn discard(&mut self, slots: &[Slot]) {
        for &slot in slots {
            self.sessions[slot as usize].heir = None;
            self.keys.release(self.sessions[slot as usize].key);
            self.unsaved.remove(slot);
        }
        self.accumulators.reset(slots);
        self.free.extend(slots);
    }

    fn merge(&mut self, slots: &[Slot], states: &[ArrayRef]) -> Result<()> {
        self.accumulators.resize(self.sessions.len());
        self.accumulators.merge(slots, states)
    }

    pub fn states(&self, slots: &[Slot]) -> Result<Vec<ArrayRef>> {
        self.accumulators.states(slots)
    }

    pub fn window(&self, slot: Slot) -> Window<'_> {
        let Session { key, start, end, .. } = self.sessions[slot as usize];
        Window { key: self.keys.table.key(key), start, end }
    }

    pub fn logged_start(&self, slot: Slot) -> Option<i64> {
        self.sessions[slot as usize].logged_start
    }

    pub fn mark_logged(&mut self, slot: Slot) {
        let session = &mut self.sessions[slot as usize];
        session.logged_start = Some(session.start);
    }

    pub fn live_slots(&self) -> Vec<Slot> {
        self.by_start.values().copied().collect()
    }

    pub fn len(&self) -> usize {
        self.by_start.len()
    }

    pub fn memory_bytes(&self) -> usize {
        // A tree's nodes are about half full.
        let ordered = self.len() * 2 * size_of::<((Slot, i64), Slot)>();
        let closing = self.closing.as_ref().map_or(0, DueQueue::memory_bytes);
        self.keys.memory_bytes()
            + self.sessions.capacity() * size_of::<Session>()
            + ordered
            + closing
            + self.accumulators.memory_bytes()
    }
}
