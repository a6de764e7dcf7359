//! Unsigned LEB128: seven bits a byte, lowest first, the top bit set on all bytes but the last.

#[inline]
pub fn length(number: usize) -> usize {
    if number < 0x80 { 1 } else { number.ilog2() as usize / 7 + 1 }
}

/// Returns where it ends.
#[inline]
pub fn write_at(out: &mut [u8], mut at: usize, mut number: usize) -> usize {
    while number >= 0x80 {
        out[at] = number as u8 | 0x80;
        (at, number) = (at + 1, number >> 7);
    }
    out[at] = number as u8;
    at + 1
}

#[inline]
pub fn write(out: &mut Vec<u8>, number: usize) {
    let start = out.len();
    out.extend_from_slice(&[0; 10]);
    let end = write_at(out, start, number);
    out.truncate(end);
}

/// Reads a number off the front of `bytes`, unless they end too soon or it is too long.
#[inline]
pub fn read(bytes: &mut &[u8]) -> Option<usize> {
    let mut number = 0;
    for shift in (0..usize::BITS).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}
