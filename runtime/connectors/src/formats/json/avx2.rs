//! [`Lanes`] for the processors that have AVX2.

use std::arch::x86_64::*;
use std::mem::transmute;

use super::lanes::{Bytes, Lanes, WORDS};
use super::quick::Short;

/// Proof that this processor has AVX2, and the instructions for bits that came with it.
#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let has_all = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt");
        has_all.then_some(Self(()))
    }

    /// What is inlined into `work` is compiled for these instructions.
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn enabled<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `detect` has found each of them.
        unsafe { enabled(work) }
    }

    #[inline(always)]
    fn load(self, bytes: &Bytes) -> __m256i {
        // SAFETY: there is AVX2, and there are 32 bytes, which need no alignment.
        unsafe { _mm256_loadu_si256(bytes.as_ptr().cast()) }
    }
}

impl Lanes for Avx2 {
    #[inline(always)]
    fn equal(self, a: &Bytes, b: &Bytes) -> u32 {
        // SAFETY: there is AVX2.
        unsafe { _mm256_movemask_epi8(_mm256_cmpeq_epi8(self.load(a), self.load(b))) as u32 }
    }

    #[inline(always)]
    fn string_stops(self, bytes: &Bytes) -> u32 {
        let bytes = self.load(bytes);
        // SAFETY: there is AVX2.
        unsafe {
            // Flipping this bit makes the quote 0x20, and leaves the control characters below that.
            let flipped = _mm256_xor_si256(bytes, _mm256_set1_epi8(0x02));
            let low = _mm256_cmpeq_epi8(_mm256_min_epu8(flipped, _mm256_set1_epi8(0x20)), flipped);
            let backslashes = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(b'\\' as i8));
            _mm256_movemask_epi8(_mm256_or_si256(low, backslashes)) as u32
        }
    }

    #[inline(always)]
    fn shorts<const HAS_FRACTION: bool>(self, words: [u64; WORDS]) -> [u64; WORDS] {
        // SAFETY: there is AVX2, and a vector is any four words.
        unsafe { transmute(shorts::<HAS_FRACTION>(transmute::<[u64; WORDS], __m256i>(words))) }
    }
}

/// [`Short::read`] with no branches. The parts of a number are found as masks of their bytes.
#[inline]
#[target_feature(enable = "avx2")]
fn shorts<const HAS_FRACTION: bool>(text: __m256i) -> __m256i {
    let zero = _mm256_setzero_si256();
    let (word, byte) = (|word| _mm256_set1_epi64x(word), |byte: u8| _mm256_set1_epi8(byte as i8));
    let first_run = |mask| _mm256_andnot_si256(_mm256_add_epi64(mask, word(1)), mask);
    let bits_in = |mask| _mm256_sad_epu8(_mm256_and_si256(mask, byte(8)), zero);

    let digits = _mm256_xor_si256(text, byte(b'0'));
    let is_digit = _mm256_cmpeq_epi8(_mm256_min_epu8(digits, byte(9)), digits);
    let whole = first_run(is_digit);
    let first_two =
        _mm256_or_si256(_mm256_and_si256(digits, word(0xff)), _mm256_and_si256(whole, word(0xff00)));
    let has_leading_zero = _mm256_cmpeq_epi64(first_two, word(0xff00));
    let mut is_none = _mm256_or_si256(has_leading_zero, _mm256_cmpeq_epi64(whole, zero));
    let (mut all, mut closed, mut places) = (whole, digits, zero);
    if HAS_FRACTION {
        let next = _mm256_andnot_si256(whole, _mm256_slli_epi64::<8>(whole));
        let point = _mm256_and_si256(next, _mm256_cmpeq_epi8(text, byte(b'.')));
        all = first_run(_mm256_or_si256(is_digit, point));
        let fraction = _mm256_andnot_si256(_mm256_or_si256(whole, point), all);
        let lacks_fraction =
            _mm256_xor_si256(_mm256_cmpeq_epi64(point, zero), _mm256_cmpeq_epi64(fraction, zero));
        is_none = _mm256_or_si256(is_none, lacks_fraction);
        let moved = _mm256_sllv_epi64(_mm256_and_si256(digits, whole), bits_in(point));
        closed = _mm256_or_si256(moved, _mm256_and_si256(digits, fraction));
        places = _mm256_slli_epi64::<{ Short::PLACES_SHIFT - 3 }>(bits_in(fraction));
    }
    // It may go on past the word.
    is_none = _mm256_or_si256(is_none, _mm256_cmpeq_epi64(all, word(-1)));

    let length = bits_in(all);
    let value = value_of(_mm256_sllv_epi64(closed, _mm256_sub_epi64(word(64), length)));
    let shape = _mm256_or_si256(places, _mm256_slli_epi64::<{ Short::LENGTH_SHIFT - 3 }>(length));
    _mm256_andnot_si256(is_none, _mm256_or_si256(value, shape))
}

/// The number that each word's eight digits spell.
#[inline]
#[target_feature(enable = "avx2")]
fn value_of(digits: __m256i) -> __m256i {
    let pairs = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
    let quads = _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 << 16 | 100));
    _mm256_add_epi64(_mm256_mul_epu32(quads, _mm256_set1_epi64x(10_000)), _mm256_srli_epi64::<32>(quads))
}
