//! Compares 32 bytes at once. Each answer has a bit for each byte, lowest first.

pub const LANES: usize = 32;

pub type Bytes = [u8; LANES];

pub trait Lanes: Copy {
    fn equal(self, a: &Bytes, b: &Bytes) -> u32;

    /// The double quotes, backslashes and control characters.
    fn string_stops(self, bytes: &Bytes) -> u32;
}

/// Works a machine word at a time, on any processor.
#[derive(Clone, Copy)]
pub struct Words;

const ONES: u64 = u64::MAX / 255;

impl Words {
    /// `zeros` maps each of the four words to one whose zero bytes are the answer.
    #[inline(always)]
    fn gather(zeros: impl Fn(usize) -> u64) -> u32 {
        (0..LANES / 8).fold(0, |bits, index| {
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
}

#[cfg(target_arch = "x86_64")]
pub use avx2::Avx2;

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::{
        __m256i, _mm256_cmpeq_epi8, _mm256_loadu_si256, _mm256_min_epu8, _mm256_movemask_epi8,
        _mm256_or_si256, _mm256_set1_epi8, _mm256_xor_si256,
    };

    use super::{Bytes, Lanes};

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
    }
}
