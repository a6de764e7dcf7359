//! How tightly operators bind, between sqlparser's own levels.

pub const PREDICATE: u8 = 19;
pub const SHIFT: u8 = 25;
pub const SUM: u8 = 30;
pub const UNARY: u8 = 45;
