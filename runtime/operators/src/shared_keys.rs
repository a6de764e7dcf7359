//! Keys that each own several entries. A key goes when its last entry does.

use rillway_core::Result;
use rillway_core::entries::Entries;
use rillway_core::state::StateStore;

use crate::key_table::{KeyTable, Slot};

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
