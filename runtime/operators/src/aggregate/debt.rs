//! The changed groups that a real-time barrier leaves unlogged, so that it takes no time however many there are.
//!
//! They are logged a slice at a time between chunks, and each at the latest just before it changes again. So the log
//! holds exactly the state at the barrier, and no group more often than once for each checkpoint.

use crate::key_table::Slot;
use crate::slot_set::SlotSet;

/// Logging so many holds a row up for some tens of microseconds.
const SLICE: usize = 256;

pub struct Debt {
    is_allowed: bool,
    slots: SlotSet,
    is_open: bool,
    /// The next slice is larger by this, so that a busy task pays as fast as it works.
    hurry: usize,
}

impl Debt {
    pub fn new(real_time: bool) -> Self {
        Self { is_allowed: real_time, slots: SlotSet::default(), is_open: false, hurry: 0 }
    }

    /// Empties the set at a barrier, and returns the slots that must be logged at once. The last debt has been paid.
    pub fn incur(&mut self, unsaved: &mut SlotSet) -> Vec<Slot> {
        if !self.is_allowed {
            return unsaved.drain();
        }
        std::mem::swap(&mut self.slots, unsaved);
        (self.is_open, self.hurry) = (true, 0);
        Vec::new()
    }

    /// While it is, nothing else may be logged.
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// Takes out those that are owed of these slots, which are about to change or go.
    pub fn call_in(&mut self, slots: &[Slot]) -> Vec<Slot> {
        if !self.is_open {
            return Vec::new();
        }
        self.hurry = self.hurry.saturating_add(slots.len());
        slots.iter().copied().filter(|slot| self.slots.remove(*slot)).collect()
    }

    /// A spill logs, so it must wait for a later chunk. The next slice is then all that is left.
    pub fn postpones_spill(&mut self) -> bool {
        self.hurry = usize::MAX;
        self.is_open
    }

    /// The last slice closes the debt.
    pub fn next_slice(&mut self) -> Vec<Slot> {
        let count = SLICE.saturating_add(std::mem::take(&mut self.hurry));
        let slice = self.slots.take(count);
        self.is_open = slice.len() == count;
        slice
    }
}
