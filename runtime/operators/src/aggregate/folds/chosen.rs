//! The folds that keep one row's value, of any type.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray, make_array, new_null_array};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use rillway_core::{Result, row};

use super::groups::{Folding, Rows, present};
use super::{decode_column, members_of};
use crate::aggregate::accumulator::Accumulator;

#[derive(Clone, Copy)]
pub enum Rule {
    First,
    Last,
    /// A value replaces the kept one if it compares to it like this.
    Extreme(Ordering),
    /// The same by the state's second member. As in Spark, the later row wins a tie.
    ExtremeBy(Ordering),
}

pub fn accumulator(state_type: &DataType, rule: Rule) -> Result<Box<dyn Accumulator>> {
    let null = row::encode_values(&[new_null_array(state_type, 1)], 1)?.value(0).to_vec();
    Ok(Chosen { state_type: state_type.clone(), rule, null }.boxed())
}

struct Chosen {
    state_type: DataType,
    rule: Rule,
    null: Vec<u8>,
}

#[derive(Default)]
struct Kept {
    /// The rank in Arrow's sortable row format, which never leaves memory, then the encoded state. Or nothing.
    bytes: Vec<u8>,
    rank_length: usize,
}

impl Kept {
    fn yields_to(&self, rank: &[u8], rule: Rule) -> bool {
        let order = || rank.cmp(&self.bytes[..self.rank_length]);
        match rule {
            _ if self.bytes.is_empty() => true,
            Rule::First => false,
            Rule::Last => true,
            Rule::Extreme(wins) => order() == wins,
            Rule::ExtremeBy(wins) => order() != wins.reverse(),
        }
    }

    fn replace(&mut self, rank: &[u8], state: &[u8]) {
        self.bytes.clear();
        self.bytes.reserve_exact(rank.len() + state.len());
        self.bytes.extend_from_slice(rank);
        self.bytes.extend_from_slice(state);
        self.rank_length = rank.len();
    }
}

impl Folding for Chosen {
    type State = Kept;

    fn update(&self, rows: &mut Rows<Self>, inputs: &[ArrayRef]) -> Result<()> {
        if let Rule::Extreme(_) = self.rule {
            return self.merge(rows, &inputs[0]);
        }
        let members = members_of(&self.state_type)?;
        let nulls = inputs.last().and_then(Array::logical_nulls);
        self.merge(rows, &StructArray::try_new(members.clone(), inputs[..members.len()].to_vec(), nulls)?)
    }

    fn merge(&self, rows: &mut Rows<Self>, states: &dyn Array) -> Result<()> {
        let states = make_array(states.to_data());
        let ranks = match self.rule {
            Rule::First | Rule::Last => None,
            Rule::Extreme(_) => Some(ranks_of(&states)?),
            Rule::ExtremeBy(_) => Some(ranks_of(states.as_struct().column(1))?),
        };
        let encoded = row::encode_values(std::slice::from_ref(&states), states.len())?;
        for row in present(&states) {
            let rank = ranks.as_ref().map_or(&[][..], |ranks| ranks.row(row).data());
            rows.edit(row, |kept| {
                if kept.yields_to(rank, self.rule) {
                    kept.replace(rank, encoded.value(row));
                }
            });
        }
        Ok(())
    }

    fn column(&self, states: &[&Kept]) -> Result<ArrayRef> {
        let encoded = states
            .iter()
            .map(|kept| if kept.bytes.is_empty() { &self.null[..] } else { &kept.bytes[kept.rank_length..] });
        decode_column(&self.state_type, encoded)
    }

    fn heap_bytes(kept: &Kept) -> usize {
        kept.bytes.capacity().next_multiple_of(crate::BLOCK_OVERHEAD)
    }
}

/// Bytes that sort as Spark sorts the values. As keys, the two zeros are equal and every NaN is the greatest.
fn ranks_of(values: &ArrayRef) -> Result<arrow::row::Rows> {
    let data_type = values.data_type();
    let values = if has_floats(data_type) {
        let keys = row::encode_keys(std::slice::from_ref(values), values.len())?;
        decode_column(data_type, (0..keys.len()).map(|row| keys.value(row)))?
    } else {
        Arc::clone(values)
    };
    Ok(RowConverter::new(vec![SortField::new(data_type.clone())])?.convert_columns(&[values])?)
}

fn has_floats(data_type: &DataType) -> bool {
    match data_type {
        DataType::List(element) => has_floats(element.data_type()),
        DataType::Struct(members) => members.iter().any(|member| has_floats(member.data_type())),
        other => other.is_floating(),
    }
}
