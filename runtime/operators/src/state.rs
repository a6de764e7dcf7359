//! What the operators that keep state have in common.

use std::collections::BTreeMap;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use rillway_core::entries::{Due, Entries, Entry};
use rillway_core::operator::Watermark;
use rillway_core::state::{StateStore, StoredValue};
use rillway_core::{Error, Result, row};

use crate::BLOCK_OVERHEAD;
use crate::key_table::{KeyTable, Slot};

pub fn misshapen(kind: &str) -> Error {
    Error::damaged(format!(
        "an entry of a {kind}'s state does not have the layout that its checkpoint names."
    ))
}

/// Gives `visit` each chunk of the spilled entries that are due, and returns how many there were.
pub fn take_all_due(
    store: &mut dyn StateStore,
    watermark: Watermark,
    mut visit: impl FnMut(&Entries) -> Result<()>,
) -> Result<u64> {
    let mut count = 0;
    loop {
        let entries = store.take_due(watermark)?;
        if entries.is_empty() {
            return Ok(count);
        }
        count += entries.len() as u64;
        visit(&entries)?;
    }
}

/// Items in the order in which they come due. Times are whole milliseconds, so a busy stream's items share them.
pub struct DueQueue<T> {
    by_due: BTreeMap<Due, Vec<T>>,
    items: usize,
}

impl<T> Default for DueQueue<T> {
    fn default() -> Self {
        Self { by_due: BTreeMap::new(), items: 0 }
    }
}

impl<T> DueQueue<T> {
    #[inline]
    pub fn push(&mut self, due: Due, item: T) {
        if !due.is_never() {
            self.by_due.entry(due).or_default().push(item);
            self.items += 1;
        }
    }

    pub fn take_due(&mut self, watermark: Watermark) -> Vec<T> {
        let mut due = Vec::new();
        while let Some(first) = self.by_due.first_entry().filter(|first| first.key().has_come(watermark)) {
            due.append(&mut first.remove());
        }
        self.items -= due.len();
        due
    }

    pub fn iter(&self) -> impl Iterator<Item = (Due, &T)> {
        self.by_due.iter().flat_map(|(due, items)| items.iter().map(|item| (*due, item)))
    }

    pub fn memory_bytes(&self) -> usize {
        let each_time = 2 * size_of::<(Due, Vec<T>)>() + 3 * size_of::<T>() + BLOCK_OVERHEAD;
        self.items * size_of::<T>() * 3 / 2 + self.by_due.len() * each_time
    }
}

/// Keys that each own several entries. A key goes when its last entry does.
///
/// A key that is here has no spilled entry: they all come back when a row first reaches it.
#[derive(Default)]
pub struct SharedKeys {
    pub table: KeyTable,
    entries: Vec<u32>,
}

impl SharedKeys {
    #[inline]
    pub fn retain(&mut self, key: &[u8]) -> Slot {
        let (slot, _) = self.table.intern(key);
        self.entries.resize(self.table.slot_limit(), 0);
        self.entries[slot as usize] += 1;
        slot
    }

    pub fn release(&mut self, slot: Slot) {
        self.entries[slot as usize] -= 1;
        if self.entries[slot as usize] == 0 {
            self.table.remove(slot);
        }
    }

    /// Takes out of the store the entries of those keys that are not here.
    pub fn fetch<'a>(
        &self,
        store: &mut dyn StateStore,
        keys: impl Iterator<Item = &'a [u8]>,
    ) -> Result<Entries> {
        if store.spilled_entries() == 0 {
            return Ok(Entries::default());
        }
        store.take_prefixed(&self.table.absent(keys))
    }

    pub fn memory_bytes(&self) -> usize {
        self.table.memory_bytes() + self.entries.capacity() * size_of::<u32>()
    }
}

/// Keeps only the columns that still have a place, in entries whose values are `header` bytes and then a row.
pub fn narrow_entries(stored: &[StoredValue], header: usize, entries: &Entries) -> Result<Entries> {
    if entries.iter().any(|entry| entry.value.len() < header) {
        return Err(misshapen("query"));
    }
    let types: Vec<DataType> = stored.iter().map(|column| column.data_type.clone()).collect();
    let columns = row::decode(&types, entries.iter().map(|entry| &entry.value[header..]))?;
    let kept: BTreeMap<usize, ArrayRef> =
        stored.iter().zip(columns).filter_map(|(stored, column)| Some((stored.place?, column))).collect();
    let rows = row::encode_values(&kept.into_values().collect::<Vec<_>>(), entries.len())?;
    let mut narrowed = Entries::default();
    for (index, entry) in entries.iter().enumerate() {
        narrowed.push(Entry { value: &[&entry.value[..header], rows.value(index)].concat(), ..entry });
    }
    Ok(narrowed)
}
