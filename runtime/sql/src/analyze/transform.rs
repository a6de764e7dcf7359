//! A `transformWithState` view.

use rillway_core::operator::COPY_MARK;
use rillway_core::user_code::UserCode;
use rillway_core::{Error, Result, types};
use rillway_crds::python::{DEFAULT_CONCURRENCY, TimeMode, TransformSpec};

use super::Analyzer;
use super::scope::Relation;
use super::selection::check_keys;
use crate::expr::{Column, Expr, index_of};
use crate::logical::{Plan, Step, TransformStep};
use crate::{ddl, same_name};

const KIND: &str = "transform";

/// Whether a checkpoint's state is that of this view's processor, or a sink's copy of it.
pub fn is_state_of_processor(id: &str, view: &str) -> bool {
    let rest = id.strip_prefix(&format!("{}/{KIND}", view.to_lowercase()));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(COPY_MARK))
}

impl Analyzer {
    /// `place` is the spec's path in the manifest.
    pub(super) fn transform(
        &mut self,
        place: String,
        spec: &TransformSpec,
        code: &UserCode,
    ) -> Result<Relation> {
        let at = |field: &str| {
            let place = format!("{place}.{field}");
            move |error: Error| error.at(place)
        };
        let input = self.shown(&spec.from).map_err(at("from"))?;
        if !input.is_stream {
            return Err(at("from")(Error::invalid("it reads no source. Static rows go in `initialState`.")));
        }
        let keys = places_of(&spec.group_by, &input).map_err(at("groupBy"))?;
        let initial = spec.initial_state.as_ref().map(|name| self.initial_state(name, spec, &input, &keys));
        let initial = initial.transpose().map_err(at("initialState"))?;

        let fields = ddl::parse_columns(&spec.output_schema).map_err(at("outputSchema"))?;
        let mut columns: Vec<Column> =
            fields.iter().map(|field| self.new_column(field.name().as_str(), field.data_type())).collect();
        if let Some(name) = &spec.event_time_column {
            mark_event_time(name, &input, &mut columns).map_err(at("eventTimeColumn"))?;
        }
        let time_mode = spec.time_mode(&place)?;
        if time_mode == TimeMode::EventTime && !input.has(|step| matches!(step, Step::Watermark(_))) {
            self.warnings.push(format!(
                "`{}` has no watermark, so the event-time timers of `{}` never fire.",
                spec.from, self.view
            ));
        }
        let (processor, declarations) = code
            .processors
            .get(&self.view)
            .cloned()
            .ok_or_else(|| Error::internal("a view has no processor"))?;
        if spec.max_concurrency.is_some() && !declarations.is_async {
            self.warnings.push(format!("The processor of `{}` is synchronous, so it takes one key at a time, whatever `maxConcurrency` is.", self.view));
        }
        let step = TransformStep {
            state: self.state_id(KIND, &[&input]),
            place,
            processor,
            declarations,
            time_mode,
            keys,
            initial,
            most_keys_at_once: spec.max_concurrency.unwrap_or(DEFAULT_CONCURRENCY) as usize,
        };
        Ok(Relation::of(Plan::new(Step::Transform(step), vec![input], columns)))
    }

    fn initial_state(
        &mut self,
        name: &str,
        spec: &TransformSpec,
        input: &Plan,
        keys: &[usize],
    ) -> Result<(Plan, Vec<usize>)> {
        let rows = self.shown(name)?;
        if rows.is_stream {
            return Err(Error::invalid(format!("`{name}` is a stream. Name a table, or a view of tables.")));
        }
        let own_keys = places_of(&spec.group_by, &rows)?;
        for (own, key) in
            own_keys.iter().zip(keys).map(|(own, key)| (&rows.columns[*own], &input.columns[*key]))
        {
            if own.data_type != key.data_type {
                return Err(Error::invalid(format!(
                    "the key `{}` is {} here, and {} in the stream. Give both one type.",
                    key.name,
                    types::ddl(&own.data_type),
                    types::ddl(&key.data_type)
                )));
            }
        }
        Ok((self.join_subqueries(&rows)?, own_keys))
    }
}

fn places_of(names: &[String], rows: &Plan) -> Result<Vec<usize>> {
    let scope = Relation::of(rows.clone()).scope;
    let keys: Vec<Expr> = names.iter().map(|name| scope.resolve(&[name])).collect::<Result<_>>()?;
    check_keys(&keys)?;
    let places: Vec<usize> = keys
        .iter()
        .filter_map(Expr::column_id)
        .map(|id| index_of(&rows.columns, id))
        .collect::<Result<_>>()?;
    match (0..places.len()).find(|index| places[..*index].contains(&places[*index])) {
        Some(index) => Err(Error::invalid(format!("`{}` is named twice.", names[index]))),
        None => Ok(places),
    }
}

fn mark_event_time(name: &str, input: &Plan, output: &mut [Column]) -> Result<()> {
    let delay = input.columns.iter().find_map(|column| column.event_time);
    let delay = delay.ok_or_else(|| {
        Error::invalid("the processor's input has no column with a watermark. Declare one.")
    })?;
    let column = output
        .iter_mut()
        .find(|column| same_name(&column.name, name) && column.data_type == types::timestamp());
    let missing = || Error::invalid(format!("`outputSchema` has no TIMESTAMP column `{name}`."));
    column.ok_or_else(missing)?.event_time = Some(delay);
    Ok(())
}
