//! Reads the commonest spellings of values, a machine word at a time.
//!
//! Each function takes the offset of a value and returns the offset after it, or declines with `None`. What
//! follows a value is for the caller to check.

use chrono_tz::Tz;
use rillway_core::text::{MICROS_PER_DAY, MICROS_PER_SECOND, days_from_civil, from_local};

const ONES: u64 = u64::MAX / 255;
const POWERS_OF_TEN: [u64; 19] = {
    let mut powers = [1; 19];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// The 16 bytes from `at` on, with zeros for those past the end. No token holds a zero.
#[inline(always)]
pub fn block(bytes: &[u8], at: usize) -> u128 {
    match bytes.get(at..).and_then(<[u8]>::first_chunk) {
        Some(block) => u128::from_le_bytes(*block),
        None => last_block(bytes, at),
    }
}

/// Every message ends here, so it shifts rather than copies.
#[cold]
fn last_block(bytes: &[u8], at: usize) -> u128 {
    match bytes.last_chunk() {
        Some(last) => u128::from_le_bytes(*last).unbounded_shr(8 * (at + 16 - bytes.len()) as u32),
        None => bytes.iter().skip(at).rev().fold(0, |block, byte| block << 8 | u128::from(*byte)),
    }
}

#[inline(always)]
pub fn byte(bytes: &[u8], at: usize) -> u8 {
    bytes.get(at).copied().unwrap_or(0)
}

#[inline(always)]
fn word(bytes: &[u8], at: usize) -> u64 {
    match bytes.get(at..).and_then(<[u8]>::first_chunk) {
        Some(word) => u64::from_le_bytes(*word),
        None => last_block(bytes, at) as u64,
    }
}

/// The offset of the first `quote`, backslash or control character, or else of the end.
#[inline(always)]
pub fn plain_run_end(bytes: &[u8], mut at: usize, quote: u8) -> usize {
    // A borrow can flag a byte wrongly, but only above one that is flagged rightly.
    let stops = |word: u64| {
        let below = |word: u64, limit: u64| word.wrapping_sub(ONES * limit);
        let flags = below(word ^ (ONES * u64::from(quote)), 1)
            | below(word ^ (ONES * u64::from(b'\\')), 1)
            | below(word, 0x20);
        flags & !word & (ONES * 0x80)
    };
    loop {
        let block = block(bytes, at);
        let flags = u128::from(stops(block as u64)) | u128::from(stops((block >> 64) as u64)) << 64;
        if flags != 0 {
            return at + (flags.trailing_zeros() / 8) as usize;
        }
        at += 16;
    }
}

/// A string in double quotes with no escapes.
#[inline(always)]
pub fn string(bytes: &[u8], at: usize) -> Option<usize> {
    if byte(bytes, at) != b'"' {
        return None;
    }
    let end = plain_run_end(bytes, at + 1, b'"');
    (byte(bytes, end) == b'"').then_some(end + 1)
}

#[inline(always)]
pub fn boolean(bytes: &[u8], at: usize) -> Option<(bool, usize)> {
    match word(bytes, at).to_le_bytes() {
        [b't', b'r', b'u', b'e', ..] => Some((true, at + 4)),
        [b'f', b'a', b'l', b's', b'e', ..] => Some((false, at + 5)),
        _ => None,
    }
}

/// Each digit's value in its byte, and the top bit of each byte that is no digit.
#[inline(always)]
fn digit_bytes(word: u64) -> (u64, u64) {
    let digits = word ^ (ONES * u64::from(b'0'));
    (digits, (digits.wrapping_add(ONES * 0x76) | digits) & (ONES * 0x80))
}

/// The number that eight digits' values spell.
#[inline(always)]
fn value_of(digits: u64) -> u64 {
    let pairs = (digits.wrapping_mul((10 << 8) + 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let quads = (pairs.wrapping_mul((100 << 16) + 1) >> 16) & 0x0000_ffff_0000_ffff;
    quads.wrapping_mul((10_000 << 32) + 1) >> 32
}

/// The value and the count of the digits at `at`, up to eight.
#[inline(always)]
fn eight_digits(bytes: &[u8], at: usize) -> (u64, usize) {
    let (digits, others) = digit_bytes(word(bytes, at));
    let count = others.trailing_zeros() / 8;
    (value_of(digits.unbounded_shl(64 - 8 * count)), count as usize)
}

/// The value and the count of 1 to 18 digits.
#[inline(always)]
fn digits(bytes: &[u8], at: usize) -> Option<(u64, usize)> {
    let (mut value, mut count) = eight_digits(bytes, at);
    let mut last = count;
    while last == 8 {
        let more;
        (more, last) = eight_digits(bytes, at + count);
        count += last;
        if count > 18 {
            return None;
        }
        value = value * POWERS_OF_TEN[last] + more;
    }
    (count > 0).then_some((value, count))
}

/// A number of 18 digits at most, with no exponent.
pub struct Number {
    negative: bool,
    digits: u64,
    /// How many of the digits follow the point.
    places: usize,
}

#[inline(always)]
pub fn number(bytes: &[u8], mut at: usize) -> Option<(Number, usize)> {
    let negative = byte(bytes, at) == b'-';
    if negative {
        // As a branch, this keeps the sign out of the chain of loads that leads to the next value.
        std::hint::cold_path();
        at += 1;
    }
    let (whole, count) = digits(bytes, at)?;
    if count > 1 && byte(bytes, at) == b'0' {
        return None;
    }
    at += count;
    let mut number = Number { negative, digits: whole, places: 0 };
    if byte(bytes, at) == b'.' {
        let (fraction, places) = digits(bytes, at + 1).filter(|(_, places)| count + places <= 18)?;
        number = Number { negative, digits: whole * POWERS_OF_TEN[places] + fraction, places };
        at += 1 + places;
    }
    (byte(bytes, at) | 0x20 != b'e').then_some((number, at))
}

/// A number with no sign and up to seven characters, which so lies within one word. It may be the start of another
/// number: the caller checks what follows.
///
/// The lower half is the value of its digits. The next byte says how many follow the point, and the one after that
/// how long it is. Zero is no number.
#[derive(Clone, Copy)]
pub struct Short(pub u64);

impl Short {
    pub const PLACES_SHIFT: i32 = 32;
    pub const LENGTH_SHIFT: i32 = 40;

    #[inline(always)]
    pub fn read<const HAS_FRACTION: bool>(word: u64) -> Self {
        let (digits, others) = digit_bytes(word);
        let point = others.trailing_zeros() & !7;
        // One to seven digits, of which only a lone one may be a leading zero.
        if point.wrapping_sub(8) >= 56 || (digits & 0xff | others & 0x8000) == 0 {
            return Self(0);
        }
        if !HAS_FRACTION || (word >> point) as u8 != b'.' {
            return Self::ending_at(point, digits, 0);
        }
        let end = (others & (others - 1)).trailing_zeros() & !7;
        if end == 64 || end == point + 8 {
            return Self(0);
        }
        let before = (1 << point) - 1;
        Self::ending_at(end, (digits & before) << 8 | digits & !before << 8, (end - point) / 8 - 1)
    }

    #[inline(always)]
    fn ending_at(bit: u32, digits: u64, places: u32) -> Self {
        let shape = u64::from(places) << Self::PLACES_SHIFT | u64::from(bit / 8) << Self::LENGTH_SHIFT;
        Self(value_of(digits << (64 - bit)) | shape)
    }

    #[inline(always)]
    pub fn length(self) -> u32 {
        (self.0 >> Self::LENGTH_SHIFT) as u32
    }

    /// The masks tell the compiler how small the parts are.
    #[inline(always)]
    pub fn number(self) -> Number {
        Number {
            negative: false,
            digits: self.0 & 0xff_ffff,
            places: (self.0 >> Self::PLACES_SHIFT & 7) as usize,
        }
    }
}

impl Number {
    #[inline(always)]
    fn signed(&self) -> i64 {
        if self.negative { -(self.digits as i64) } else { self.digits as i64 }
    }

    #[inline(always)]
    pub fn integer(&self) -> Option<i64> {
        (self.places == 0).then(|| self.signed())
    }

    /// Both operands are exact, so the quotient is rounded correctly.
    #[inline(always)]
    pub fn double(&self) -> Option<f64> {
        self.is_exact(f64::MANTISSA_DIGITS)
            .then(|| self.signed() as f64 / POWERS_OF_TEN[self.places] as i64 as f64)
    }

    pub fn float(&self) -> Option<f32> {
        (self.is_exact(f32::MANTISSA_DIGITS) && self.places <= 10)
            .then(|| self.signed() as f32 / POWERS_OF_TEN[self.places] as f32)
    }

    /// A negative zero would lose its sign.
    #[inline(always)]
    fn is_exact(&self, bits: u32) -> bool {
        self.digits < 1 << bits && !(self.negative && self.digits == 0)
    }

    /// The unscaled value, where that needs no rounding.
    pub fn decimal(&self, precision: u8, scale: i8) -> Option<i128> {
        let zeros = usize::try_from(scale).ok()?.checked_sub(self.places)?;
        let unscaled = i128::from(self.signed()) * i128::from(*POWERS_OF_TEN.get(zeros)?);
        (unscaled.unsigned_abs() < 10u128.pow(precision.into())).then_some(unscaled)
    }
}

/// Reads `"2025-03-10T10:20:30"`, with any fraction and offset. Neighbouring rows mostly share their minute, so it
/// remembers the last.
pub struct Clock {
    /// `None` for timestamps that have no zone, and may name none.
    pub zone: Option<Tz>,
    minute_text: [u8; 16],
    minute_on_wall: i64,
    /// Found when a timestamp of this minute first names no offset.
    minute_in_zone: Option<i64>,
}

impl Clock {
    pub fn new(zone: Option<Tz>) -> Self {
        Self { zone, minute_text: *b"1970-01-01T00:00", minute_on_wall: 0, minute_in_zone: None }
    }

    #[inline(always)]
    pub fn read(&mut self, bytes: &[u8], at: usize) -> Option<(i64, usize)> {
        let [b'"', minute_text @ .., b':', tens @ b'0'..=b'5', ones @ b'0'..=b'9', next] =
            *bytes.get(at..)?.first_chunk::<21>()?
        else {
            return None;
        };
        if minute_text != self.minute_text {
            self.move_to(minute_text)?;
        }
        let mut micros = i64::from((tens - b'0') * 10 + (ones - b'0')) * MICROS_PER_SECOND;
        let mut at = at + 20;
        if next == b'.' {
            let (fraction, places) = digits(bytes, at + 1)?;
            micros += match places {
                ..=6 => fraction * POWERS_OF_TEN[6 - places],
                _ => fraction / POWERS_OF_TEN[places - 6],
            } as i64;
            at += 1 + places;
        }
        if byte(bytes, at) == b'"' {
            return Some((self.minute_in_zone.or_else(|| self.place_in_zone())? + micros, at + 1));
        }
        self.zone?;
        let (offset, length) = match word(bytes, at).to_le_bytes() {
            [b'Z', b'"', ..] => (0, 2),
            [sign @ (b'+' | b'-'), h1, h2, b':', m1, m2, b'"', _] => {
                let minutes = two_digits(h1, h2, 18)? * 60 + two_digits(m1, m2, 60)?;
                (i64::from(minutes) * if sign == b'-' { -60 } else { 60 }, 7)
            }
            _ => return None,
        };
        Some((self.minute_on_wall + micros - offset * MICROS_PER_SECOND, at + length))
    }

    fn move_to(&mut self, text: [u8; 16]) -> Option<()> {
        let [c1, c2, y1, y2, b'-', m1, m2, b'-', d1, d2, b'T' | b' ', h1, h2, b':', n1, n2] = text else {
            return None;
        };
        let year = two_digits(c1, c2, 100)? * 100 + two_digits(y1, y2, 100)?;
        let days = days_from_civil(year as i32, two_digits(m1, m2, 13)?, two_digits(d1, d2, 32)?)?;
        let minutes = two_digits(h1, h2, 24)? * 60 + two_digits(n1, n2, 60)?;
        self.minute_text = text;
        self.minute_on_wall = days * MICROS_PER_DAY + i64::from(minutes) * 60 * MICROS_PER_SECOND;
        self.minute_in_zone = None;
        Some(())
    }

    /// Declines a minute within which the clocks changed.
    fn place_in_zone(&mut self) -> Option<i64> {
        const LAST_SECOND: i64 = 59 * MICROS_PER_SECOND;
        let zone = self.zone.unwrap_or(Tz::UTC);
        let start = from_local(self.minute_on_wall, zone);
        self.minute_in_zone =
            (from_local(self.minute_on_wall + LAST_SECOND, zone) == start + LAST_SECOND).then_some(start);
        self.minute_in_zone
    }
}

fn two_digits(tens: u8, ones: u8, below: u32) -> Option<u32> {
    Some(char::from(tens).to_digit(10)? * 10 + char::from(ones).to_digit(10)?)
        .filter(|number| *number < below)
}
