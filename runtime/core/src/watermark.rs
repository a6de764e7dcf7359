//! How far a stream's event time has come.

use serde::{Deserialize, Serialize};

/// An event time, in milliseconds since the epoch, up to and including which a stream is complete.
///
/// Rows that follow a watermark and are not after it are late. A micro-batch is its rows, its watermark and
/// its barrier, in that order: so it drops rows by the previous batch's watermark and closes windows by its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Watermark(pub i64);

impl Watermark {
    /// Nothing is known yet.
    pub const NONE: Self = Self(i64::MIN);
    /// A stream with no event time, which holds back no other.
    pub const UNBOUNDED: Self = Self(i64::MAX);

    pub fn micros(self) -> i64 {
        self.0.saturating_mul(1000)
    }
}
