//! A set of slots whose cost grows with its members, not with the table.

use crate::key_table::Slot;

#[derive(Default)]
pub struct SlotSet {
    /// A bit for each slot.
    members: Vec<u64>,
    /// May also hold slots that were removed, and repeats.
    added: Vec<Slot>,
    len: usize,
}

impl SlotSet {
    /// Every slot is below `limit`.
    pub fn extend(&mut self, slots: &[Slot], limit: usize) {
        if self.members.len() * 64 < limit {
            self.members.resize(limit.div_ceil(64), 0);
        }
        let before = self.added.len();
        self.added.resize(before + slots.len(), 0);
        let (members, added, mut count) = (&mut self.members[..], &mut self.added[before..], 0);
        // Each is written and only the new are kept, since a branch on that could not be foreseen.
        for &slot in slots {
            let (word, bit) = place_of(slot);
            added[count] = slot;
            count += usize::from(members[word] & bit == 0);
            members[word] |= bit;
        }
        self.added.truncate(before + count);
        self.len += count;
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn contains(&self, slot: Slot) -> bool {
        let (word, bit) = place_of(slot);
        self.members.get(word).is_some_and(|word| word & bit != 0)
    }

    /// Returns whether the slot was a member.
    pub fn remove(&mut self, slot: Slot) -> bool {
        let was_member = self.contains(slot);
        if was_member {
            let (word, bit) = place_of(slot);
            self.members[word] &= !bit;
            self.len -= 1;
        }
        was_member
    }

    /// Removes so many members, or all that there are.
    pub fn take(&mut self, count: usize) -> Vec<Slot> {
        let mut members = Vec::new();
        while members.len() < count
            && let Some(slot) = self.added.pop()
        {
            members.extend(self.remove(slot).then_some(slot));
        }
        members
    }

    pub fn drain(&mut self) -> Vec<Slot> {
        let mut slots = std::mem::take(&mut self.added);
        if self.len <= 4096 || self.len < self.members.len() {
            slots.retain(|slot| self.remove(*slot));
            return slots;
        }
        // Once a good part of the table is in, visiting it in order beats the cache misses of arrival order.
        slots.clear();
        for (first, word) in (0..).step_by(64).zip(&mut self.members) {
            while *word != 0 {
                slots.push(first + word.trailing_zeros());
                *word &= *word - 1;
            }
        }
        self.len = 0;
        slots
    }
}

#[inline]
fn place_of(slot: Slot) -> (usize, u64) {
    (slot as usize / 64, 1 << (slot % 64))
}
