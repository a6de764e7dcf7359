//! One task's [`StateStore`]: a journal of its changes, and a disk that is opened when something is first spilled.

use std::cell::RefCell;
use std::rc::Rc;

use rillway_core::Result;
use rillway_core::entries::{Due, Entries, Entry};
use rillway_core::key_group::KeyGroup;
use rillway_core::operator::Watermark;
use rillway_core::state::{Conversion, Spilled, StateStore};
use rillway_core::waiter::Waiter;

use crate::budget::{Budget, return_freed_memory};
use crate::changelog::Logged;
use crate::contents::Contents;
use crate::disk::{Disk, Lane, entry_key, index_key, time_of};
use crate::journal::Journal;
use crate::location::Location;
use crate::replay::replay;

/// An entry takes about this much more in a hot table than in a chunk.
const HOT_FACTOR: usize = 3;
/// A longer run would sort more slowly and save little compaction.
const MOST_RUN_BYTES: usize = 128 << 20;
/// Keys that are looked up together when the index names them.
const INDEXED_AT_ONCE: usize = 2048;

pub struct TaskStore {
    /// The task seals it at barriers.
    journal: Rc<RefCell<Journal>>,
    budget: Budget,
    disk: Option<Disk>,
    spilled_entries: u64,
    /// Spilled entries that are not yet on disk, and the keys of those that are unsent. A read writes them first.
    run: Entries,
    unsent: Entries,
    /// At or before the first key of each lane of the index, unless it is empty.
    first_due: Option<Vec<u8>>,
    first_unsent: Option<Vec<u8>>,
    visits: i64,
}

impl TaskStore {
    pub fn new(journal: Rc<RefCell<Journal>>, budget: Budget) -> Self {
        Self {
            journal,
            budget,
            disk: None,
            spilled_entries: 0,
            run: Entries::default(),
            unsent: Entries::default(),
            first_due: None,
            first_unsent: None,
            visits: 0,
        }
    }

    /// Returns the entries if they fit the hot table, and spills them if not. Converted ones are all logged anew.
    pub fn restore(
        &mut self,
        location: &Location,
        contents: &Contents,
        conversion: Option<Conversion>,
        waiter: &Waiter,
    ) -> Result<Vec<Entries>> {
        // While files are fetched, the hot table and the run are still empty.
        let (downloads, mut held, mut held_bytes) = (self.room() * 3 / 2, Vec::new(), 0);
        let mut place = |mut chunk: Entries| {
            if let Some(convert) = &conversion {
                chunk = convert(&chunk)?;
                chunk.iter().try_for_each(|entry| self.put(entry))?;
            }
            held_bytes += chunk.memory_bytes();
            held.push(chunk);
            if held_bytes * HOT_FACTOR <= self.room() {
                return Ok(());
            }
            held.drain(..).try_for_each(|chunk| chunk.iter().try_for_each(|entry| self.spill(entry, false)))
        };
        let mut chunk = Entries::default();
        replay(location, contents, (waiter, downloads), |group, change| {
            change.entry(group).into_iter().for_each(|entry| chunk.push(entry));
            if chunk.fill_a_chunk() { place(std::mem::take(&mut chunk)) } else { Ok(()) }
        })?;
        place(chunk)?;
        self.settle()?;
        Ok(held)
    }

    /// Puts on disk all that has been spilled.
    fn settle(&mut self) -> Result<()> {
        if !self.run.is_empty() {
            self.write_run()?;
            (self.run, self.unsent) = Default::default();
            return_freed_memory();
        }
        Ok(())
    }

    fn write_run(&mut self) -> Result<()> {
        let disk = self.disk.take().map_or_else(|| Disk::open(&self.budget), Ok)?;
        let disk = self.disk.insert(disk);
        let (run, unsent) = (&mut self.run, &mut self.unsent);
        run.sort();
        disk.add(run)?;
        run.sort_by_due();
        disk.index(Lane::Due, run.iter().take_while(|entry| !entry.due.is_never()))?;
        unsent.sort();
        disk.index(Lane::Unsent, unsent.iter())?;
        let lanes = [(Lane::Due, run, &mut self.first_due), (Lane::Unsent, unsent, &mut self.first_unsent)];
        for (lane, entries, first) in lanes {
            let earliest = entries.iter().next().filter(|entry| !entry.due.is_never());
            let earliest = earliest.map(|entry| index_key(lane, entry.due.0).to_vec());
            *first = first.take().into_iter().chain(earliest).min();
            entries.clear();
        }
        Ok(())
    }

    fn take_found(&mut self, find: impl FnOnce(&Disk) -> Result<Entries>) -> Result<Entries> {
        self.settle()?;
        let Some(disk) = &self.disk else { return Ok(Entries::default()) };
        let found = find(disk)?;
        self.spilled_entries -= found.len() as u64;
        if !found.is_empty() {
            disk.remove(&found)?;
        }
        Ok(found)
    }
}

impl StateStore for TaskStore {
    fn put(&mut self, Entry { group, key, value, due }: Entry) -> Result<()> {
        self.journal.borrow_mut().push(group, Logged { key, value: Some(value), due })
    }

    fn delete(&mut self, group: KeyGroup, key: &[u8], due: Due) -> Result<()> {
        self.journal.borrow_mut().push(group, Logged { key, value: None, due })
    }

    fn send_ahead(&mut self) -> Result<()> {
        self.journal.borrow_mut().cut_if_large()
    }

    fn take_due(&mut self, watermark: Watermark) -> Result<Entries> {
        self.journal.borrow_mut().horizon = Some(watermark);
        self.recall_due(Due(watermark.0))
    }

    fn first_due(&mut self) -> Result<Due> {
        self.settle()?;
        Ok(self.first_due.as_deref().map_or(Due::NEVER, |key| Due(time_of(key))))
    }

    fn recall_due(&mut self, time: Due) -> Result<Entries> {
        let watermark = Watermark(time.0);
        self.settle()?;
        while let Some(disk) = &self.disk {
            let mut keys = disk.take_indexed(&mut self.first_due, watermark.0, INDEXED_AT_ONCE)?;
            if keys.is_empty() {
                break;
            }
            // An entry whose due time has moved is indexed under each.
            keys.sort_unstable();
            keys.dedup();
            let due = self.take_found(|disk| {
                Ok(disk.get(&keys)?.iter().filter(|entry| entry.due.has_come(watermark)).collect())
            })?;
            if !due.is_empty() {
                return Ok(due);
            }
        }
        Ok(Entries::default())
    }

    fn room(&self) -> usize {
        self.budget.room()
    }

    fn spill(&mut self, entry: Entry, is_unsent: bool) -> Result<()> {
        let most_bytes = (self.room() / 2).clamp(64 << 10, MOST_RUN_BYTES);
        let bytes = self.run.memory_bytes() + self.unsent.memory_bytes();
        // A restore comes in order of key group. If its files share none, they need no compaction.
        let starts_group = || self.run.last().is_some_and(|last| last.group != entry.group);
        if bytes >= most_bytes || (bytes >= most_bytes * 3 / 4 && starts_group()) {
            self.write_run()?;
        }
        self.spilled_entries += 1;
        self.run.push(entry);
        if is_unsent {
            self.unsent.push(Entry { value: &[], due: Due(self.visits), ..entry });
        }
        Ok(())
    }

    fn spilled_entries(&self) -> u64 {
        self.spilled_entries
    }

    fn take(&mut self, keys: &[&[u8]]) -> Result<Entries> {
        self.take_found(|disk| {
            disk.get(&keys.iter().map(|key| entry_key(KeyGroup::of(key), key)).collect::<Vec<_>>())
        })
    }

    fn take_prefixed(&mut self, keys: &[&[u8]]) -> Result<Entries> {
        self.take_found(|disk| {
            let mut found = Entries::default();
            for key in keys {
                disk.scan(&entry_key(KeyGroup::of(key), key), |entry| {
                    found.push(entry);
                    Ok(())
                })?;
            }
            Ok(found)
        })
    }

    fn visit(&mut self, which: Spilled, visit: &mut dyn FnMut(&Entries) -> Result<()>) -> Result<()> {
        self.settle()?;
        let Some(disk) = &self.disk else { return Ok(()) };
        if which == Spilled::Unsent {
            while self.first_unsent.is_some() {
                visit(&disk.get(&disk.take_indexed(
                    &mut self.first_unsent,
                    self.visits,
                    INDEXED_AT_ONCE,
                )?)?)?;
            }
            self.visits += 1;
            return Ok(());
        }
        let mut chunk = Entries::default();
        disk.scan(&[], |entry| {
            chunk.push(entry);
            if chunk.fill_a_chunk() { visit(&std::mem::take(&mut chunk)) } else { Ok(()) }
        })?;
        visit(&chunk)
    }
}
