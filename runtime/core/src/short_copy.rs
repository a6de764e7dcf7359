//! Copies of a few bytes, which cost less than the call of `memcpy` that a slice's copy makes.

/// Both are equally long.
#[inline(always)]
pub fn copy(to: &mut [u8], from: &[u8]) {
    // Two words cover any length from one's to twice that.
    macro_rules! by_two {
        ($word:ty) => {
            if let (Some(first), Some(last)) = (from.first_chunk(), from.last_chunk()) {
                let (first, last) = (<$word>::from_ne_bytes(*first), <$word>::from_ne_bytes(*last));
                to[..size_of::<$word>()].copy_from_slice(&first.to_ne_bytes());
                to[from.len() - size_of::<$word>()..from.len()].copy_from_slice(&last.to_ne_bytes());
                return;
            }
        };
    }
    if from.len() > 32 {
        return to.copy_from_slice(from);
    }
    by_two!(u128);
    by_two!(u64);
    by_two!(u32);
    by_two!(u16);
    by_two!(u8);
}

/// Adds the parts, one after another.
#[inline(always)]
pub fn append<const PARTS: usize>(out: &mut Vec<u8>, parts: [&[u8]; PARTS]) {
    const ROOM: usize = 64;
    let (start, length) = (out.len(), parts.iter().map(|part| part.len()).sum::<usize>());
    if length > ROOM {
        return parts.iter().for_each(|part| out.extend_from_slice(part));
    }
    out.extend_from_slice(&[0; ROOM]);
    let (room, mut end) = (&mut out[start..], 0);
    for part in parts {
        copy(&mut room[end..end + part.len()], part);
        end += part.len();
    }
    out.truncate(start + length);
}

/// `gather` copies a value of up to this length as one block, and the next overwrites the excess.
pub const BLOCK: usize = 32;

/// Adds values of `input`, each by its start and length, to the bytes and the ends of an Arrow column.
/// `total` is the sum of their lengths.
#[inline(always)]
pub fn gather(
    (bytes, ends): (&mut Vec<u8>, &mut Vec<i32>),
    input: &[u8],
    values: impl ExactSizeIterator<Item = (usize, usize)>,
    total: usize,
) {
    let (mut end, before) = (bytes.len(), ends.len());
    bytes.resize(end + total + BLOCK, 0);
    ends.resize(before + values.len(), 0);
    let room = &mut bytes[..];
    for ((start, length), place) in values.zip(&mut ends[before..]) {
        match input.get(start..start + BLOCK) {
            Some(block) if length <= BLOCK => room[end..end + BLOCK].copy_from_slice(block),
            _ => room[end..end + length].copy_from_slice(&input[start..start + length]),
        }
        end += length;
        *place = end as i32;
    }
    bytes.truncate(end);
}
