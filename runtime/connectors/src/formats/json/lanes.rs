//! Works on 32 bytes at once. A comparison's answer has a bit for each byte, lowest first.

use super::quick::Short;

pub const LANES: usize = 32;

pub const WORDS: usize = LANES / 8;

pub type Bytes = [u8; LANES];

pub trait Lanes: Copy {
    fn equal(self, a: &Bytes, b: &Bytes) -> u32;

    /// The double quotes, backslashes and control characters.
    fn string_stops(self, bytes: &Bytes) -> u32;

    /// The [`Short`] that each word starts with.
    fn shorts<const HAS_FRACTION: bool>(self, words: [u64; WORDS]) -> [u64; WORDS];
}

/// Works a machine word at a time, on any processor.
#[derive(Clone, Copy)]
pub struct Words;

const ONES: u64 = u64::MAX / 255;

impl Words {
    /// `zeros` maps each of the four words to one whose zero bytes are the answer.
    #[inline(always)]
    fn gather(zeros: impl Fn(usize) -> u64) -> u32 {
        (0..WORDS).fold(0, |bits, index| {
            let word = zeros(index);
            let flags = !(((word & (ONES * 0x7f)) + ONES * 0x7f) | word) & (ONES * 0x80);
            bits | ((flags.wrapping_mul(0x0002_0408_1020_4081) >> 56) as u32) << (8 * index)
        })
    }

    #[inline(always)]
    fn word(bytes: &Bytes, index: usize) -> u64 {
        u64::from_le_bytes(bytes.as_chunks().0[index])
    }
}

impl Lanes for Words {
    #[inline(always)]
    fn equal(self, a: &Bytes, b: &Bytes) -> u32 {
        Self::gather(|index| Self::word(a, index) ^ Self::word(b, index))
    }

    #[inline(always)]
    fn string_stops(self, bytes: &Bytes) -> u32 {
        let controls = Self::gather(|index| Self::word(bytes, index) & (ONES * 0xe0));
        controls | self.equal(bytes, &[b'"'; LANES]) | self.equal(bytes, &[b'\\'; LANES])
    }

    #[inline(always)]
    fn shorts<const HAS_FRACTION: bool>(self, words: [u64; WORDS]) -> [u64; WORDS] {
        words.map(|word| Short::read::<HAS_FRACTION>(word).0)
    }
}
