//! Joins: of a stream with a static table, and of two streams.

mod input;
mod side;
mod stream;
mod table;
mod timeline;

pub use input::JoinInput;
pub use stream::{SidePlan, StreamJoin};
pub use table::TableJoin;

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::compute::prep_null_mask_filter;
use rillway_core::Result;

use crate::expression::{Expression, evaluate};

/// A right join is a left one with its sides swapped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    LeftOuter,
    FullOuter,
    LeftSemi,
    LeftAnti,
    /// Every left row once, with a last column that says whether it has a match: EXISTS as a value.
    LeftMark,
    /// A left outer join in which a second match is an error: a subquery as a value.
    LeftSingle,
}

impl JoinKind {
    /// Whether the right side's columns are in the result.
    pub fn shows_right(self) -> bool {
        !matches!(self, Self::LeftSemi | Self::LeftAnti | Self::LeftMark)
    }

    /// Whether a row with no match comes out: of the left side, and of the right.
    pub fn keeps_unmatched(self) -> [bool; 2] {
        [!matches!(self, Self::Inner | Self::LeftSemi), self == Self::FullOuter]
    }

    /// Checkpoints store it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Inner => "inner",
            Self::LeftOuter => "left outer",
            Self::FullOuter => "full outer",
            Self::LeftSemi => "left semi",
            Self::LeftAnti => "left anti",
            Self::LeftMark => "left mark",
            Self::LeftSingle => "left single",
        }
    }
}

/// Which rows meet the condition, with no nulls. All do if there is none.
fn meeting(condition: Option<&Expression>, rows: &RecordBatch) -> Result<BooleanArray> {
    let Some(condition) = condition else { return Ok(vec![true; rows.num_rows()].into()) };
    let meets = evaluate(condition, rows)?;
    Ok(if meets.nulls().is_some() {
        prep_null_mask_filter(meets.as_boolean())
    } else {
        meets.as_boolean().clone()
    })
}
