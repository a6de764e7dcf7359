//! Finds an object's next key, by expecting what followed the same key last time.
//!
//! The guess is the whole text between two values, such as `, "amount": `, so a hit needs no parsing. Keys that the
//! query does not use are learnt too, or they would break the chain.

use hashbrown::HashMap;

use super::parser::{Parsed, Parser};
use super::quick;

/// Bounds on what is learnt, for objects whose keys are really data.
const MOST_UNUSED_KEYS: usize = 1024;
const LONGEST_GUESS: usize = 256;

/// Where an object has got to. The slots below the number of columns are those columns' keys.
pub type Slot = usize;

/// After the closing brace.
pub const END: Slot = Slot::MAX;

pub struct Keys {
    slots: HashMap<Box<[u8]>, Slot>,
    /// For each slot, what came next.
    guesses: Vec<Guess>,
    /// Before the first key. The slot after it stands for every key that is not learnt.
    pub start: Slot,
}

#[derive(Clone)]
struct Guess {
    /// The text's first 16 bytes, and which of them there are.
    head: u128,
    mask: u128,
    tail: Vec<u8>,
    length: usize,
    next: Slot,
}

impl Guess {
    /// No text matches it.
    const NONE: Self = Self { head: 1, mask: 0, tail: Vec::new(), length: 0, next: END };

    #[inline(always)]
    fn matches(&self, bytes: &[u8], at: usize) -> bool {
        quick::block(bytes, at) & self.mask == self.head
            && (self.length <= 16 || bytes.get(at + 16..at + self.length) == Some(&self.tail))
    }

    fn learn(&mut self, bytes: &[u8], at: usize, end: usize, next: Slot) {
        self.length = end - at;
        self.mask = !u128::MAX.unbounded_shl(8 * self.length as u32);
        self.head = quick::block(bytes, at) & self.mask;
        self.tail.clear();
        if let Some(tail) = bytes.get(at + 16..end) {
            self.tail.extend_from_slice(tail);
        }
        self.next = next;
    }
}

impl Keys {
    pub fn new<'a>(columns: impl ExactSizeIterator<Item = &'a str>) -> Self {
        let start = columns.len();
        let slots = columns.enumerate().map(|(slot, name)| (name.as_bytes().into(), slot)).collect();
        Self { slots, guesses: vec![Guess::NONE; start + 2], start }
    }

    /// Moves from the end of `slot`'s value to the next value, or past the closing brace.
    #[inline(always)]
    pub fn next(&mut self, parser: &mut Parser, slot: Slot, at: usize) -> Parsed<(Slot, usize)> {
        let guess = &self.guesses[slot];
        if guess.matches(parser.bytes(), at) {
            return Ok((guess.next, at + guess.length));
        }
        self.parse(parser, slot, at)
    }

    #[inline(never)]
    fn parse(&mut self, parser: &mut Parser, slot: Slot, at: usize) -> Parsed<(Slot, usize)> {
        let (next, end) = match parser.next_member(at, slot == self.start, b'}')? {
            (false, end) => (END, end),
            (true, key_start) => {
                let (key, end) = parser.key(key_start)?;
                (self.slot_of(key.text().as_bytes(), parser), end)
            }
        };
        // A guess must not carry a later reading by lines over a line's end.
        let on_one_line =
            parser.lines || !parser.bytes()[at..end].iter().any(|byte| matches!(byte, b'\n' | b'\r'));
        if end - at <= LONGEST_GUESS && on_one_line {
            self.guesses[slot].learn(parser.bytes(), at, end, next);
        }
        Ok((next, end))
    }

    pub fn slot_of(&mut self, key: &[u8], parser: &mut Parser) -> Slot {
        if let Some(slot) = self.slots.get(key) {
            return *slot;
        }
        if self.guesses.len() - self.start > MOST_UNUSED_KEYS || key.len() > LONGEST_GUESS {
            return self.start + 1;
        }
        let twin =
            self.slots.iter().find(|(name, slot)| **slot < self.start && name.eq_ignore_ascii_case(key));
        if let Some((name, _)) = twin {
            let (key, name) = (String::from_utf8_lossy(key), String::from_utf8_lossy(name));
            parser.advice = Some(format!(
                "a record has the name `{key}`, which is not read into the column `{name}`: in JSON, letter case \
                 counts. Spell it `{key}` in the schema."
            ));
        }
        self.slots.insert(key.into(), self.guesses.len());
        self.guesses.push(Guess::NONE);
        self.guesses.len() - 1
    }
}
