//! Which of the 1,024 groups a key belongs to, and which task owns a group.
//!
//! Checkpoints are laid out by key group, so the hash below is part of their format and never changes.

use rillway_crds::KEY_GROUPS;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyGroup(pub u16);

impl KeyGroup {
    /// The group of a key in the encoding of [`crate::row`].
    #[inline(always)]
    pub fn of(key: &[u8]) -> Self {
        const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
        let mix = |hash: u64, word: u64| {
            let product = u128::from(hash ^ word) * u128::from(MULTIPLIER);
            (product as u64) ^ ((product >> 64) as u64)
        };
        let (words, rest) = key.as_chunks::<8>();
        let hash = words
            .iter()
            .fold(MULTIPLIER ^ key.len() as u64, |hash, word| mix(hash, u64::from_le_bytes(*word)));
        let last = match key.last_chunk() {
            Some(last) => u64::from_be_bytes(*last) & !(u64::MAX << (8 * rest.len())),
            None => rest.iter().fold(0, |word, byte| word << 8 | u64::from(*byte)),
        };
        Self((mix(mix(hash, last), 0) % KEY_GROUPS as u64) as u16)
    }

    #[inline]
    pub fn owner(self, tasks: usize) -> usize {
        usize::from(self.0) * tasks / KEY_GROUPS
    }
}

/// The groups from `start` up to, and not including, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct KeyGroups {
    pub start: u16,
    pub end: u16,
}

impl KeyGroups {
    pub const ALL: Self = Self { start: 0, end: KEY_GROUPS as u16 };

    pub fn owned_by(task: usize, tasks: usize) -> Self {
        let first = |task: usize| (task * KEY_GROUPS).div_ceil(tasks) as u16;
        Self { start: first(task), end: first(task + 1) }
    }

    pub fn contains(self, group: KeyGroup) -> bool {
        (self.start..self.end).contains(&group.0)
    }

    pub fn intersection(self, other: Self) -> Option<Self> {
        let (start, end) = (self.start.max(other.start), self.end.min(other.end));
        (start < end).then_some(Self { start, end })
    }

    /// What is left on either side of `other`.
    pub fn without(self, other: Self) -> impl Iterator<Item = Self> {
        let sides = [Self { start: 0, end: other.start }, Self { start: other.end, end: Self::ALL.end }];
        sides.into_iter().filter_map(move |side| self.intersection(side))
    }

    /// The part of all groups that these are.
    pub fn share(self) -> f64 {
        f64::from(self.end - self.start) / KEY_GROUPS as f64
    }

    pub fn iter(self) -> impl Iterator<Item = KeyGroup> {
        (self.start..self.end).map(KeyGroup)
    }
}
