//! What a growing column keeps its values in.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, StringArray};
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};
use rillway_core::{Result, short_copy};

use super::quick;

/// Leaves room for a little more than was taken, since the next batch is likely to be as large.
pub fn take<T>(values: &mut Vec<T>) -> Vec<T> {
    let room = values.len() + values.len() / 8 + 16;
    std::mem::replace(values, Vec::with_capacity(room.min(1 << 20)))
}

/// Arrow's offsets: a zero, then where each row ends.
pub struct Ends(Vec<i32>);

impl Default for Ends {
    fn default() -> Self {
        Self(vec![0])
    }
}

impl Ends {
    #[inline(always)]
    pub fn push(&mut self, end: usize) {
        self.0.push(end as i32);
    }

    pub fn rows(&self) -> usize {
        self.0.len() - 1
    }

    /// Returns where the last row now ends.
    pub fn truncate(&mut self, rows: usize) -> usize {
        self.0.truncate(rows + 1);
        self.0[self.rows()] as usize
    }

    pub fn finish(&mut self) -> OffsetBuffer<i32> {
        let offsets = take(&mut self.0);
        self.0.push(0);
        // Unlike Arrow's own check this has no early exit, so it is done by vectors.
        let falls =
            offsets.iter().zip(&offsets[1..]).fold(false, |falls, (start, end)| falls | (start > end));
        assert!(offsets[0] == 0 && !falls, "a column's ends rise from zero");
        // SAFETY: that is all that `new` checks.
        unsafe { OffsetBuffer::new_unchecked(offsets.into()) }
    }
}

#[derive(Default)]
pub struct Strings {
    ends: Ends,
    bytes: Vec<u8>,
}

impl Strings {
    pub fn push(&mut self, value: &[u8]) {
        self.push_with(|bytes| bytes.extend_from_slice(value));
    }

    #[inline(always)]
    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.bytes);
        self.ends.push(self.bytes.len());
    }

    /// A short value is copied as one block of a fixed size and then cut, which saves a call to `memcpy`.
    #[inline(always)]
    pub fn push_from(&mut self, input: &[u8], start: usize, end: usize) {
        if end - start > 16 {
            return self.push(&input[start..end]);
        }
        let length = self.bytes.len() + (end - start);
        self.bytes.extend_from_slice(&quick::block(input, start).to_le_bytes());
        self.bytes.truncate(length);
        self.ends.push(length);
    }

    /// Adds many values, each by its start and length.
    #[inline(always)]
    pub fn extend_from(
        &mut self,
        input: &[u8],
        values: impl ExactSizeIterator<Item = (usize, usize)> + Clone,
    ) {
        let total = values.clone().map(|(_, length)| length).sum();
        short_copy::gather((&mut self.bytes, &mut self.ends.0), input, values, total);
    }

    pub fn rows(&self) -> usize {
        self.ends.rows()
    }

    pub fn truncate(&mut self, rows: usize) {
        self.bytes.truncate(self.ends.truncate(rows));
    }

    pub fn finish_text(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let (ends, bytes) = (self.ends.finish(), Buffer::from(take(&mut self.bytes)));
        // The bytes of ASCII need no look at where each value ends.
        if bytes.is_ascii()
            && ends.last() as usize <= bytes.len()
            && nulls.as_ref().is_none_or(|nulls| nulls.len() + 1 == ends.len())
        {
            // SAFETY: those are all that `try_new` checks.
            return Ok(Arc::new(unsafe { StringArray::new_unchecked(ends, bytes, nulls) }));
        }
        Ok(Arc::new(StringArray::try_new(ends, bytes, nulls)?))
    }

    pub fn finish_binary(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        Ok(Arc::new(BinaryArray::try_new(self.ends.finish(), Buffer::from(take(&mut self.bytes)), nulls)?))
    }
}
