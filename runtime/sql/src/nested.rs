//! Takes arrays, maps and structs apart, so that kernels can work on their parts as columns.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, Int32Array, ListArray, UInt32Array, new_null_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{interleave, nullif, take};
use arrow::datatypes::DataType;
use rillway_core::{Error, Result, row, types};

/// What [`weight`] counts for a value, besides its text or its parts.
pub const VALUE_BYTES: usize = 8;

/// A struct's member, null wherever the struct is.
pub fn member(structs: &dyn Array, index: usize) -> Result<ArrayRef> {
    let member = structs.as_struct().column(index);
    match structs.nulls().filter(|nulls| nulls.null_count() > 0 && !member.data_type().is_null()) {
        Some(nulls) => Ok(nullif(member, &BooleanArray::new(!nulls.inner(), None))?),
        None => Ok(member.clone()),
    }
}

/// The elements of arrays, or the entries of maps, with none that belongs to no row or to a null one.
pub struct Elements {
    pub offsets: OffsetBuffer<i32>,
    pub values: ArrayRef,
    pub nulls: Option<NullBuffer>,
}

impl Elements {
    pub fn of(collections: &dyn Array) -> Result<Self> {
        let (offsets, values): (_, ArrayRef) = match collections.as_map_opt() {
            Some(maps) => (maps.offsets(), Arc::new(maps.entries().clone())),
            None => (collections.as_list::<i32>().offsets(), collections.as_list::<i32>().values().clone()),
        };
        let ranges = (0..collections.len())
            .map(|row| if collections.is_valid(row) { offsets[row]..offsets[row + 1] } else { 0..0 });
        let tight = OffsetBuffer::<i32>::from_lengths(ranges.clone().map(|range| range.len()));
        let (first, count) = (offsets[0], tight[collections.len()]);
        let values = match offsets[collections.len()] - first == count {
            true => values.slice(first as usize, count as usize),
            false => take(
                &values,
                &UInt32Array::from_iter_values(ranges.flatten().map(|index| index as u32)),
                None,
            )?,
        };
        Ok(Self { offsets: tight, values, nulls: collections.nulls().cloned() })
    }

    pub fn rows(&self) -> usize {
        self.offsets.len() - 1
    }

    /// Where a row's elements are in `values`.
    pub fn range(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// Each row's range, unless the row is null.
    pub fn ranges(&self) -> impl Iterator<Item = Option<Range<usize>>> {
        (0..self.rows()).map(|row| is_valid(&self.nulls, row).then(|| self.range(row)))
    }

    /// Each element's row.
    pub fn owners(&self) -> UInt32Array {
        UInt32Array::from_iter_values(
            (0..self.rows()).flat_map(|row| self.range(row).map(move |_| row as u32)),
        )
    }

    /// Each element's place in its row, from 0.
    pub fn positions(&self) -> ArrayRef {
        Arc::new(Int32Array::from_iter_values(self.offsets.lengths().flat_map(|length| 0..length as i32)))
    }

    /// Rows of the same lengths that hold other values.
    #[must_use]
    pub fn with_values(&self, values: ArrayRef) -> Self {
        Self { offsets: self.offsets.clone(), values, nulls: self.nulls.clone() }
    }

    /// With more of the rows null, and their elements gone.
    pub fn with_nulls(self, nulls: Option<NullBuffer>) -> Result<Self> {
        if nulls == self.nulls {
            return Ok(self);
        }
        Self { nulls, ..self }.retain(|_| true)
    }

    /// Only the elements whose index in `values` passes.
    pub fn retain(&self, keeps: impl Fn(usize) -> bool) -> Result<Self> {
        self.rearrange(|row, picks| {
            picks.extend(0, self.range(row).filter(|index| keeps(*index)));
            Ok(())
        })
    }

    /// Like [`pick`], with these as the only source.
    pub fn rearrange(&self, choose: impl FnMut(usize, &mut Picks) -> Result<()>) -> Result<Self> {
        pick(&[&self.values], self.rows(), self.nulls.clone(), choose)
    }

    pub fn into_arrays(self) -> Result<ArrayRef> {
        let element = types::field("element", self.values.data_type().clone());
        Ok(Arc::new(ListArray::try_new(element, self.offsets, self.values, self.nulls)?))
    }
}

pub fn is_valid(nulls: &Option<NullBuffer>, index: usize) -> bool {
    nulls.as_ref().is_none_or(|nulls| nulls.is_valid(index))
}

/// The elements chosen so far, each by its source and its index there.
pub struct Picks {
    chosen: Vec<(usize, usize)>,
    null_source: usize,
}

impl Picks {
    pub fn extend(&mut self, source: usize, indexes: impl IntoIterator<Item = usize>) {
        self.chosen.extend(indexes.into_iter().map(|index| (source, index)));
    }

    pub fn pad_with_nulls(&mut self, count: usize) -> Result<()> {
        require_room((self.chosen.len() + count) * VALUE_BYTES)?;
        self.extend(self.null_source, std::iter::repeat_n(0, count));
        Ok(())
    }
}

/// Builds each row that is not null from values of the sources, which have one type.
pub fn pick(
    sources: &[&ArrayRef],
    rows: usize,
    nulls: Option<NullBuffer>,
    mut choose: impl FnMut(usize, &mut Picks) -> Result<()>,
) -> Result<Elements> {
    let mut picks = Picks { chosen: Vec::new(), null_source: sources.len() };
    let mut offsets = vec![0];
    for row in 0..rows {
        if is_valid(&nulls, row) {
            choose(row, &mut picks)?;
        }
        require_room(picks.chosen.len() * VALUE_BYTES)?;
        offsets.push(picks.chosen.len() as i32);
    }
    let null = new_null_array(sources[0].data_type(), 1);
    let mut sources: Vec<&dyn Array> = sources.iter().map(|source| source.as_ref()).collect();
    if picks.chosen.iter().any(|(source, _)| *source == picks.null_source) {
        sources.push(&null);
    }
    Ok(Elements {
        offsets: OffsetBuffer::new(offsets.into()),
        values: interleave(&sources, &picks.chosen)?,
        nulls,
    })
}

/// The values at the indexes, and null where there is none.
pub fn gather(values: &dyn Array, indexes: impl Iterator<Item = Option<usize>>) -> Result<ArrayRef> {
    let indexes: UInt32Array = indexes.map(|index| index.map(|index| index as u32)).collect();
    if values.is_empty() {
        return Ok(new_null_array(values.data_type(), indexes.len()));
    }
    Ok(take(values, &indexes, None)?)
}

/// Bytes for each value, which are equal where Spark finds the values equal.
pub fn identities(values: &ArrayRef) -> Result<BinaryArray> {
    row::encode_keys(std::slice::from_ref(values), values.len())
}

/// About how many bytes a copy of these rows takes.
pub fn weight(array: &dyn Array, rows: Range<usize>) -> usize {
    let inside = |offsets: &[i32]| offsets[rows.start] as usize..offsets[rows.end] as usize;
    let parts = match array.data_type() {
        DataType::Utf8 => inside(array.as_string::<i32>().offsets()).len(),
        DataType::Binary => inside(array.as_binary::<i32>().offsets()).len(),
        DataType::List(_) => {
            weight(array.as_list::<i32>().values(), inside(array.as_list::<i32>().offsets()))
        }
        DataType::Map(..) => weight(array.as_map().entries(), inside(array.as_map().offsets())),
        DataType::Struct(_) => {
            array.as_struct().columns().iter().map(|member| weight(member, rows.clone())).sum()
        }
        _ => 0,
    };
    parts + rows.len() * VALUE_BYTES
}

/// Fails before a result of this weight exhausts the memory or overflows its offsets.
pub fn require_room(bytes: usize) -> Result<()> {
    if bytes > 1 << 30 {
        return Err(Error::bad_data(
            "the arrays computed for one chunk of rows take more than 1 GiB. Make them shorter, or filter the rows first.",
        ));
    }
    Ok(())
}
