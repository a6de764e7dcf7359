//! Writes a kernel as a function of one row's plain values. A null in any argument gives null.

use std::convert::identity;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, PrimitiveArray, StringArray, StringBuilder,
};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{self, DataType};
use rillway_core::{Error, Result, types};

/// One of Spark's types, as Rust sees its values.
pub trait SqlType: 'static {
    type Array: Array;
    type Value<'a>;
    type Owned;

    fn data_type() -> DataType;
    fn downcast(array: &dyn Array) -> &Self::Array;
    fn value(array: &Self::Array, row: usize) -> Self::Value<'_>;
    fn collect(values: Vec<Option<Self::Owned>>) -> ArrayRef;
}

macro_rules! sql_types {
    ($($(#[$doc:meta])* $name:ident: $array:ty, $value:ty, $owned:ty, $data_type:expr, $downcast:ident, $finish:expr;)*) => {$(
        $(#[$doc])*
        pub struct $name;

        impl SqlType for $name {
            type Array = $array;
            type Value<'a> = $value;
            type Owned = $owned;

            fn data_type() -> DataType {
                $data_type
            }

            fn downcast(array: &dyn Array) -> &$array {
                array.$downcast()
            }

            #[inline]
            fn value(array: &$array, row: usize) -> Self::Value<'_> {
                array.value(row)
            }

            fn collect(values: Vec<Option<$owned>>) -> ArrayRef {
                Arc::new($finish(<$array>::from_iter(values)))
            }
        }
    )*};
}

sql_types! {
    Bool: BooleanArray, bool, bool, DataType::Boolean, as_boolean, identity;
    Int: PrimitiveArray<datatypes::Int32Type>, i32, i32, DataType::Int32, as_primitive, identity;
    Long: PrimitiveArray<datatypes::Int64Type>, i64, i64, DataType::Int64, as_primitive, identity;
    Double: PrimitiveArray<datatypes::Float64Type>, f64, f64, DataType::Float64, as_primitive, identity;
    Text: StringArray, &'a str, String, DataType::Utf8, as_string, identity;
    Bytes: BinaryArray, &'a [u8], Vec<u8>, DataType::Binary, as_binary, identity;
    /// A day-time interval's microseconds.
    Micros: PrimitiveArray<datatypes::DurationMicrosecondType>, i64, i64, types::day_time_interval(), as_primitive, identity;
    /// Days since the epoch.
    Date: PrimitiveArray<datatypes::Date32Type>, i32, i32, DataType::Date32, as_primitive, identity;
    /// Microseconds since the epoch.
    Timestamp: PrimitiveArray<datatypes::TimestampMicrosecondType>, i64, i64, types::timestamp(), as_primitive,
        |array: Self::Array| array.with_data_type(types::timestamp());
    /// A wall clock's microseconds, counted as if it stood in UTC.
    TimestampNtz: PrimitiveArray<datatypes::TimestampMicrosecondType>, i64, i64, types::timestamp_ntz(), as_primitive, identity;
}

/// A function's argument types: one [`SqlType`], or a tuple of them.
pub trait Inputs: 'static {
    type Values<'a>;

    fn data_types() -> Vec<DataType>;
    fn reader<'a>(arrays: &'a [ArrayRef]) -> impl Fn(usize) -> Self::Values<'a>;
}

impl<A: SqlType> Inputs for A {
    type Values<'a> = A::Value<'a>;

    fn data_types() -> Vec<DataType> {
        vec![A::data_type()]
    }

    fn reader<'a>(arrays: &'a [ArrayRef]) -> impl Fn(usize) -> Self::Values<'a> {
        let array = A::downcast(&arrays[0]);
        move |row| A::value(array, row)
    }
}

macro_rules! tuple_inputs {
    ($(($($type:ident $index:tt),*))*) => {$(
        impl<$($type: SqlType),*> Inputs for ($($type,)*) {
            type Values<'a> = ($($type::Value<'a>,)*);

            fn data_types() -> Vec<DataType> {
                vec![$($type::data_type()),*]
            }

            fn reader<'a>(arrays: &'a [ArrayRef]) -> impl Fn(usize) -> Self::Values<'a> {
                let arrays = ($($type::downcast(&arrays[$index]),)*);
                move |row| ($($type::value(arrays.$index, row),)*)
            }
        }
    )*};
}

tuple_inputs!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));

/// The rows in which any array is null.
pub fn any_null(arrays: &[ArrayRef]) -> Option<NullBuffer> {
    arrays.iter().fold(None, |nulls, array| NullBuffer::union(nulls.as_ref(), array.logical_nulls().as_ref()))
}

fn rows_present(arrays: &[ArrayRef]) -> impl Iterator<Item = Option<usize>> {
    let nulls = any_null(arrays);
    let rows = 0..arrays.first().map_or(0, Array::len);
    rows.map(move |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then_some(row))
}

/// The arrays have the types of `I`.
pub fn map<I: Inputs, O: SqlType>(
    arrays: &[ArrayRef],
    compute: impl for<'a> Fn(I::Values<'a>) -> Result<Option<O::Owned>>,
) -> Result<ArrayRef> {
    let read = I::reader(arrays);
    let mut values = Vec::with_capacity(arrays.first().map_or(0, Array::len));
    for row in rows_present(arrays) {
        values.push(row.map_or(Ok(None), |row| compute(read(row)))?);
    }
    Ok(O::collect(values))
}

/// Like [`map`] for a string result, with no allocation for each row. `write` returns false for null.
pub fn map_to_text<I: Inputs>(
    arrays: &[ArrayRef],
    write: impl for<'a> Fn(I::Values<'a>, &mut String) -> Result<bool>,
) -> Result<ArrayRef> {
    let read = I::reader(arrays);
    build_text(rows_present(arrays), |row, out| row.map_or(Ok(false), |row| write(read(row), out)))
}

/// A string for each item. `write` returns false for null.
pub fn build_text<T>(
    items: impl Iterator<Item = T>,
    mut write: impl FnMut(T, &mut String) -> Result<bool>,
) -> Result<ArrayRef> {
    let mut builder = StringBuilder::with_capacity(items.size_hint().0, 0);
    let mut text = String::new();
    for item in items {
        text.clear();
        let is_present = write(item, &mut text)?;
        if i32::try_from(builder.values_slice().len() + text.len()).is_err() {
            return Err(Error::bad_data("the strings computed for one chunk of rows take more than 2 GiB."));
        }
        builder.append_option(is_present.then_some(&text));
    }
    Ok(Arc::new(builder.finish()))
}
