//! Splits a grouped SELECT into an aggregate of keys and folds, and the projection that finishes it.

use arrow::datatypes::DataType;
use rillway_core::{Error, Result};
use rillway_operators::aggregate::FoldKind;

use super::Analyzer;
use super::selection::{Selection, add_once, check_keys, folds_of, kinds_and_inputs, ungrouped};
use crate::cast::coerce;
use crate::expr::{Column, DISTINCT, Expr, Kind};
use crate::functions::collections::member_of;
use crate::functions::conditional::case;
use crate::functions::predicate::{conjuncts, is_not_null};
use crate::functions::window::{SESSION, Window, instant_of, is_window};
use crate::functions::{self, keys, structs};
use crate::logical::{AggregateStep, DeduplicateStep, Deduplication, Folds, Grouping, Plan, Step};
use crate::state_names::{name_of, order_of};

/// The keys as the state holds them. Times go first, so that groups are stored in the order in which they close;
/// the rest go by name.
struct StoredKeys {
    keys: Vec<Expr>,
    grouping: Grouping,
    has_event_time: bool,
}

impl Analyzer {
    pub(super) fn distinct(&mut self, input: Plan) -> Result<Plan> {
        let values: Vec<Expr> = input.columns.iter().map(Column::expr).collect();
        self.group(input, &Selection { keys: values.clone(), outputs: values, having: None })
    }

    /// A projection, or an aggregate if the selection needs one.
    pub(super) fn compute(&mut self, input: Plan, selection: Selection) -> Result<Plan> {
        let (input, mut selection) = self.assign_windows(input, selection)?;
        match selection.keys.is_empty()
            && selection.having.is_none()
            && !selection.outputs.iter().any(Expr::has_fold)
        {
            true => {
                let input = self.draw_once(input, selection.outputs.iter_mut())?;
                Ok(self.project(input, selection.outputs))
            }
            false => self.group(input, &selection),
        }
    }

    /// Drops the rows that are in no window. A sliding window gets a row for each of its positions, unless it is
    /// only a key, since then the aggregate can share panes.
    fn assign_windows(&mut self, input: Plan, selection: Selection) -> Result<(Plan, Selection)> {
        let windows: Vec<&Expr> =
            selection.values().chain(&selection.keys).filter_map(|value| value.find(&is_window)).collect();
        let Some(&call) = windows.first() else { return Ok((input, selection)) };
        if windows.iter().any(|other| *other != call) {
            return Err(Error::invalid("a SELECT can have only one window. Put the other in a view."));
        }
        let Some(window) = Window::of(call) else {
            return Ok((input.filtered(vec![is_not_null(call.clone())?]), selection));
        };
        let input = input.filtered(vec![is_not_null(window.time.clone())?]);
        let folds = folds_of(selection.values());
        let mut others = folds.iter().chain(selection.keys.iter().filter(|key| *key != call));
        let needs_rows =
            |value: &Expr| value.find(&|part| part == call || part.as_call(DISTINCT).is_some()).is_some();
        if !window.is_sliding() || (selection.keys.contains(call) && !others.any(needs_rows)) {
            return Ok((input, selection));
        }
        let pane_end = window.pane_end()?;
        let end = self.column_for(&pane_end);
        let bounds = window.ending_at(end.expr())?;
        let selection = selection.rewrite(&mut |part| Ok((part == call).then(|| bounds.clone())))?;
        Ok((input.adding(Step::Slide { pane_end, window: window.shape }, &end), selection))
    }

    fn group(&mut self, input: Plan, selection: &Selection) -> Result<Plan> {
        check_keys(&selection.keys)?;
        let selection = &self.with_twins_named(&self.count_distinct_by_sets(selection)?)?;
        if let Some(column) = selection.values().find_map(|value| ungrouped(value, &selection.keys)) {
            return Err(Error::invalid(format!(
                "`{}` is neither grouped nor aggregated. Add it to GROUP BY, or put it in an aggregate function such as `any_value`.",
                column.name
            )));
        }
        let StoredKeys { keys, grouping, has_event_time } = StoredKeys::of(&selection.keys, input.is_stream)?;
        let folds = folds_of(selection.values());
        let stored: Vec<(&Expr, Column)> =
            keys.iter().chain(&folds).map(|value| (value, self.stored_column(value))).collect();
        let column_of =
            |part: &Expr| stored.iter().find(|(value, _)| *value == part).map(|(_, column)| column.expr());
        let mut finished =
            selection.rewrite(&mut |part| match (selection.keys.contains(part), Window::of(part)) {
                (true, Some(window)) => window.ending_at(stored[0].1.expr()).map(Some),
                (true, None) if is_window(part) => {
                    let bounds = ["start", "end"]
                        .into_iter()
                        .zip(&stored)
                        .map(|(name, (_, column))| (name.to_owned(), column.expr()));
                    Ok(Some(structs::build(bounds.collect())?.with_event_time(part.event_time)))
                }
                _ => Ok(column_of(part)),
            })?;

        let columns = stored.into_iter().map(|(_, column)| column).collect();
        let (mut keys, mut written_keys, mut folds) =
            (keys, selection.keys.clone(), kinds_and_inputs(&folds));
        let arguments = folds.iter_mut().flat_map(|(_, args)| args);
        let input = self.draw_once(input, keys.iter_mut().chain(&mut written_keys).chain(arguments))?;
        let input = self.mark_distinct_inputs(input, &written_keys, &mut folds)?;
        let step = AggregateStep {
            state: self.state_id("aggregate", &[&input]),
            keys,
            folds,
            grouping,
            has_event_time,
        };
        let groups = Plan::new(Step::Aggregate(step), vec![input], columns);
        let groups = self
            .draw_once(groups, finished.outputs.iter_mut().chain(&mut finished.having))?
            .filtered(finished.having.iter().flat_map(conjuncts).collect());
        Ok(self.project(groups, finished.outputs))
    }

    /// A session's rows are not known before they merge, so there the distinct values are kept in the group itself.
    fn count_distinct_by_sets(&self, selection: &Selection) -> Result<Selection> {
        let has_sessions = selection.keys.iter().any(|key| key.as_call(SESSION).is_some());
        selection.rewrite(&mut |part| match (&part.kind, part.args()) {
            (Kind::Fold(FoldKind::Count, _), args @ [first, ..])
                if has_sessions && first.as_call(DISTINCT).is_some() =>
            {
                let values = without_marks(args);
                check_keys(&values)?;
                let key = keys::encoded(values.clone())?;
                let key = values
                    .into_iter()
                    .try_fold(key, |key, value| case(vec![(is_not_null(value)?, key)], None, self.zone))?;
                let set =
                    functions::call("collect_set", vec![key], self.zone)?.named(part.definition.clone());
                coerce(functions::call("size", vec![set], self.zone)?, &part.data_type, self.zone).map(Some)
            }
            _ => Ok(None),
        })
    }

    pub(super) fn stored_column(&mut self, value: &Expr) -> Column {
        Column { name: name_of(value).into(), ..self.column_for(value) }
    }

    /// A fold over DISTINCT values sees only the rows that a deduplication marks as first. So each value is an
    /// entry of state, and a batch's work does not grow with the values that a group already has.
    fn mark_distinct_inputs(&mut self, mut input: Plan, keys: &[Expr], folds: &mut Folds) -> Result<Plan> {
        let mut marks: Vec<(Vec<Expr>, Column)> = Vec::new();
        for (_, args) in
            folds.iter_mut().filter(|(_, args)| args.iter().any(|arg| arg.as_call(DISTINCT).is_some()))
        {
            let values = without_marks(args);
            check_keys(&values)?;
            if keys.iter().any(|key| key.as_call(SESSION).is_some()) {
                return Err(Error::invalid(
                    "with sessions, only `count` takes DISTINCT. Compute others from `collect_set(x)`.",
                ));
            }
            if !marks.iter().any(|(marked, _)| *marked == values) {
                let mark = self.new_column("is_first", &DataType::Boolean);
                let named = |key: &Expr| {
                    Ok::<_, Error>(
                        Window::of(key)
                            .map(|window| window.pane_end())
                            .transpose()?
                            .map(|end| end.with_event_time(key.event_time)),
                    )
                };
                let mut stored = keys
                    .iter()
                    .map(|key| Ok(named(key)?.unwrap_or(key.clone())))
                    .collect::<Result<Vec<Expr>>>()?;
                stored.sort_by_key(order_of);
                stored.extend(values.iter().map(|value| value.clone().with_event_time(None)));
                let state = self.state_id("distinct", &[&input]);
                input = input.adding(
                    Step::Deduplicate(DeduplicateStep { state, keys: stored, kind: Deduplication::Mark }),
                    &mark,
                );
                marks.push((values.clone(), mark));
            }
            let is_first: Vec<Expr> =
                marks.iter().filter(|(marked, _)| *marked == values).map(|(_, mark)| mark.expr()).collect();
            *args = values
                .into_iter()
                .map(|value| case(vec![(is_first[0].clone(), value)], None, self.zone))
                .collect::<Result<_>>()?;
        }
        Ok(input)
    }
}

fn without_marks(args: &[Expr]) -> Vec<Expr> {
    args.iter().map(|arg| arg.as_call(DISTINCT).map_or(arg, |inner| &inner[0]).clone()).collect()
}

impl StoredKeys {
    fn of(written: &[Expr], is_stream: bool) -> Result<Self> {
        let mut keys: Vec<Expr> = Vec::new();
        written.iter().for_each(|key| add_once(&mut keys, key));
        keys.sort_by_key(order_of);
        let Some(index) =
            keys.iter().position(is_window).or_else(|| keys.iter().position(|key| key.event_time.is_some()))
        else {
            return Ok(Self { keys, grouping: Grouping::Plain, has_event_time: false });
        };
        let time = keys.remove(index);
        let has_event_time = time.event_time.is_some();
        let (leading, grouping) = match Window::of(&time) {
            Some(window) => (
                vec![window.pane_end()?],
                if window.is_sliding() { Grouping::Sliding(window.shape) } else { Grouping::Plain },
            ),
            None if is_window(&time) && keys.is_empty() && is_stream => {
                return Err(Error::invalid("sessions need a key beside `session_window`, such as a user."));
            }
            None if is_window(&time) => {
                let time = time.clone().named(time.definition);
                (vec![member_of(time.clone(), "start")?, member_of(time, "end")?], Grouping::Sessions)
            }
            None if matches!(time.data_type, DataType::Struct(_)) => {
                (vec![instant_of(time.clone())?, time], Grouping::Plain)
            }
            None => (vec![time], Grouping::Plain),
        };
        Ok(Self { keys: [leading, keys].concat(), grouping, has_event_time })
    }
}
