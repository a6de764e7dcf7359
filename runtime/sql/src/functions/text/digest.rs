//! Checksums, digests and random identifiers.

use std::fmt::Write;

use arrow::datatypes::DataType;
use md5::Md5;
use rillway_core::Result;
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};
use uuid::Uuid;

use super::encoding::{LOWER_HEX, hex_digits};
use crate::expr::rowwise::{Bytes, Int, Long, build_text};
use crate::expr::{Expr, Volatility};
use crate::functions::{Builtin, builtin};

pub(super) const FUNCTIONS: &[Builtin] = &[
    builtin("crc32", 1..=1, |call| call.map::<Bytes, Long>(|bytes| Ok(Some(crc32fast::hash(bytes).into())))),
    builtin("md5", 1..=1, |call| call.map_to_text::<Bytes>(digest::<Md5>)),
    builtin("sha sha1", 1..=1, |call| call.map_to_text::<Bytes>(digest::<Sha1>)),
    builtin("sha2", 2..=2, |call| {
        call.map_to_text::<(Bytes, Int)>(|(bytes, bits), out| match bits {
            224 => digest::<Sha224>(bytes, out),
            0 | 256 => digest::<Sha256>(bytes, out),
            384 => digest::<Sha384>(bytes, out),
            512 => digest::<Sha512>(bytes, out),
            _ => Ok(false),
        })
    }),
    builtin("uuid", 0..=0, |_| {
        Expr::volatile_kernel("uuid", Volatility::ByRow, DataType::Utf8, Vec::new(), |_, rows| {
            build_text(0..rows, |_, out| Ok(write!(out, "{}", Uuid::new_v4()).is_ok()))
        })
        .map(Expr::one_of_a_kind)
    }),
];

fn digest<D: Digest>(bytes: &[u8], out: &mut String) -> Result<bool> {
    out.extend(hex_digits(&D::digest(bytes), LOWER_HEX));
    Ok(true)
}
