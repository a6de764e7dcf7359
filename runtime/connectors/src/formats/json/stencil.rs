//! The layout of one line: the text that other lines are likely to share, and the holes where their values go.
//!
//! It is laid over many lines at once, hole by hole. So each loop does one thing, and no line waits for the one before.

use std::ops::Range;

use super::column::{Column, Values};
use super::lanes::{Bytes, LANES, Lanes, WORDS};
use super::object::Object;
use super::parser::{Parser, Token};
use super::quick::{self, Number, Short};

/// So many lines stay in a core's nearest cache from the first hole to the last.
pub const MOST_LINES: usize = 128;

/// Where a line has got to once it has left the layout.
pub const ASTRAY: u32 = u32::MAX;

/// The bytes that a hole may look at: its text, and then any number or timestamp that is read quickly.
pub const REACH: usize = LANES + VALUE_BYTES;
const VALUE_BYTES: usize = 64;

pub struct Stencil {
    holes: Vec<Hole>,
    /// The columns that it has no hole for.
    absent: Vec<usize>,
}

struct Hole {
    before: Text,
    kind: Kind,
    /// Whether its numbers have been too long, or signed, so that looking for a [`Short`] is a waste.
    is_long: bool,
    /// By line: a value's bits, or a string's start and length.
    found: [u64; MOST_LINES],
}

#[derive(Clone, Copy)]
enum Kind {
    /// The text goes on, or the line ends.
    Nothing,
    Column(usize),
    UnusedString,
    UnusedNumber,
    Unused,
}

#[derive(Clone, Copy)]
struct Text {
    bytes: Bytes,
    length: usize,
}

impl Stencil {
    /// None unless the line is one object, whose columns each come once and can be read quickly.
    pub fn learn(parser: &mut Parser, line: Range<usize>, root: &mut Object) -> Option<Self> {
        let mut stencil = Self { holes: Vec::new(), absent: (0..root.width()).collect() };
        let (bytes, mut shared_from) = (parser.bytes(), line.start);
        (parser.byte(line.start) == b'{').then_some(())?;
        let (mut more, mut at) = parser.next_member(line.start + 1, true, b'}').ok()?;
        while more {
            let (key, value) = parser.key(at).ok()?;
            let (kind, is_quoted) = match (root.column_of(&key.text(), parser), parser.token(value).ok()?.0) {
                (Some(index), _) => {
                    stencil.absent.remove(stencil.absent.iter().position(|absent| *absent == index)?);
                    (Kind::Column(index), takes_quotes(root.column(index))?)
                }
                (None, Token::String(_)) => (Kind::UnusedString, true),
                (None, Token::Integer(_) | Token::Real(_)) => (Kind::UnusedNumber, false),
                (None, _) => (Kind::Unused, false),
            };
            // A string's quotes are checked with the text around it.
            let quote: &[u8] = if is_quoted { b"\"" } else { b"" };
            let end = parser.skip_value(value).ok()?;
            (bytes[value..end].starts_with(quote)).then_some(())?;
            stencil.add(&bytes[shared_from..value + quote.len()], kind);
            shared_from = end - quote.len();
            (more, at) = parser.next_member(end, false, b'}').ok()?;
        }
        matches!(bytes.get(parser.skip_space(at)..line.end)?, b"" | b"\r").then_some(())?;
        stencil.add(&bytes[shared_from..line.end], Kind::Nothing);
        Some(stencil)
    }

    fn add(&mut self, text: &[u8], kind: Kind) {
        let mut pieces = text.chunks(LANES).peekable();
        while let Some(piece) = pieces.next() {
            let mut before = Text { bytes: [0; LANES], length: piece.len() };
            before.bytes[..piece.len()].copy_from_slice(piece);
            let kind = if pieces.peek().is_some() { Kind::Nothing } else { kind };
            self.holes.push(Hole { before, kind, is_long: false, found: [0; MOST_LINES] });
        }
    }

    /// Moves each cursor from its line's start to where the layout ends. The line fits if that is its own end. Cursors
    /// never go back, so a line cannot borrow from the next.
    #[inline(always)]
    pub fn lay(&mut self, lanes: impl Lanes, parser: &Parser, cursors: &mut [u32], root: &mut Object) {
        let bytes = parser.bytes();
        for Hole { before, kind, is_long, found } in &mut self.holes {
            let pass = Pass { lanes, bytes, before: *before, cursors: &mut *cursors, is_long, found };
            match *kind {
                Kind::Nothing => pass.skip(|_, _| Some(0)),
                Kind::UnusedString => pass.skip(
                    #[inline(always)]
                    |value, at| string_length(lanes, value, bytes, at),
                ),
                Kind::UnusedNumber => pass.read_numbers::<true>(|_| Some(0)),
                Kind::Unused => pass.skip(|_, at| Some(parser.skip_value(at).ok()? - at)),
                Kind::Column(index) => pass.read_column(&mut root.column(index).values),
            }
        }
    }

    /// Adds the rows of lines that fit.
    #[inline(always)]
    pub fn copy_out(&self, lines: Range<usize>, bytes: &[u8], root: &mut Object) {
        for Hole { kind, found, .. } in &self.holes {
            if let Kind::Column(index) = *kind {
                extend(&mut root.column(index).values, &found[lines.clone()], bytes);
            }
        }
        for index in &self.absent {
            lines.clone().for_each(|_| root.column(*index).push_null());
        }
        root.count_rows(lines.len());
    }
}

/// Whether its hole lies within quotes. None if it can have none.
fn takes_quotes(column: &Column) -> Option<bool> {
    match column.values {
        Values::Text(_) => Some(true),
        Values::Timestamp(..) if column.pattern.is_none() => Some(false),
        Values::Integer(..)
        | Values::Float(_)
        | Values::Double(_)
        | Values::Decimal(..)
        | Values::Boolean(_) => Some(false),
        _ => None,
    }
}

/// One hole, in every line.
struct Pass<'a, L> {
    lanes: L,
    bytes: &'a [u8],
    before: Text,
    cursors: &'a mut [u32],
    is_long: &'a mut bool,
    found: &'a mut [u64; MOST_LINES],
}

type Value = [u8; VALUE_BYTES];

impl<L: Lanes> Pass<'_, L> {
    /// `read` is given a value's first bytes and its offset, and returns its bits and its length.
    #[inline(always)]
    fn read<const KEEPS: bool>(&mut self, mut read: impl FnMut(&Value, usize) -> Option<(u64, usize)>) {
        let (lanes, bytes, before) = (self.lanes, self.bytes, self.before);
        let length = before.length.min(LANES);
        let beyond = u32::MAX.unbounded_shl(length as u32);
        for (cursor, found) in self.cursors.iter_mut().zip(&mut *self.found) {
            let at = *cursor as usize;
            if let Some(reach) = bytes.get(at..at + REACH)
                && let (Some(text), Some(value)) = (reach.first_chunk(), reach[length..].first_chunk())
                && lanes.equal(text, &before.bytes) | beyond == u32::MAX
                && let Some((bits, taken)) = read(value, at + length)
            {
                *cursor = (at + length + taken) as u32;
                if KEEPS {
                    *found = bits;
                }
            } else {
                std::hint::cold_path();
                *cursor = ASTRAY;
            }
        }
    }

    #[inline(always)]
    fn skip(mut self, length: impl Fn(&Value, usize) -> Option<usize>) {
        self.read::<false>(
            #[inline(always)]
            |value, at| Some((0, length(value, at)?)),
        );
    }

    #[inline(always)]
    fn read_numbers<const HAS_FRACTION: bool>(mut self, bits: impl Fn(Number) -> Option<u64>) {
        if !*self.is_long {
            self.find_shorts::<HAS_FRACTION>();
            if !self.meets_long_number() {
                for (cursor, found) in self.cursors.iter_mut().zip(self.found) {
                    let (bits, length) = (bits(Short(*found).number()), Short(*found).length());
                    *cursor =
                        if bits.is_some() && length > 0 { cursor.saturating_add(length) } else { ASTRAY };
                    *found = bits.unwrap_or(0);
                }
                return;
            }
            // The cursors have passed the text.
            (*self.is_long, self.before.length) = (true, 0);
        }
        self.read::<true>(
            #[inline(always)]
            |value, _| quick::number(value, 0).and_then(|(number, end)| Some((bits(number)?, end))),
        );
    }

    /// Leaves each cursor at its value. The words are collected first, so that vectors can convert them.
    #[inline(always)]
    fn find_shorts<const HAS_FRACTION: bool>(&mut self) {
        self.read::<true>(
            #[inline(always)]
            |value, _| Some((u64::from_le_bytes(*value.first_chunk()?), 0)),
        );
        for words in &mut self.found.as_chunks_mut().0[..self.cursors.len().div_ceil(WORDS)] {
            *words = self.lanes.shorts::<HAS_FRACTION>(*words);
        }
    }

    #[inline(always)]
    fn meets_long_number(&self) -> bool {
        let lines = || self.cursors.iter().zip(&*self.found).map(|(at, found)| (*at, Short(*found).length()));
        // The first look has no early exit, so that it is done by vectors.
        lines().fold(false, |any, (_, length)| any | (length == 0))
            && lines().any(|(at, length)| {
                length == 0 && at != ASTRAY && quick::number(self.bytes, at as usize).is_some()
            })
    }

    #[inline(always)]
    fn read_column(mut self, values: &mut Values) {
        let (lanes, bytes) = (self.lanes, self.bytes);
        match values {
            // With nothing to check, the compiler converts several at once.
            Values::Integer(_, range) if *range == (i64::MIN..=i64::MAX) => {
                self.read_numbers::<false>(|number| Some(number.integer()? as u64));
            }
            Values::Integer(_, range) => {
                let range = *range.start()..=*range.end();
                self.read_numbers::<false>(|number| {
                    Some(number.integer().filter(|value| range.contains(value))? as u64)
                });
            }
            Values::Float(_) => self.read_numbers::<true>(|number| Some(number.float()?.to_bits().into())),
            Values::Double(_) => self.read_numbers::<true>(|number| Some(number.double()?.to_bits())),
            Values::Decimal(_, precision, scale) => {
                self.read_numbers::<true>(|number| {
                    Some(i64::try_from(number.decimal(*precision, *scale)?).ok()? as u64)
                });
            }
            Values::Boolean(_) => {
                self.read::<true>(|value, _| {
                    quick::boolean(value, 0).map(|(truth, end)| (truth.into(), end))
                });
            }
            Values::Timestamp(_, clock) => self.read::<true>(
                #[inline(always)]
                |value, _| clock.read(value, 0).map(|(micros, end)| (micros as u64, end)),
            ),
            _ => self.read::<true>(
                #[inline(always)]
                |value, at| {
                    string_length(lanes, value, bytes, at).map(|length| ((at << 32 | length) as u64, length))
                },
            ),
        }
    }
}

/// Up to the first quote, backslash or control character. The text that follows allows only the first.
#[inline(always)]
fn string_length(lanes: impl Lanes, value: &Value, bytes: &[u8], at: usize) -> Option<usize> {
    let (mut stops, mut length) = (lanes.string_stops(value.first_chunk()?), 0);
    while stops == 0 {
        length += LANES;
        stops = lanes.string_stops(bytes.get(at + length..)?.first_chunk()?);
    }
    Some(length + stops.trailing_zeros() as usize)
}

#[inline(always)]
fn extend(values: &mut Values, found: &[u64], bytes: &[u8]) {
    let all = found.iter().copied();
    match values {
        Values::Integer(values, _) | Values::Timestamp(values, _) => {
            values.extend(all.map(|bits| bits as i64))
        }
        Values::Float(values) => values.extend(all.map(|bits| f32::from_bits(bits as u32))),
        Values::Double(values) => values.extend(all.map(f64::from_bits)),
        Values::Decimal(values, ..) => values.extend(all.map(|bits| i128::from(bits as i64))),
        Values::Boolean(values) => values.extend(all.map(|bits| bits != 0)),
        Values::Text(strings) => {
            strings.extend_from(bytes, all.map(|bits| ((bits >> 32) as usize, bits as u32 as usize)));
        }
        _ => {}
    }
}
