//! Gives each distinct key a small number, its slot, by which operators index their columns of state.

use std::hash::BuildHasher;

use hashbrown::DefaultHashBuilder;

use crate::BLOCK_OVERHEAD;
use crate::key_index::KeyIndex;
pub use crate::key_index::Slot;

/// Its hash is seeded at random and never stored, so input cannot be made to collide.
#[derive(Default)]
pub struct KeyTable {
    index: KeyIndex,
    keys: Vec<Key>,
    free: Vec<Slot>,
    hasher: DefaultHashBuilder,
    heap_bytes: usize,
}

const INLINE_BYTES: usize = 30;
const LOOKUPS_AT_ONCE: usize = 128;
/// A table of no more keys stays in a core's cache.
const CACHED_KEYS: usize = 1 << 14;

#[repr(align(32))]
enum Key {
    Free,
    /// Zeros follow the key, and the last byte is its length.
    Inline([u8; INLINE_BYTES + 1]),
    Heap(Box<[u8]>),
}

/// An inline key's first 16 bytes and its last 16, which share one. They are hashed and compared as numbers.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Words(u128, u128);

impl Words {
    #[inline(always)]
    fn of(key: &[u8]) -> Option<Self> {
        let length = (key.len() as u128) << 120;
        // A read of the last bytes, shifted, pads with zeros and needs no loop.
        Some(if let (Some(first), Some(last)) = (key.first_chunk(), key.last_chunk()) {
            let unused = INLINE_BYTES.checked_sub(key.len())? + 1;
            Self(u128::from_le_bytes(*first), u128::from_le_bytes(*last) >> (8 * unused) | length)
        } else if let (Some(first), Some(last)) = (key.first_chunk(), key.last_chunk()) {
            let rest = u64::from_le_bytes(*last) >> 8 >> (8 * (15 - key.len()));
            Self(u128::from(u64::from_le_bytes(*first)) | u128::from(rest) << 64, length)
        } else if let (Some(first), Some(last)) = (key.first_chunk(), key.last_chunk()) {
            let rest = u64::from(u32::from_le_bytes(*last)) << (8 * (key.len() - 4));
            Self((u64::from(u32::from_le_bytes(*first)) | rest).into(), length)
        } else {
            Self(key.iter().rev().fold(0, |word, byte| word << 8 | u32::from(*byte)).into(), length)
        })
    }
}

/// A key that is being looked for.
#[derive(Clone, Copy, Default)]
struct Sought<'a> {
    bytes: &'a [u8],
    /// Zeros for a key that is too long.
    words: Words,
}

impl<'a> Sought<'a> {
    #[inline(always)]
    fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, words: Words::of(bytes).unwrap_or_default() }
    }

    #[inline(always)]
    fn is_inline(&self) -> bool {
        self.bytes.len() <= INLINE_BYTES
    }
}

impl Key {
    #[inline]
    fn of(key: &Sought) -> Self {
        if !key.is_inline() {
            return Self::Heap(key.bytes.into());
        }
        let mut bytes = [0; _];
        bytes[..16].copy_from_slice(&key.words.0.to_le_bytes());
        bytes[15..].copy_from_slice(&key.words.1.to_le_bytes());
        Self::Inline(bytes)
    }

    #[inline(always)]
    fn is(&self, key: &Sought) -> bool {
        let word = |bytes: Option<&[u8; 16]>| bytes.map_or(0, |bytes| u128::from_le_bytes(*bytes));
        match self {
            Self::Inline(bytes) => {
                Words(word(bytes.first_chunk()), word(bytes.last_chunk())) == key.words && key.is_inline()
            }
            Self::Heap(bytes) => **bytes == *key.bytes,
            Self::Free => false,
        }
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Free => &[],
            Self::Inline(bytes) => &bytes[..usize::from(bytes[INLINE_BYTES])],
            Self::Heap(bytes) => bytes,
        }
    }

    fn heap_bytes(&self) -> usize {
        if let Self::Heap(bytes) = self { bytes.len() + BLOCK_OVERHEAD } else { 0 }
    }
}

impl KeyTable {
    /// The key's slot, and whether the key is new.
    #[inline]
    pub fn intern(&mut self, key: &[u8]) -> (Slot, bool) {
        let key = Sought::new(key);
        self.intern_hashed(&key, self.hash(&key))
    }

    /// Each key's slot, and the places of the keys that were new.
    ///
    /// It takes each step for many keys before the next, so that their cache misses overlap.
    pub fn intern_all<'a>(
        &mut self,
        mut keys: impl ExactSizeIterator<Item = &'a [u8]>,
    ) -> (Vec<Slot>, Vec<usize>) {
        let (mut slots, mut new) = (vec![0; keys.len()], Vec::new());
        let (mut sought, mut hashes) = ([Sought::default(); LOOKUPS_AT_ONCE], [0; LOOKUPS_AT_ONCE]);
        self.index.spread_out();
        for (first, slots) in (0..).step_by(LOOKUPS_AT_ONCE).zip(slots.chunks_mut(LOOKUPS_AT_ONCE)) {
            let (sought, hashes) = (&mut sought[..slots.len()], &mut hashes[..slots.len()]);
            for ((sought, hash), key) in sought.iter_mut().zip(&mut *hashes).zip(&mut keys) {
                *sought = Sought::new(key);
                *hash = self.hash(sought);
            }
            self.guess(hashes, slots);
            for (place, ((key, hash), slot)) in sought.iter().zip(hashes).zip(slots).enumerate() {
                if !self.keys.get(*slot as usize).is_some_and(|guess| guess.is(key)) {
                    let is_new;
                    (*slot, is_new) = self.intern_hashed(key, *hash);
                    new.extend(is_new.then_some(first + place));
                }
            }
        }
        (slots, new)
    }

    /// Finds the slots that have these hashes, and brings their keys into the cache.
    fn guess(&self, hashes: &[u32], slots: &mut [Slot]) {
        let is_large = self.len() > CACHED_KEYS;
        if is_large {
            self.index.warm(hashes);
        }
        for (slot, hash) in slots.iter_mut().zip(hashes) {
            *slot = self.index.find(*hash, |_| true).unwrap_or(Slot::MAX);
        }
        if is_large {
            let keys = slots.iter().filter_map(|slot| self.keys.get(*slot as usize));
            std::hint::black_box(keys.filter(|key| matches!(key, Key::Free)).count());
        }
    }

    #[inline(always)]
    fn hash(&self, key: &Sought) -> u32 {
        let hash =
            if key.is_inline() { self.hasher.hash_one(key.words) } else { self.hasher.hash_one(key.bytes) };
        // Linear probing needs top bits that are spread better than the hasher's own are for similar keys.
        (hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32
    }

    fn intern_hashed(&mut self, key: &Sought, hash: u32) -> (Slot, bool) {
        let unused = self.free.last().copied().unwrap_or(self.keys.len() as Slot);
        if let Some(slot) = self.index.find_or_insert(hash, |slot| self.keys[slot as usize].is(key), unused) {
            return (slot, false);
        }
        if self.free.pop().is_none() {
            self.keys.push(Key::Free);
        }
        self.keys[unused as usize] = Key::of(key);
        self.heap_bytes += self.keys[unused as usize].heap_bytes();
        (unused, true)
    }

    #[inline]
    pub fn find(&self, key: &[u8]) -> Option<Slot> {
        let key = Sought::new(key);
        self.index.find(self.hash(&key), |slot| self.keys[slot as usize].is(&key))
    }

    /// Those of the keys that are not here, each once.
    pub fn absent<'a>(&self, keys: impl Iterator<Item = &'a [u8]>) -> Vec<&'a [u8]> {
        let mut absent: Vec<&[u8]> = keys.filter(|key| self.find(key).is_none()).collect();
        absent.sort_unstable();
        absent.dedup();
        absent
    }

    #[inline]
    pub fn key(&self, slot: Slot) -> &[u8] {
        self.keys[slot as usize].bytes()
    }

    /// Frees a slot for another key.
    pub fn remove(&mut self, slot: Slot) {
        let key = std::mem::replace(&mut self.keys[slot as usize], Key::Free);
        if !matches!(key, Key::Free) {
            self.index.remove(self.hash(&Sought::new(key.bytes())), slot);
            self.heap_bytes -= key.heap_bytes();
            self.free.push(slot);
        }
    }

    pub fn clear(&mut self) {
        self.index.clear();
        self.keys.clear();
        self.free.clear();
        self.heap_bytes = 0;
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every slot is below this.
    pub fn slot_limit(&self) -> usize {
        self.keys.len()
    }

    pub fn live_slots(&self) -> Vec<Slot> {
        (0..).zip(&self.keys).filter(|(_, key)| !matches!(key, Key::Free)).map(|(slot, _)| slot).collect()
    }

    pub fn memory_bytes(&self) -> usize {
        self.index.memory_bytes() + self.keys.capacity() * size_of::<Key>() + self.heap_bytes
    }
}
