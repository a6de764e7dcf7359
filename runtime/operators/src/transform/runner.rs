//! Turns a task's events into work for the processor.
//!
//! A micro-batch's rows wait for its barrier, on disk if they are many, since a key gets them all in one call. In
//! real-time mode they go at once. There an asynchronous processor is never waited for at a barrier: the rows that it has
//! not finished go into the checkpoint.

use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use arrow::array::{Array, AsArray, BinaryArray, RecordBatch};
use arrow::datatypes::TimestampMicrosecondType;
use rillway_core::entries::{Due, Entry};
use rillway_core::key_group::{KeyGroup, KeyGroups};
use rillway_core::notes::Kind;
use rillway_core::operator::{Operator, OperatorContext, Output, Pause, SavedState, StateMetrics, Watermark};
use rillway_core::table::Tables;
use rillway_core::user_code::ProcessorContext;
use rillway_core::{CHUNK_ROWS, Result, row, types};
use rillway_crds::python::TimeMode;

use super::Transform;
use super::backlog::Arrival;
use super::layout::{self, AT_ONCE, TIMERS, WAITING};
use super::shelves::{Address, Shelves};
use super::visits::{Visits, now};
use crate::expression::{batch_of, evaluate};

/// With more unfinished rows than this, an asynchronous processor slows its input.
const MOST_UNFINISHED: usize = 2 * CHUNK_ROWS;
/// A synchronous one has its next rows waiting, rather than a round trip between chunks. A barrier waits for them.
const MOST_AHEAD: usize = 256;
const ROWS_FOR_AN_INDEX_ENTRY: usize = 16;
/// How often a processor that owes a reply is checked for silence.
const WATCH_INTERVAL: Duration = Duration::from_secs(1);
/// At a stop. The rows that are then unfinished go into the checkpoint.
const TIME_TO_FINISH: Duration = Duration::from_secs(2);

pub struct Runner {
    visits: Visits,
    /// Until the first event.
    opening: Option<Opening>,
    /// How much work may be unfinished when an event has been handled.
    slack: usize,
    next_stored: NonZeroU64,
    has_overflowed: bool,
    /// Whether the input has told a watermark that has not been passed on.
    owes_watermark: bool,
}

struct Opening {
    /// Present if the initial state is yet to be loaded.
    tables: Option<Tables>,
    groups: KeyGroups,
}

impl Runner {
    pub fn start(plan: &Transform, mut context: OperatorContext) -> Result<Self> {
        let restored = context.take_state()?;
        let mut shelves = Shelves::new(restored.store);
        restored.entries.into_iter().try_for_each(|entries| shelves.adopt(&entries))?;
        let session = plan.processor.start(ProcessorContext {
            real_time: context.real_time,
            keys: types::columns_ddl(plan.input.project(&plan.keys)?.fields()),
            input_keys: &plan.keys,
            initial_keys: plan.initial.as_ref().map_or(&[], |initial| &initial.keys),
            input: &plan.input,
            output: &plan.output,
        })?;
        Ok(Self {
            visits: Visits::new(plan, context.real_time, session, shelves, restored.watermark),
            opening: Some(Opening {
                tables: restored.is_new.then_some(context.tables),
                groups: restored.groups,
            }),
            slack: match (context.real_time, plan.declarations.is_async) {
                (true, true) => MOST_UNFINISHED,
                (true, false) => MOST_AHEAD,
                (false, _) => 0,
            },
            next_stored: NonZeroU64::MIN,
            has_overflowed: false,
            owes_watermark: false,
        })
    }
}

impl Operator for Runner {
    fn on_batch(&mut self, batch: RecordBatch, out: &mut dyn Output) -> Result<()> {
        let started = Instant::now();
        self.open(out)?;
        self.admit(&batch, out)?;
        let Visits { real_time, shelves, backlog, .. } = &self.visits;
        if *real_time {
            self.visits.work_down_to(self.slack, out)?;
        } else if shelves.memory_bytes() + backlog.memory_bytes() > shelves.store.room() {
            self.make_room()?;
        }
        self.visits.metrics.update_micros += started.elapsed().as_micros() as u64;
        Ok(())
    }

    fn on_watermark(&mut self, watermark: Watermark, out: &mut dyn Output) -> Result<()> {
        if watermark == Watermark::UNBOUNDED {
            return out.watermark(watermark);
        }
        self.open(out)?;
        (self.visits.watermark, self.owes_watermark) = (self.visits.watermark.max(watermark), true);
        if !self.visits.real_time {
            return Ok(());
        }
        self.fire_timers(out)?;
        self.pass_watermark(out)
    }

    fn on_pause(&mut self, out: &mut dyn Output) -> Result<Pause> {
        if !self.visits.real_time {
            return self.visits.session.poll(false).map(|_| Pause::default());
        }
        self.open(out)?;
        self.visits.work_down_to(self.slack, out)?;
        self.fire_timers(out)?;
        self.pass_watermark(out)?;
        let (due, time) = (self.visits.shelves.first_due()?, self.time());
        let timer = match self.visits.plan.time_mode {
            _ if due <= time => Some(Duration::ZERO),
            TimeMode::ProcessingTime if !due.is_never() => {
                Some(Duration::from_millis(due.0.abs_diff(time.0)))
            }
            _ => None,
        };
        let watch = (self.visits.backlog.visits > 0).then_some(WATCH_INTERVAL);
        // A wait does not follow the system's clock when that is set.
        let longest = timer.map(|timer| timer.min(WATCH_INTERVAL)).or(watch);
        Ok(Pause { has_worked: std::mem::take(&mut self.visits.has_worked), longest })
    }

    fn on_stop(&mut self, out: &mut dyn Output) -> Result<()> {
        self.open(out)?;
        let started = Instant::now();
        loop {
            self.visits.work_down_to(self.slack, out)?;
            if self.visits.backlog.unfinished == 0 || started.elapsed() >= TIME_TO_FINISH {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    fn on_barrier(&mut self, out: &mut dyn Output) -> Result<Option<SavedState>> {
        let started = Instant::now();
        self.open(out)?;
        if self.visits.real_time && self.visits.plan.declarations.is_async {
            self.store_waiting(true)?;
        } else if self.visits.real_time {
            self.visits.work_down_to(0, out)?;
        } else {
            self.run_batch(out)?;
            self.visits.metrics.update_micros += started.elapsed().as_micros() as u64;
            self.fire_timers(out)?;
        }
        self.pass_watermark(out)?;
        let Visits { plan, shelves, backlog, watermark, metrics, .. } = &mut self.visits;
        let metrics = StateMetrics {
            rows_total: shelves.entries() + backlog.unfinished as u64,
            memory_bytes: shelves.memory_bytes() as u64,
            ..std::mem::take(metrics)
        };
        let alarm = match plan.time_mode {
            _ if backlog.unfinished > 0 => AT_ONCE,
            TimeMode::ProcessingTime => shelves.first_due()?,
            _ => Due::NEVER,
        };
        Ok(Some(SavedState { watermark: *watermark, metrics, alarm }))
    }
}

impl Runner {
    /// Loads the initial state, or takes up the rows that the last run left unfinished.
    fn open(&mut self, out: &mut dyn Output) -> Result<()> {
        let Some(Opening { tables, groups }) = self.opening.take() else { return Ok(()) };
        if let Some((initial, tables)) = self.visits.plan.initial.clone().zip(tables) {
            let rows = (initial.rows)(&tables)?;
            let keys = row::encode_keys(rows.project(&initial.keys)?.columns(), rows.num_rows())?;
            let own = (0..).zip(keys.iter().flatten()).filter(|(_, key)| groups.contains(KeyGroup::of(key)));
            let arrival =
                Arrival { kind: Kind::Initial, rows: Some(rows), hold: Watermark::NONE, origin: None };
            self.visits.backlog.add(arrival, own.map(|(row, key)| (key, row, None)));
            self.visits.work_down_to(0, out)?;
        }
        while self.visits.shelves.recall(AT_ONCE)? {}
        self.resume_waiting(true)?;
        let next_timer = self.visits.shelves.first_due()?;
        if self.visits.backlog.unfinished > 0 || self.hold_for(next_timer) < self.visits.watermark {
            // They held the watermark back, to a time that is not known. The input will not tell it again.
            (self.visits.sent_watermark, self.owes_watermark) = (Watermark::NONE, self.visits.real_time);
        }
        self.visits.work_down_to(self.slack, out)
    }

    fn admit(&mut self, batch: &RecordBatch, out: &dyn Output) -> Result<()> {
        let Visits { plan, backlog, watermark, metrics, .. } = &mut self.visits;
        let times = plan.event_time.as_ref().map(|time| evaluate(time, batch)).transpose()?;
        let times = times.as_ref().map(|times| times.as_primitive::<TimestampMicrosecondType>());
        let is_late = |row: usize| {
            times.is_some_and(|times| times.is_valid(row) && times.value(row) <= watermark.micros())
        };
        let (keys, before) = (batch.column(0).as_binary::<i32>(), backlog.unfinished);
        let rows = batch_of(&plan.input, batch.columns()[1..].to_vec(), batch.num_rows())?;
        backlog.add(
            Arrival { kind: Kind::Input, rows: Some(rows), hold: *watermark, origin: out.origin() },
            (0..batch.num_rows()).filter(|row| !is_late(*row)).map(|row| (keys.value(row), row as i64, None)),
        );
        metrics.rows_dropped_by_watermark += (batch.num_rows() - (backlog.unfinished - before)) as u64;
        Ok(())
    }

    /// Within a micro-batch. The state goes first, since a key is spilled whole or not at all.
    fn make_room(&mut self) -> Result<()> {
        self.visits.shelves.spill(|_| false)?;
        if self.has_overflowed || self.visits.backlog.memory_bytes() > self.visits.shelves.store.room() / 2 {
            self.store_waiting(false)?;
            (self.visits.backlog, self.has_overflowed) = (Default::default(), true);
        }
        Ok(())
    }

    fn run_batch(&mut self, out: &mut dyn Output) -> Result<()> {
        if self.has_overflowed {
            self.make_room()?;
            self.has_overflowed = false;
            while self.visits.shelves.recall(AT_ONCE)? {
                self.resume_waiting(false)?;
                self.visits.work_down_to(0, out)?;
            }
        }
        self.visits.work_down_to(0, out)
    }

    /// Makes an entry of each unfinished row that has none: in the checkpoint, or else only on disk.
    fn store_waiting(&mut self, is_logged: bool) -> Result<()> {
        let Visits { backlog, shelves, .. } = &mut self.visits;
        if backlog.unfinished == 0 {
            return Ok(());
        }
        let mut places = Vec::new();
        for slot in backlog.slots() {
            let work = backlog.line(slot).work.iter().enumerate();
            places.extend(
                work.filter(|(_, work)| work.kind == Kind::Input && work.stored.is_none())
                    .map(|(at, _)| (slot, at)),
            );
        }
        for places in places.chunks(CHUNK_ROWS) {
            let Some(rows) =
                backlog.rows_of(places.iter().map(|(slot, at)| backlog.line(*slot).work[*at]))?
            else {
                continue;
            };
            let rows: BinaryArray = row::encode_values(rows.columns(), rows.num_rows())?;
            for (&(slot, at), row) in places.iter().zip(rows.iter().flatten()) {
                let (key, number) = (backlog.key(slot), self.next_stored);
                let (address, value) = (layout::waiting_address(key, number), layout::value_of(key, row));
                // A key comes back whole, so the index need only weigh it.
                let due = if is_logged || at % ROWS_FOR_AN_INDEX_ENTRY == 0 { AT_ONCE } else { Due::NEVER };
                let entry = Entry { group: KeyGroup::of(key), key: &address, value: &value, due };
                if is_logged {
                    shelves.store.put(entry)?
                } else {
                    shelves.store.spill(entry, false)?
                }
                backlog.line_mut(slot).work[at].stored = Some(number);
                self.next_stored = number.saturating_add(1);
            }
        }
        Ok(())
    }

    /// Turns those entries, of the keys that are in memory, back into work.
    fn resume_waiting(&mut self, are_logged: bool) -> Result<()> {
        let Visits { plan, backlog, shelves, .. } = &mut self.visits;
        let mut waiting = Vec::new();
        while let Some((first, key_length)) = shelves.take_due(AT_ONCE) {
            let prefix = &first[..key_length + WAITING.len()];
            let items: Vec<Vec<u8>> = shelves.under(prefix, &[]).map(|(item, _)| item.to_vec()).collect();
            for item in items {
                let number = NonZeroU64::new(layout::number_of(&item)?).unwrap_or(NonZeroU64::MIN);
                self.next_stored = self.next_stored.max(number.saturating_add(1));
                let cell = shelves.remove(&[prefix, &item].concat());
                waiting.extend(cell.map(|cell| (first.clone(), key_length, number, cell.row)));
            }
        }
        let types: Vec<_> = plan.input.fields().iter().map(|field| field.data_type().clone()).collect();
        for waiting in waiting.chunks(CHUNK_ROWS) {
            let columns = row::decode(&types, waiting.iter().map(|(.., row)| &**row))?;
            let rows = Some(batch_of(&plan.input, columns, waiting.len())?);
            backlog.add(
                Arrival { kind: Kind::Input, rows, hold: Watermark::NONE, origin: None },
                (0..).zip(waiting).map(|(row, (address, length, number, _))| {
                    (&address[..*length], row, are_logged.then_some(*number))
                }),
            );
        }
        Ok(())
    }

    /// By which timers fire and entries expire.
    fn time(&self) -> Due {
        match self.visits.plan.time_mode {
            TimeMode::None => AT_ONCE,
            TimeMode::ProcessingTime => Due(now()),
            TimeMode::EventTime => Due(self.visits.watermark.0),
        }
    }

    /// Also drops the entries whose TTL has ended.
    fn fire_timers(&mut self, out: &mut dyn Output) -> Result<()> {
        let (started, time) = (Instant::now(), self.time());
        if self.visits.shelves.first_due()? > time {
            return Ok(());
        }
        self.visits.begin_firing(time);
        loop {
            let timers = self.take_due_timers(time)?;
            let Some(&(.., first)) = timers.first() else {
                self.visits.spill_if_full()?;
                if self.visits.shelves.recall(time)? { continue } else { break }
            };
            let hold = self.hold_for(Due(first));
            self.visits.backlog.add(
                Arrival { kind: Kind::Timer, rows: None, hold, origin: out.origin() },
                timers.iter().map(|(address, key_length, time)| (&address[..*key_length], *time, None)),
            );
            self.visits.work_down_to(self.slack, out)?;
        }
        self.visits.metrics.removal_micros += started.elapsed().as_micros() as u64;
        self.visits.end_firing()
    }

    fn take_due_timers(&mut self, time: Due) -> Result<Vec<(Address, usize, i64)>> {
        let (Visits { shelves, metrics, has_worked, .. }, mut timers) = (&mut self.visits, Vec::new());
        while timers.len() < CHUNK_ROWS
            && let Some((address, key_length)) = shelves.take_due(time)
        {
            match address[key_length..].strip_prefix(TIMERS).map(layout::timer_time).transpose()? {
                Some(time) => timers.push((address, key_length, time)),
                None => {
                    shelves.remove(&address);
                    shelves.log(&address[..key_length], &address)?;
                    (metrics.rows_removed, *has_worked) = (metrics.rows_removed + 1, true);
                }
            }
        }
        Ok(timers)
    }

    /// A timer may give a row of its own time, so the watermark stays short of that until it has run.
    fn hold_for(&self, timer: Due) -> Watermark {
        match self.visits.plan.time_mode {
            TimeMode::EventTime => self.visits.watermark.min(Watermark(timer.delayed(-1).0)),
            _ => self.visits.watermark,
        }
    }

    fn pass_watermark(&mut self, out: &mut dyn Output) -> Result<()> {
        let next_timer = if self.visits.real_time { self.visits.shelves.first_due()? } else { Due::NEVER };
        let free = self.hold_for(next_timer).min(self.visits.backlog.hold());
        let is_held = free < self.visits.watermark;
        if !self.owes_watermark || (is_held && free <= self.visits.sent_watermark) {
            return Ok(());
        }
        (self.visits.sent_watermark, self.owes_watermark) = (free, is_held);
        out.watermark(free)
    }
}
