//! ROLLUP, CUBE and GROUPING SETS. Each row is repeated once for each set, with nulls for the keys outside it.

use std::collections::BTreeSet;

use arrow::datatypes::DataType;
use rillway_core::{Error, Result};
use sqlparser::ast::{self, GroupByWithModifier};

use super::Analyzer;
use super::selection::{Selection, add_once};
use crate::cast::coerce;
use crate::expr::{Expr, Kind};
use crate::functions::conditional::case;
use crate::functions::window::is_window;
use crate::functions::{self, GROUPING, GROUPING_ID, predicate};
use crate::logical::{Plan, Step};
use crate::syntax::unsupported;

const MOST_SETS: usize = 4_096;
const MOST_KEYS: usize = 63;

/// Positions among the keys.
type Set = BTreeSet<usize>;

#[derive(Default)]
pub struct GroupBy {
    pub keys: Vec<Expr>,
    /// None for a plain GROUP BY.
    pub sets: Option<Vec<Set>>,
}

impl GroupBy {
    pub fn of(
        items: &[ast::Expr],
        modifiers: &[GroupByWithModifier],
        bind: &dyn Fn(&ast::Expr) -> Result<Expr>,
    ) -> Result<Self> {
        let mut keys = Vec::new();
        let mut set_of = |parts: &[ast::Expr]| -> Result<Set> {
            let mut position = |part| {
                let key = bind(part)?;
                add_once(&mut keys, &key);
                Ok(keys.iter().position(|known| *known == key).unwrap_or_default())
            };
            parts.iter().map(&mut position).collect()
        };
        let (mut sets, mut singles, mut is_plain) = (vec![Set::new()], Vec::new(), modifiers.is_empty());
        let mut choices_of = |item: &ast::Expr| -> Result<Vec<Set>> {
            let (ast::Expr::Rollup(lists) | ast::Expr::Cube(lists) | ast::Expr::GroupingSets(lists)) = item
            else {
                return Ok(vec![set_of(std::slice::from_ref(item))?]);
            };
            is_plain = false;
            let parts = lists.iter().map(|list| set_of(list)).collect::<Result<Vec<Set>>>()?;
            match item {
                ast::Expr::Rollup(_) => Ok(rollup(&parts)),
                ast::Expr::Cube(_) => cube(&parts),
                _ => Ok(parts),
            }
        };
        for item in items {
            let choices = choices_of(item)?;
            sets = product(&sets, &choices)?;
            singles.extend(choices);
        }
        let sets = match modifiers {
            [] => sets,
            [GroupByWithModifier::Rollup] => rollup(&singles),
            [GroupByWithModifier::Cube] => cube(&singles)?,
            [GroupByWithModifier::GroupingSets(listed)] => choices_of(listed)?,
            _ => return Err(unsupported("this form of GROUP BY")),
        };
        Ok(Self { keys, sets: Some(sets).filter(|_| !is_plain) })
    }
}

fn rollup(parts: &[Set]) -> Vec<Set> {
    (0..=parts.len()).rev().map(|length| parts[..length].iter().flatten().copied().collect()).collect()
}

fn cube(parts: &[Set]) -> Result<Vec<Set>> {
    parts.iter().try_fold(vec![Set::new()], |sets, part| product(&sets, &[part.clone(), Set::new()]))
}

fn product(sets: &[Set], choices: &[Set]) -> Result<Vec<Set>> {
    if sets.len() * choices.len() > MOST_SETS {
        return Err(Error::invalid(format!("GROUP BY has more than {MOST_SETS} grouping sets.")));
    }
    Ok(sets.iter().flat_map(|set| choices.iter().map(move |choice| set | choice)).collect())
}

impl Analyzer {
    /// The repeated rows, and the selection that groups them in the plain way.
    pub(super) fn expand_sets(
        &mut self,
        input: Plan,
        selection: Selection,
        sets: &[Set],
    ) -> Result<(Plan, Selection)> {
        let (keys, zone) = (&selection.keys, self.zone);
        if keys.is_empty() && sets.len() == 1 && selection.values().any(Expr::has_fold) {
            // It is a global aggregate, which has its row even with no input.
            return Ok((input, selection));
        }
        if keys.len() > MOST_KEYS {
            return Err(Error::invalid(format!("grouping sets take at most {MOST_KEYS} keys.")));
        }
        let numbers = (0..sets.len()).map(|number| Expr::literal(number as i32)).collect();
        // The state holds the number, so its name says what each stands for.
        let names = |set: &Set| set.iter().map(|key| &*keys[*key].definition).collect::<Vec<_>>().join(", ");
        let listed: String = sets.iter().map(|set| format!("({})", names(set))).collect();
        let number = self.new_column(format!("grouping sets {listed}"), &DataType::Int32);
        let explode = Step::Explode {
            array: functions::call("array", numbers, zone)?,
            is_outer: false,
            is_of_sets: true,
        };

        let mut stored = Vec::new();
        for (position, key) in keys.iter().enumerate() {
            let holders = (0..sets.len()).filter(|set| sets[*set].contains(&position));
            let holders: Vec<Expr> = holders.map(|set| Expr::literal(set as i32)).collect();
            stored.push(match holders.len() {
                count if count == sets.len() => key.clone(),
                _ if is_window(key) => {
                    return Err(Error::invalid(
                        "a window must be in every grouping set. Write it before the ROLLUP or CUBE.",
                    ));
                }
                0 => Expr::null(&key.data_type)?.named(key.definition.clone()),
                _ => {
                    case(vec![(predicate::in_list(number.expr(), holders, zone)?, key.clone())], None, zone)?
                        .named(crate::state_names::name_of(key))
                        .with_event_time(key.event_time)
                }
            });
        }
        let bits_of = |asked: &[Expr]| {
            let position = |key: &Expr| {
                let problem = || Error::invalid(format!("`{}` is not among the keys of GROUP BY.", key.name));
                keys.iter().position(|known| known == key).ok_or_else(problem)
            };
            let asked = if asked.is_empty() { keys } else { asked }
                .iter()
                .map(position)
                .collect::<Result<Vec<_>>>()?;
            let bits =
                |set: &Set| asked.iter().fold(0, |bits, key| bits << 1 | i64::from(!set.contains(key)));
            let table =
                functions::call("array", sets.iter().map(|set| Expr::literal(bits(set))).collect(), zone)?;
            functions::call("get", vec![table, number.expr()], zone)
        };
        let mut grouped =
            selection.rewrite(&mut |part| match part.as_call(GROUPING).or(part.as_call(GROUPING_ID)) {
                Some(asked) => coerce(bits_of(asked)?, &part.data_type, zone).map(Some),
                // An aggregate function reads the row's own values.
                None if matches!(part.kind, Kind::Fold(..)) => Ok(Some(part.clone())),
                None => Ok(keys.iter().position(|key| key == part).map(|position| stored[position].clone())),
            })?;
        grouped.keys.push(number.expr());
        Ok((input.adding(explode, &number), grouped))
    }
}
