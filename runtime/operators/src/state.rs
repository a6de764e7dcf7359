//! What several operators do with stored entries.

use std::collections::BTreeMap;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use rillway_core::entries::{Entries, Entry};
use rillway_core::operator::Watermark;
use rillway_core::state::{StateStore, StoredValue};
use rillway_core::{Error, Result, row};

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
