//! Deduplication.

use rillway_core::Result;
use rillway_core::operator::StateDescriptor;
use rillway_core::state::StateSchema;
use rillway_crds::spec::OutputMode;
use rillway_operators::dedup::Deduplicate;

use super::{Lowering, Stream, added_column, among, with_columns_of};
use crate::dataflow::{Partitioning, Width};
use crate::expr::{Column, ColumnIds, schema_of};
use crate::functions::window::instant_of;
use crate::logical::{DeduplicateStep, Deduplication, Plan};
use crate::state_names;

impl Lowering {
    pub(super) fn deduplicate(
        &mut self,
        plan: &Plan,
        step: &DeduplicateStep,
        needed: &ColumnIds,
    ) -> Result<Stream> {
        let input = &plan.node.inputs[0];
        let key_time = step.keys.iter().find(|key| key.event_time.is_some()).cloned();
        let column_time = |ids: &ColumnIds| {
            among(&input.columns, ids).iter().find(|column| column.event_time.is_some()).map(Column::expr)
        };
        let (time, lifetime) = match step.kind {
            Deduplication::WithinWatermark => {
                let time = column_time(&input.ids());
                let delay = time.as_ref().and_then(|time| time.event_time);
                (time, delay.map(|delay| delay.as_micros() as i64))
            }
            Deduplication::Mark if self.mode == OutputMode::Complete => (None, None),
            _ if key_time.is_some() => (key_time, Some(0)),
            Deduplication::Mark => (None, None),
            // Spark drops late rows by any event time that is still there after it has pruned the columns.
            Deduplication::Plain => (column_time(needed), None),
        };
        let time = time.map(instant_of).transpose()?;
        let carried = with_columns_of(&time, needed.clone());
        let stream = self.lower(input, &with_columns_of(&step.keys, carried.clone()))?;
        let kept = among(&stream.columns, &carried);
        let keyed = self.keyed(stream, &step.keys, &kept)?;
        let keyed = self.exchange(keyed, &Partitioning::EncodedKey { skip: 0 }, Width::ShufflePartitions);

        let is_within = step.kind == Deduplication::WithinWatermark;
        let kind = if is_within { "deduplicate within watermark" } else { "deduplicate" };
        let state = StateDescriptor {
            id: step.state.clone(),
            schema: StateSchema {
                kind: kind.to_owned(),
                version: 1,
                keys: state_names::columns_of(&step.keys),
                ..StateSchema::default()
            },
            operator_name: if is_within { "dedupeWithinWatermark" } else { "dedupe" },
            output_mode: None,
            sides: Vec::new(),
            follows_watermark: step.kind != Deduplication::Mark,
            forgets: lifetime.is_some(),
            bound: lifetime.map(|_| match is_within {
                true => "a key is dropped when the watermark is one delay past its first row".to_owned(),
                false => "a key is dropped when the watermark passes its time".to_owned(),
            }),
        };
        let columns = [kept, added_column(plan)].concat();
        let event_time = time.map(|time| time.lower(&keyed.columns)).transpose()?;
        let operator = Deduplicate {
            state,
            event_time,
            lifetime,
            marks: step.kind == Deduplication::Mark,
            schema: schema_of(&columns),
        };
        Ok(Stream { ends: self.add_operator(&keyed.ends, operator), columns })
    }
}
