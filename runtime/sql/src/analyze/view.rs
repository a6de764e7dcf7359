//! What a manifest can add to a source or a view beside SQL: a watermark, deduplication, observed metrics.

use arrow::datatypes::DataType;
use rillway_core::{Error, Result, types};
use rillway_crds::interval;
use rillway_crds::spec::{DropDuplicatesSpec, ObserveSpec, WatermarkSpec};
use sqlparser::ast::SelectItem;

use super::Analyzer;
use super::scope::Relation;
use super::selection::{check_keys, folds_of, kinds_and_inputs, ungrouped};
use crate::cast::coerce;
use crate::expr::{Column, DISTINCT, Expr};
use crate::logical::{DeduplicateStep, Deduplication, ObserveStep, Step, WatermarkStep};
use crate::state_names::order_of;
use crate::syntax;

impl Analyzer {
    pub(super) fn watermark(
        &self,
        name: &str,
        mut relation: Relation,
        spec: &WatermarkSpec,
    ) -> Result<Relation> {
        let delay = interval::parse(&spec.delay).map_err(Error::invalid)?;
        let time = relation.scope.resolve(&[spec.column.trim_matches('`')])?;
        let (Some(column), true) = (time.column_id(), time.data_type == types::timestamp()) else {
            return Err(Error::invalid(format!(
                "`{}` is {}, and an event time is a TIMESTAMP. Convert it in a view, and declare the watermark there.",
                spec.column,
                types::ddl(&time.data_type)
            )));
        };
        if !relation.plan.is_stream {
            return Err(Error::invalid("this view reads no source, so it has no event time."));
        }
        if relation.plan.has(|step| matches!(step, Step::Watermark(_))) {
            return Err(Error::invalid("this stream already has a watermark. Keep one of the two."));
        }
        relation.plan =
            relation.plan.then(Step::Watermark(WatermarkStep { name: name.to_lowercase(), column, delay }));
        relation
            .plan
            .columns
            .iter_mut()
            .filter(|output| output.id == column)
            .for_each(|output| output.event_time = Some(delay));
        let entries = relation.scope.entries.iter_mut();
        entries
            .filter(|entry| entry.value.column_id() == Some(column))
            .for_each(|entry| entry.value.event_time = Some(delay));
        Ok(relation)
    }

    pub(super) fn drop_duplicates(&mut self, spec: &DropDuplicatesSpec) -> Result<Relation> {
        let Relation { plan, scope } = self.named(&spec.from).map_err(|error| error.at("from"))?;
        let mut keys = match &spec.keys {
            Some(names) => names
                .iter()
                .map(|name| scope.resolve(&[name]))
                .collect::<Result<_>>()
                .map_err(|error| error.at("keys"))?,
            None => scope.star(&[])?,
        };
        check_keys(&keys)?;
        keys.sort_by_key(order_of);
        keys.dedup();
        let is_within = spec.within_watermark.unwrap_or(false);
        if is_within && !plan.columns.iter().any(|column| column.event_time.is_some()) {
            return Err(Error::invalid(format!(
                "`withinWatermark` needs a column with a watermark, and `{}` has none.",
                spec.from
            )));
        }
        let kind = if is_within { Deduplication::WithinWatermark } else { Deduplication::Plain };
        let state = self.state_id("deduplicate", &[&plan]);
        Ok(Relation { plan: plan.then(Step::Deduplicate(DeduplicateStep { state, keys, kind })), scope })
    }

    pub(super) fn observe(
        &mut self,
        Relation { plan, scope }: Relation,
        spec: &ObserveSpec,
    ) -> Result<Relation> {
        let metric = |(index, sql): (usize, &String)| {
            let value = match syntax::parse_expression(sql)? {
                SelectItem::ExprWithAlias { expr, alias } => {
                    self.binder(&scope).bind(&expr)?.aliased(alias.value)
                }
                SelectItem::UnnamedExpr(expr) => self.binder(&scope).bind_unaliased(&expr)?,
                other => return Err(syntax::unsupported(format_args!("`{other}` as a metric"))),
            };
            if ungrouped(&value, &[])
                .or_else(|| value.find(&|part| part.as_call(DISTINCT).is_some()))
                .is_some()
            {
                return Err(Error::invalid(
                    "a metric reads columns only through aggregate functions, and without DISTINCT.",
                )
                .at(format_args!("metrics[{index}]")));
            }
            // Spark's progress shows a time as it casts it to a string.
            if matches!(value.data_type, DataType::Timestamp(..)) {
                coerce(value, &DataType::Utf8, self.zone)
            } else {
                Ok(value)
            }
        };
        let values: Vec<Expr> = spec.metrics.iter().enumerate().map(metric).collect::<Result<_>>()?;
        if !plan.is_stream {
            return Err(Error::invalid("this view reads no source, so it has no batches to observe."));
        }
        let folds = folds_of(values.iter());
        let states: Vec<Column> = folds.iter().map(|fold| self.stored_column(fold)).collect();
        let mut metrics = Vec::new();
        for value in values {
            let finished = value.rewrite(&mut |part| {
                Ok(folds.iter().position(|fold| fold == part).map(|index| states[index].expr()))
            })?;
            metrics.push((finished, self.column_for(&value)));
        }
        Ok(Relation {
            plan: plan.then(Step::Observe(ObserveStep {
                name: spec.name.clone(),
                folds: kinds_and_inputs(&folds),
                states,
                metrics,
            })),
            scope,
        })
    }
}
