//! How a processor's entries are stored. It reaches checkpoints, so it never changes.
//!
//! An entry's key is the encoded grouping key, a shelf and an item. Its value is the grouping key's length as a varint,
//! and then a row.
//!
//! | shelf | item | row | due |
//! | --- | --- | --- | --- |
//! | `0`: timers | the time, big-endian with the sign bit flipped | none | at that time |
//! | `1`: input that waits | a rising `u64`, big-endian | the input row | at once |
//! | `2`, the name's length as a varint, the name | none for a value, a rising `u64` for a list, a map's key | the value | when its TTL ends |

use std::num::NonZeroU64;

use rillway_core::entries::{Due, Entry};
use rillway_core::{Result, varint};

use crate::state::misshapen;

pub const TIMERS: &[u8] = &[0];
pub const WAITING: &[u8] = &[1];
const VARIABLE: u8 = 2;

/// Earlier than any timer is allowed to be.
pub const AT_ONCE: Due = Due(i64::MIN);

pub fn shelf_of(name: &str) -> Vec<u8> {
    let mut shelf = vec![VARIABLE];
    varint::write(&mut shelf, name.len());
    shelf.extend_from_slice(name.as_bytes());
    shelf
}

pub fn value_of(key: &[u8], row: &[u8]) -> Vec<u8> {
    let mut value = Vec::with_capacity(row.len() + 1);
    varint::write(&mut value, key.len());
    value.extend_from_slice(row);
    value
}

pub fn waiting_address(key: &[u8], number: NonZeroU64) -> Vec<u8> {
    [key, WAITING, &number.get().to_be_bytes()].concat()
}

pub fn timer_address(key: &[u8], time: i64) -> Vec<u8> {
    [key, TIMERS, &timer_item(time)].concat()
}

pub fn timer_item(time: i64) -> [u8; 8] {
    (time ^ i64::MIN).to_be_bytes()
}

pub fn timer_time(item: &[u8]) -> Result<i64> {
    number_of(item).map(|number| number as i64 ^ i64::MIN)
}

pub fn number_of(item: &[u8]) -> Result<u64> {
    item.try_into().map(u64::from_be_bytes).map_err(|_| misshapen("processor"))
}

/// An entry, taken apart.
pub struct Parts<'a> {
    pub key: &'a [u8],
    pub shelf: &'a [u8],
    pub row: &'a [u8],
}

impl<'a> Parts<'a> {
    pub fn of(entry: Entry<'a>) -> Result<Self> {
        let split = || {
            let mut row = entry.value;
            let (key, rest) = entry.key.split_at_checked(varint::read(&mut row)?)?;
            let (tag, mut item) = rest.split_first()?;
            if *tag == VARIABLE {
                let length = varint::read(&mut item)?;
                item = item.get(length..)?;
            }
            Some(Self { key, shelf: &rest[..rest.len() - item.len()], row })
        };
        split().ok_or_else(|| misshapen("processor"))
    }
}
