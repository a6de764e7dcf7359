//! Copies chosen rows of a batch. Arrow calls `memcpy` for each string, which costs more than copying a short one.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, GenericByteArray, RecordBatch, RecordBatchOptions, UInt32Array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{ByteArrayType, DataType};

use crate::{Result, row, short_copy};

pub fn rows(batch: &RecordBatch, places: Vec<u32>) -> Result<RecordBatch> {
    let places = UInt32Array::from(places);
    let columns = batch.columns().iter().map(|array| column(array, &places)).collect::<Result<_>>()?;
    let options = RecordBatchOptions::new().with_row_count(Some(places.len()));
    Ok(RecordBatch::try_new_with_options(batch.schema(), columns, &options)?)
}

fn column(array: &ArrayRef, places: &UInt32Array) -> Result<ArrayRef> {
    let taken = match array.data_type() {
        DataType::Utf8 => short_values(array.as_string::<i32>(), places.values()),
        DataType::Binary => short_values(array.as_binary::<i32>(), places.values()),
        _ => None,
    };
    taken.map_or_else(|| Ok(arrow::compute::take(array, places, None)?), Ok)
}

/// None if the values are long on average.
fn short_values<T: ByteArrayType<Offset = i32>>(
    array: &GenericByteArray<T>,
    places: &[u32],
) -> Option<ArrayRef> {
    let (bytes, ends) = (array.value_data(), array.value_offsets());
    ((ends[array.len()] - ends[0]) as usize <= short_copy::BLOCK * array.len()).then_some(())?;
    let (ends, bytes) = match row::common_width(ends) {
        Some(width) => of_width(&bytes[ends[0] as usize..], width, places)?,
        None => of_any_width(bytes, ends, places)?,
    };
    let nulls = array.nulls().map(|nulls| {
        NullBuffer::new(BooleanBuffer::collect_bool(places.len(), |row| nulls.is_valid(places[row] as usize)))
    });
    // SAFETY: the ends rise from zero to the length of the bytes, and cut them into whole values of a valid array.
    let taken = unsafe {
        GenericByteArray::<T>::new_unchecked(OffsetBuffer::new_unchecked(ends.into()), bytes.into(), nulls)
    };
    Some(Arc::new(taken))
}

fn of_width(bytes: &[u8], width: usize, places: &[u32]) -> Option<(Vec<i32>, Vec<u8>)> {
    let mut taken = vec![0; countable(width * places.len())?];
    for (place, value) in places.iter().zip(taken.chunks_exact_mut(width)) {
        short_copy::copy(value, &bytes[*place as usize * width..][..width]);
    }
    Some(((0..places.len() + 1).map(|row| (row * width) as i32).collect(), taken))
}

fn of_any_width(bytes: &[u8], ends: &[i32], places: &[u32]) -> Option<(Vec<i32>, Vec<u8>)> {
    let spans = places.iter().map(|place| {
        let ends = &ends[*place as usize..*place as usize + 2];
        (ends[0] as usize, (ends[1] - ends[0]) as usize)
    });
    let total = countable(spans.clone().map(|(_, length)| length).sum())?;
    let (mut taken, mut taken_ends) = (Vec::new(), vec![0]);
    short_copy::gather((&mut taken, &mut taken_ends), bytes, spans, total);
    Some((taken_ends, taken))
}

/// None if offsets could not count so many bytes. Arrow then reports that.
fn countable(bytes: usize) -> Option<usize> {
    i32::try_from(bytes).is_ok().then_some(bytes)
}
