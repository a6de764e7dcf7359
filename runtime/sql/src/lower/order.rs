//! ORDER BY and LIMIT, which need all rows in one task.

use arrow::compute::SortOptions;
use rillway_core::Result;
use rillway_core::operator::StateDescriptor;
use rillway_core::state::StateSchema;
use rillway_crds::spec::OutputMode;
use rillway_operators::order::{Limit, Sort};

use super::{Lowering, Stream, with_columns_of};
use crate::dataflow::{Partitioning, StageInput, Width};
use crate::expr::{ColumnIds, Expr};
use crate::functions::predicate::comparable;
use crate::logical::{Plan, StateId};

impl Lowering {
    pub(super) fn sort(
        &mut self,
        input: &Plan,
        keys: &[(Expr, SortOptions)],
        needed: &ColumnIds,
    ) -> Result<Stream> {
        let stream =
            self.gathered(input, &with_columns_of(keys.iter().map(|(key, _)| key), needed.clone()))?;
        let keys = keys
            .iter()
            .map(|(key, options)| Ok((comparable(key.clone())?.lower(&stream.columns)?, *options)));
        Ok(Stream {
            ends: self.add_operator(&stream.ends, Sort { keys: keys.collect::<Result<_>>()? }),
            ..stream
        })
    }

    pub(super) fn limit(
        &mut self,
        input: &Plan,
        id: &StateId,
        (offset, count): (u64, u64),
        needed: &ColumnIds,
    ) -> Result<Stream> {
        let starts_over = !input.is_stream || (self.mode == OutputMode::Complete && input.has_aggregate());
        let state = (!starts_over).then(|| StateDescriptor {
            id: id.clone(),
            schema: StateSchema { kind: "limit".to_owned(), version: 1, ..StateSchema::default() },
            operator_name: "globalLimit",
            output_mode: None,
            sides: Vec::new(),
            follows_watermark: false,
            forgets: false,
            bound: Some("it is one count".to_owned()),
        });
        let stream = self.gathered(input, needed)?;
        Ok(Stream { ends: self.add_operator(&stream.ends, Limit { offset, count, state }), ..stream })
    }

    fn gathered(&mut self, input: &Plan, needed: &ColumnIds) -> Result<Stream> {
        let stream = self.lower(input, needed)?;
        let is_alone = |stage: usize| {
            matches!(self.flow.stages[stage].input, StageInput::Shuffle { width: Width::Fixed(1), .. })
        };
        Ok(match stream.ends[..] {
            [end] if is_alone(end.stage) => stream,
            _ => self.exchange(stream, &Partitioning::Any, Width::Fixed(1)),
        })
    }
}
