//! Sums that notice when they overflow, as Spark's do.

use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, PrimitiveArray, StructArray};
use arrow::datatypes::{
    DataType, Decimal128Type, DurationMicrosecondType, Fields, Float64Type, Int64Type, IntervalYearMonthType,
};
use rillway_core::{Error, Result, types};

use super::groups::{Folding, Rows, present};
use super::members_of;
use crate::aggregate::accumulator::{Accumulator, Reduce};

/// Calls `$make` with the exact type's addition, which gives None for an overflow.
macro_rules! with_addition {
    ($sum_type:expr, $make:ident($argument:expr)) => {
        match $sum_type {
            DataType::Int64 => Ok($make::<Int64Type>($argument, i64::checked_add)),
            DataType::Duration(_) => Ok($make::<DurationMicrosecondType>($argument, i64::checked_add)),
            DataType::Interval(_) => Ok($make::<IntervalYearMonthType>($argument, i32::checked_add)),
            DataType::Decimal128(precision, _) => {
                let limit = 10u128.pow(u32::from(*precision));
                let add = move |a: i128, b| a.checked_add(b).filter(|sum| sum.unsigned_abs() < limit);
                Ok($make::<Decimal128Type>($argument, add))
            }
            other => Err(Error::internal(format!("{other} cannot be summed"))),
        }
    };
}

pub fn accumulator(data_type: &DataType) -> Result<Box<dyn Accumulator>> {
    if *data_type == DataType::Float64 {
        // Spark's start too, so no sum is -0.0.
        return Ok(Reduce::<Float64Type, _>::starting_at(Some(0.0), data_type, |a, b| Ok(a + b)));
    }
    with_addition!(data_type, strict(data_type))
}

pub fn lenient_accumulator(state_type: &DataType) -> Result<Box<dyn Accumulator>> {
    let members = members_of(state_type)?;
    with_addition!(members[0].data_type(), lenient(members))
}

fn strict<T: ArrowPrimitiveType>(
    data_type: &DataType,
    add: impl Fn(T::Native, T::Native) -> Option<T::Native> + 'static,
) -> Box<dyn Accumulator> {
    let name = types::ddl(data_type);
    let overflow = move || {
        Error::bad_data(format!(
            "[ARITHMETIC_OVERFLOW] a sum does not fit in {name}. Cast its input to a wider type, such as DOUBLE, \
             or use `try_sum` or `try_avg` to get NULL instead."
        ))
    };
    Reduce::<T, _>::boxed(data_type, move |a, b| add(a, b).ok_or_else(&overflow))
}

fn lenient<T: ArrowPrimitiveType>(
    members: &Fields,
    add: impl Fn(T::Native, T::Native) -> Option<T::Native> + 'static,
) -> Box<dyn Accumulator> {
    TrySum { members: members.clone(), add, of: PhantomData::<T> }.boxed()
}

struct TrySum<T, F> {
    members: Fields,
    add: F,
    of: PhantomData<T>,
}

impl<T, F> TrySum<T, F>
where
    T: ArrowPrimitiveType,
    F: Fn(T::Native, T::Native) -> Option<T::Native> + 'static,
{
    /// A null among the chosen `sums` has overflowed.
    fn add_all(&self, rows: &mut Rows<Self>, sums: &PrimitiveArray<T>, chosen: impl Iterator<Item = usize>) {
        for row in chosen {
            let sum = sums.is_valid(row).then(|| sums.value(row));
            rows.edit(row, |state| *state = Some(state.map_or(sum, |so_far| (self.add)(so_far?, sum?))));
        }
    }
}

impl<T, F> Folding for TrySum<T, F>
where
    T: ArrowPrimitiveType,
    F: Fn(T::Native, T::Native) -> Option<T::Native> + 'static,
{
    /// None before the first value, and `Some(None)` after an overflow.
    type State = Option<Option<T::Native>>;

    fn update(&self, rows: &mut Rows<Self>, inputs: &[ArrayRef]) -> Result<()> {
        self.add_all(rows, inputs[0].as_primitive(), present(&inputs[0]));
        Ok(())
    }

    fn merge(&self, rows: &mut Rows<Self>, states: &dyn Array) -> Result<()> {
        self.add_all(rows, states.as_struct().column(0).as_primitive(), present(states));
        Ok(())
    }

    fn column(&self, states: &[&Self::State]) -> Result<ArrayRef> {
        let sums: PrimitiveArray<T> = states.iter().map(|state| state.flatten()).collect();
        let sums = Arc::new(sums.with_data_type(self.members[0].data_type().clone()));
        let nulls = states.iter().map(|state| state.is_some()).collect();
        Ok(Arc::new(StructArray::try_new(self.members.clone(), vec![sums], Some(nulls))?))
    }
}
