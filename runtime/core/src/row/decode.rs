use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, BooleanArray, NullArray, NullBufferBuilder, make_array};
use arrow::buffer::{Buffer, MutableBuffer};
use arrow::datatypes::DataType;

use super::{NULL, PRESENT};
use crate::{Error, Result, short_copy, varint};

/// So many stay in the cache from their first column to their last.
const ROWS_AT_ONCE: usize = 128;

/// Turns encoded rows back into a column for each of `types`.
pub fn decode<'a>(types: &[DataType], rows: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<ArrayRef>> {
    let mut rows = rows.into_iter();
    let expected = rows.size_hint().0;
    let mut builders =
        types.iter().map(|data_type| Builder::new(data_type, expected)).collect::<Result<Vec<_>>>()?;
    let mut rests = Vec::new();
    loop {
        rests.extend(rows.by_ref().take(ROWS_AT_ONCE));
        if rests.is_empty() {
            break;
        }
        let has_read = builders.iter_mut().all(|builder| builder.read_all(&mut rests).is_some());
        if !has_read || rests.drain(..).any(|rest| !rest.is_empty()) {
            return Err(Error::damaged("a row of state does not have the types that its checkpoint names."));
        }
    }
    builders.into_iter().map(Builder::finish).collect()
}

struct Builder<'a> {
    data_type: &'a DataType,
    nulls: NullBufferBuilder,
    values: Values<'a>,
}

enum Values<'a> {
    Boolean(Vec<bool>),
    Fixed { width: usize, bytes: MutableBuffer },
    Bytes { ends: Vec<i32>, bytes: Vec<u8> },
    Members(Vec<Builder<'a>>),
    Elements { ends: Vec<i32>, elements: Box<Builder<'a>> },
}

impl<'a> Builder<'a> {
    fn new(data_type: &'a DataType, rows: usize) -> Result<Self> {
        let values = match (data_type, data_type.primitive_width()) {
            (DataType::Null, _) => Values::Members(Vec::new()),
            (DataType::Boolean, _) => Values::Boolean(Vec::with_capacity(rows)),
            (DataType::Utf8 | DataType::Binary, _) => Values::Bytes { ends: vec![0], bytes: Vec::new() },
            (DataType::Struct(fields), _) => Values::Members(
                fields.iter().map(|field| Self::new(field.data_type(), rows)).collect::<Result<_>>()?,
            ),
            (DataType::List(field) | DataType::Map(field, _), _) => {
                Values::Elements { ends: vec![0], elements: Box::new(Self::new(field.data_type(), rows)?) }
            }
            (_, Some(width @ ..=16)) => Values::Fixed { width, bytes: MutableBuffer::new(rows * width) },
            _ => return Err(Error::internal(format!("{data_type} has no row encoding"))),
        };
        Ok(Self { data_type, nulls: NullBufferBuilder::new(rows), values })
    }

    /// Takes a value off the front of each row. The commonest types have loops of their own.
    fn read_all(&mut self, rows: &mut [&[u8]]) -> Option<()> {
        let are_present = rows.iter().all(|row| row.first() == Some(&PRESENT));
        match &mut self.values {
            Values::Fixed { width: 8, bytes } if are_present => {
                let mut values = [0; ROWS_AT_ONCE];
                for (row, value) in rows.iter_mut().zip(&mut values) {
                    *value = i64::from_be_bytes(*row.split_off(..9)?.last_chunk()?) ^ i64::MIN;
                }
                bytes.extend_from_slice(&values[..rows.len()]);
            }
            Values::Bytes { ends, bytes } if are_present => {
                for row in rows.iter_mut() {
                    *row = &row[1..];
                    read_bytes(row, ends, bytes)?;
                }
            }
            _ => return rows.iter_mut().try_for_each(|row| self.read(row)),
        }
        self.nulls.append_n_non_nulls(rows.len());
        Some(())
    }

    fn read(&mut self, row: &mut &[u8]) -> Option<()> {
        match *row.split_off_first()? {
            PRESENT => self.nulls.append_non_null(),
            NULL => return self.append_null(),
            _ => return None,
        }
        match &mut self.values {
            Values::Boolean(values) => values.push(*row.split_off_first()? != 0),
            Values::Fixed { width: 8, bytes } => {
                bytes.push(i64::from_be_bytes(*row.split_off(..8)?.first_chunk()?) ^ i64::MIN)
            }
            Values::Fixed { width, bytes } => {
                let number =
                    row.split_off(..*width)?.iter().fold(0, |number, byte| number << 8 | u128::from(*byte));
                bytes.extend_from_slice(&(number ^ (1 << (*width * 8 - 1))).to_le_bytes()[..*width]);
            }
            Values::Bytes { ends, bytes } => read_bytes(row, ends, bytes)?,
            Values::Members(members) => members.iter_mut().try_for_each(|member| member.read(row))?,
            Values::Elements { ends, elements } => {
                (0..varint::read(row)?).try_for_each(|_| elements.read(row))?;
                ends.push(i32::try_from(elements.nulls.len()).ok()?);
            }
        }
        Some(())
    }

    fn append_null(&mut self) -> Option<()> {
        self.nulls.append_null();
        match &mut self.values {
            Values::Boolean(values) => values.push(false),
            Values::Fixed { width, bytes } => bytes.extend_zeros(*width),
            Values::Bytes { ends, .. } | Values::Elements { ends, .. } => ends.push(*ends.last()?),
            Values::Members(members) => members.iter_mut().try_for_each(Self::append_null)?,
        }
        Some(())
    }

    fn finish(mut self) -> Result<ArrayRef> {
        let rows = self.nulls.len();
        if self.data_type.is_null() {
            return Ok(Arc::new(NullArray::new(rows)));
        }
        let nulls = self.nulls.finish();
        let finish_child = |builder: Self| Ok::<_, Error>(builder.finish()?.to_data());
        let (buffers, children) = match self.values {
            Values::Boolean(values) => return Ok(Arc::new(BooleanArray::new(values.into(), nulls))),
            Values::Fixed { bytes, .. } => (vec![bytes.into()], vec![]),
            Values::Bytes { ends, bytes } => (vec![Buffer::from_vec(ends), Buffer::from_vec(bytes)], vec![]),
            Values::Members(members) => {
                (vec![], members.into_iter().map(finish_child).collect::<Result<_>>()?)
            }
            Values::Elements { ends, elements } => {
                (vec![Buffer::from_vec(ends)], vec![finish_child(*elements)?])
            }
        };
        let data = ArrayData::builder(self.data_type.clone())
            .len(rows)
            .nulls(nulls)
            .buffers(buffers)
            .child_data(children);
        Ok(make_array(data.build()?))
    }
}

#[inline(always)]
fn read_bytes(row: &mut &[u8], ends: &mut Vec<i32>, bytes: &mut Vec<u8>) -> Option<()> {
    let length = varint::read(row)?;
    short_copy::append(bytes, [row.split_off(..length)?]);
    ends.push(i32::try_from(bytes.len()).ok()?);
    Some(())
}
