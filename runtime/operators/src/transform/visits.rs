//! The conversation with a processor: starts visits while it has room, and takes in what it says.

use std::collections::BTreeSet;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::TimestampMicrosecondType;
use rillway_core::entries::Due;
use rillway_core::key_group::KeyGroup;
use rillway_core::notes::{Kind, Notes};
use rillway_core::operator::{Origin, Output, StateMetrics, Watermark};
use rillway_core::text::iso_millis;
use rillway_core::user_code::{Calls, Reply, Session};
use rillway_core::{CHUNK_ROWS, Error, Result, batch_time};

use super::Transform;
use super::backlog::{Backlog, Work};
use super::layout::{self, TIMERS};
use super::shelves::{Address, Shelves};
use super::variables::{Variables, Visit, due_of_timer};
use crate::key_table::Slot;

/// A synchronous processor has the next message waiting when it ends one.
const KEYS_IN_A_MESSAGE: usize = 2048;
const MESSAGES_AT_ONCE: usize = 2;
/// What an asynchronous real-time visit holds of its key's state grows stale with its TTL.
const ROWS_IN_A_SLOW_VISIT: usize = 64;

pub struct Visits {
    pub plan: Transform,
    pub real_time: bool,
    pub session: Box<dyn Session>,
    pub shelves: Shelves,
    pub backlog: Backlog,
    variables: Variables,
    /// The input's, and the last that was passed on.
    pub watermark: Watermark,
    pub sent_watermark: Watermark,
    /// While timers fire: the time by which they do, and those that were registered meanwhile and are due already.
    firing: Option<(Due, BTreeSet<(Address, usize)>)>,
    /// What stayed in memory at the last spill.
    unspillable_bytes: usize,
    pub metrics: StateMetrics,
    pub has_worked: bool,
}

pub fn now() -> i64 {
    batch_time::micros().div_euclid(1000)
}

impl Visits {
    pub fn new(
        plan: &Transform,
        real_time: bool,
        session: Box<dyn Session>,
        shelves: Shelves,
        watermark: Watermark,
    ) -> Self {
        Self {
            plan: plan.clone(),
            real_time,
            session,
            shelves,
            backlog: Backlog::default(),
            variables: Variables::new(&plan.declarations),
            watermark,
            sent_watermark: watermark,
            firing: None,
            unspillable_bytes: 0,
            metrics: StateMetrics::default(),
            has_worked: false,
        }
    }

    /// Starts what it can, and waits until no more than so much work is unfinished.
    pub fn work_down_to(&mut self, unfinished: usize, out: &mut dyn Output) -> Result<()> {
        loop {
            self.dispatch()?;
            let reply = match self.backlog.unfinished > unfinished {
                true => Some(self.session.wait()?),
                false => self.session.poll(self.backlog.visits > 0)?,
            };
            let Some(reply) = reply else { return Ok(()) };
            self.hear(reply, out)?;
        }
    }

    /// Until `end_firing`, a timer that is registered for this time or before does not count as due.
    pub fn begin_firing(&mut self, time: Due) {
        self.firing = Some((time, BTreeSet::new()));
    }

    pub fn end_firing(&mut self) -> Result<()> {
        for (address, key_length) in self.firing.take().map(|(_, postponed)| postponed).unwrap_or_default() {
            let key = &address[..key_length];
            self.shelves.fetch([key].into_iter())?;
            if self.shelves.get(&address).is_some() {
                let time = layout::timer_time(&address[key_length + TIMERS.len()..])?;
                self.shelves.put(key, address.clone(), &[], due_of_timer(time));
                self.shelves.log(key, &address)?;
            }
            self.spill_if_full()?;
        }
        Ok(())
    }

    pub fn spill_if_full(&mut self) -> Result<()> {
        if self.shelves.memory_bytes() <= self.shelves.store.room().max(2 * self.unspillable_bytes) {
            return Ok(());
        }
        // A micro-batch's backlog may have every key. In real-time mode a spilled timer would join it again.
        let (backlog, real_time) = (&self.backlog, self.real_time);
        self.shelves.spill(|key| backlog.line_of(key).is_some_and(|line| real_time || line.started > 0))?;
        self.unspillable_bytes = self.shelves.memory_bytes();
        Ok(())
    }

    fn dispatch(&mut self) -> Result<()> {
        let (most_visits, most_started, rows_each) = match (self.plan.declarations.is_async, self.real_time) {
            (true, true) => (self.plan.most_keys_at_once, usize::MAX, ROWS_IN_A_SLOW_VISIT),
            (true, false) => (self.plan.most_keys_at_once, usize::MAX, usize::MAX),
            (false, _) => (MESSAGES_AT_ONCE * KEYS_IN_A_MESSAGE, MESSAGES_AT_ONCE * CHUNK_ROWS, usize::MAX),
        };
        while self.backlog.has_ready()
            && self.backlog.visits < most_visits
            && self.backlog.started < most_started
        {
            let (mut slots, full) = (Vec::new(), self.backlog.started + CHUNK_ROWS);
            while slots.len() < KEYS_IN_A_MESSAGE
                && self.backlog.visits < most_visits
                && self.backlog.started < full
                && let Some(slot) = self.backlog.start_visit(rows_each)
            {
                slots.push(slot);
            }
            self.call(&slots)?;
        }
        Ok(())
    }

    fn call(&mut self, slots: &[Slot]) -> Result<()> {
        self.shelves.fetch(slots.iter().map(|slot| self.backlog.key(*slot)))?;
        let (now, mut notes, mut work) = (now(), Notes::default(), Vec::<Work>::new());
        for &slot in slots {
            let (visit, line) =
                (Visit { number: slot, key: self.backlog.key(slot), now }, self.backlog.line(slot));
            let (first, timer) = (line.work[0], layout::timer_item(line.work[0].item));
            let start = match first.kind {
                // An earlier call has deleted it.
                Kind::Timer if self.shelves.get(&layout::timer_address(visit.key, first.item)).is_none() => {
                    self.backlog.finish(slot, 1);
                    continue;
                }
                Kind::Timer => visit.note(Kind::Timer, 0, visit.key, &timer),
                kind => visit.note(kind, line.started as u32, &[], &[]),
            };
            self.variables.send(&self.shelves, visit, &mut notes);
            notes.push(start);
            work.extend(line.work.iter().take(line.started));
        }
        if work.is_empty() {
            return Ok(());
        }
        let rows = self.backlog.rows_of(work.into_iter())?;
        self.session.call(Calls { now, watermark: self.watermark.0.max(0), notes, rows })
    }

    fn hear(&mut self, Reply { notes, rows }: Reply, out: &mut dyn Output) -> Result<()> {
        let (now, mut answers, mut origin) = (now(), Notes::default(), None);
        for note in notes.iter() {
            let note = note?;
            if matches!(note.kind, Kind::Step | Kind::Done) {
                origin = origin.or_else(|| self.backlog.origin_of(note.visit));
                self.end_call(note.visit, note.kind)?;
                continue;
            }
            let (key, line) = self.backlog.visit(note.visit)?;
            let visit = Visit { number: note.visit, key, now };
            match note.kind {
                Kind::LookUp | Kind::Peek | Kind::Page => {
                    self.variables.answer(&self.shelves, visit, note, &mut answers)?
                }
                _ => self.variables.change(&mut self.shelves, visit, note, &mut line.touched)?,
            }
        }
        if !answers.0.is_empty() {
            self.session.answer(answers)?;
        }
        if let Some(rows) = rows {
            let origin = origin.or_else(|| self.backlog.oldest()?.origin.clone());
            self.emit(&rows, &origin, out)?;
        }
        self.spill_if_full()
    }

    fn end_call(&mut self, slot: Slot, kind: Kind) -> Result<()> {
        let (key, line) = self.backlog.visit(slot)?;
        let count = if kind == Kind::Step { 1 } else { line.started };
        for work in line.work.iter().take(count) {
            if work.kind == Kind::Timer {
                let address = Address::from(layout::timer_address(key, work.item));
                self.shelves.remove(&address);
                line.touched.push(address);
            } else if let Some(number) = work.stored {
                let address = layout::waiting_address(key, number);
                self.shelves.store.delete(KeyGroup::of(key), &address, Due::NEVER)?;
                self.metrics.rows_removed += 1;
            }
        }
        line.touched.sort_unstable();
        line.touched.dedup();
        for address in line.touched.drain(..) {
            if let Some((time, postponed)) = &mut self.firing
                && address[key.len()..].starts_with(TIMERS)
                && self.shelves.get(&address).is_some_and(|timer| timer.due <= *time)
            {
                self.shelves.put(key, address.clone(), &[], time.delayed(1));
                postponed.insert((address.clone(), key.len()));
            }
            match self.shelves.log(key, &address)? {
                true => self.metrics.rows_updated += 1,
                false => self.metrics.rows_removed += 1,
            }
        }
        self.backlog.finish(slot, count);
        self.has_worked = true;
        Ok(())
    }

    fn emit(&self, rows: &RecordBatch, origin: &Origin, out: &mut dyn Output) -> Result<()> {
        if let Some(column) = self.plan.output_time
            && let Some(time) =
                arrow::compute::min(rows.column(column).as_primitive::<TimestampMicrosecondType>())
            && time <= self.sent_watermark.micros()
        {
            return Err(Error::bad_data(format!(
                "the processor gave a row whose `{}` is {}, and the watermark has reached {}. Give each row a time after \
                 the watermark, such as its input's or its timer's.",
                self.plan.output.field(column).name(),
                iso_millis(time.div_euclid(1000)),
                iso_millis(self.sent_watermark.0)
            ))
            .at(format_args!("{}.eventTimeColumn", self.plan.place)));
        }
        let mut starts = (0..rows.num_rows()).step_by(CHUNK_ROWS);
        starts.try_for_each(|start| {
            out.batch_from(rows.slice(start, CHUNK_ROWS.min(rows.num_rows() - start)), origin)
        })
    }
}
