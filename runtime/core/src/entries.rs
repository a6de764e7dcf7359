//! Entries of keyed state as bytes, which is how operators and stores exchange them.

use serde::{Deserialize, Serialize};

use crate::key_group::KeyGroup;
use crate::watermark::Watermark;

/// The watermark at which an entry ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Due(pub i64);

impl Due {
    pub const NEVER: Self = Self(i64::MAX);

    /// When the watermark reaches a time in microseconds.
    #[inline]
    pub fn at(micros: i64) -> Self {
        Self(micros.div_euclid(1000) + i64::from(micros.rem_euclid(1000) > 0))
    }

    #[inline]
    #[must_use]
    pub fn delayed(self, millis: i64) -> Self {
        Self(self.0.saturating_add(millis))
    }

    #[inline]
    pub fn has_come(self, watermark: Watermark) -> bool {
        self.0 <= watermark.0 && !self.is_never()
    }

    #[inline]
    pub fn is_never(&self) -> bool {
        *self == Self::NEVER
    }
}

impl Default for Due {
    fn default() -> Self {
        Self::NEVER
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    pub group: KeyGroup,
    pub key: &'a [u8],
    pub value: &'a [u8],
    pub due: Due,
}

/// Many entries in one buffer.
#[derive(Default)]
pub struct Entries {
    bytes: Vec<u8>,
    spans: Vec<Span>,
}

#[derive(Clone, Copy)]
struct Span {
    start: usize,
    key_length: u32,
    value_length: u32,
    due: Due,
    group: KeyGroup,
}

impl Span {
    #[inline]
    fn of<'a>(&self, bytes: &'a [u8]) -> Entry<'a> {
        let (key, rest) = bytes[self.start..].split_at(self.key_length as usize);
        Entry { group: self.group, key, value: &rest[..self.value_length as usize], due: self.due }
    }
}

impl Entries {
    #[inline]
    pub fn push(&mut self, Entry { group, key, value, due }: Entry) {
        let (start, key_length, value_length) = (self.bytes.len(), key.len() as u32, value.len() as u32);
        self.spans.push(Span { start, key_length, value_length, due, group });
        self.bytes.extend_from_slice(key);
        self.bytes.extend_from_slice(value);
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Entry<'_>> + Clone {
        self.spans.iter().map(|span| span.of(&self.bytes))
    }

    pub fn last(&self) -> Option<Entry<'_>> {
        self.spans.last().map(|span| span.of(&self.bytes))
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.spans.clear();
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// Whether these are enough to hand on, by their number or their size.
    pub fn fill_a_chunk(&self) -> bool {
        self.len() >= crate::CHUNK_ROWS || self.bytes.len() >= crate::CHUNK_BYTES
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes.len() + self.spans.len() * size_of::<Span>()
    }

    /// By key group, and then by key.
    pub fn sort(&mut self) {
        let key = |span: &Span| span.of(&self.bytes).key;
        self.spans.sort_unstable_by_key(|span| span.group);
        let mut ranked: Vec<(u128, Span)> = Vec::new();
        for spans in self.spans.chunk_by_mut(|a, b| a.group == b.group) {
            ranked.extend(spans.iter().map(|span| (first_bytes(key(span)), *span)));
            ranked.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| key(&a.1).cmp(key(&b.1))));
            spans.iter_mut().zip(ranked.drain(..)).for_each(|(span, (_, sorted))| *span = sorted);
        }
    }

    /// By due time, and otherwise in the order that they have.
    pub fn sort_by_due(&mut self) {
        self.spans.sort_by_key(|span| span.due);
    }
}

/// They decide most comparisons, with no visit to the keys.
fn first_bytes(key: &[u8]) -> u128 {
    let mut bytes = [0; 16];
    bytes.iter_mut().zip(key).for_each(|(byte, own)| *byte = *own);
    u128::from_be_bytes(bytes)
}

impl<'a> FromIterator<Entry<'a>> for Entries {
    fn from_iter<T: IntoIterator<Item = Entry<'a>>>(entries: T) -> Self {
        let mut all = Self::default();
        entries.into_iter().for_each(|entry| all.push(entry));
        all
    }
}
