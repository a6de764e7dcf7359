//! JOIN, and the names that it leaves in scope.

use datafusion_expr::Operator;
use rillway_core::{Error, Result};
use rillway_operators::join::JoinKind;
use sqlparser::ast::{self, JoinConstraint, JoinOperator};

use super::Analyzer;
use super::scope::{Entry, Relation, Scope, Visibility};
use crate::expr::{Column, Expr};
use crate::functions::predicate::{compare, condition, conjuncts};
use crate::logical::{JoinStep, Plan, Step};
use crate::syntax::{parts_of, unsupported};
use crate::{functions, same_name};

impl Analyzer {
    pub(super) fn join(
        &mut self,
        left: Relation,
        right: Relation,
        operator: &JoinOperator,
    ) -> Result<Relation> {
        let (kind, is_swapped, constraint) = match operator {
            JoinOperator::Join(on) | JoinOperator::Inner(on) | JoinOperator::CrossJoin(on) => {
                (JoinKind::Inner, false, on)
            }
            JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (JoinKind::LeftOuter, false, on),
            JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (JoinKind::LeftOuter, true, on),
            JoinOperator::FullOuter(on) => (JoinKind::FullOuter, false, on),
            JoinOperator::Semi(on) | JoinOperator::LeftSemi(on) => (JoinKind::LeftSemi, false, on),
            JoinOperator::Anti(on) | JoinOperator::LeftAnti(on) => (JoinKind::LeftAnti, false, on),
            _ => return Err(unsupported("this kind of join")),
        };
        let mut scope = Scope { entries: [left.scope.entries.clone(), right.scope.entries.clone()].concat() };
        let shared_names: Vec<String> = match constraint {
            JoinConstraint::Using(names) => names.iter().map(|name| parts_of(name).join(".")).collect(),
            JoinConstraint::Natural => {
                let on_right = right.scope.star(&[])?;
                let names = left.scope.star(&[])?.into_iter().map(|value| value.name.to_string());
                names.filter(|name| on_right.iter().any(|value| same_name(&value.name, name))).collect()
            }
            JoinConstraint::On(_) | JoinConstraint::None => Vec::new(),
        };
        let mut conditions = match constraint {
            JoinConstraint::On(on) => {
                self.plan_subqueries(on, &scope)?;
                conjuncts(&self.row_condition("ON", &scope, on)?)
            }
            _ => Vec::new(),
        };
        if !kind.shows_right() {
            scope = left.scope.clone();
        }
        // A USING column comes first and once. Its two origins can still be read through their tables.
        for (position, name) in shared_names.iter().enumerate() {
            let (ours, theirs) = (left.scope.declared(name)?, right.scope.declared(name)?);
            conditions.push(compare(Operator::Eq, ours.clone(), theirs.clone(), self.zone)?);
            let value = match kind {
                JoinKind::FullOuter => {
                    functions::call("coalesce", vec![ours.clone(), theirs], self.zone)?.named(ours.name)
                }
                _ if is_swapped => theirs,
                _ => ours,
            };
            scope.hide(name);
            scope.entries.insert(position, Entry { table: None, value, visibility: Visibility::Shown });
        }
        let inputs = if is_swapped { [right.plan, left.plan] } else { [left.plan, right.plan] };
        Ok(Relation { plan: self.joined(inputs, kind, conditions, None), scope })
    }

    pub(super) fn joined(
        &mut self,
        [left, right]: [Plan; 2],
        kind: JoinKind,
        conditions: Vec<Expr>,
        mark: Option<&Column>,
    ) -> Plan {
        let columns = left
            .columns
            .iter()
            .chain(right.columns.iter().filter(|_| kind.shows_right()))
            .chain(mark)
            .cloned()
            .collect();
        // A join with a table has no state, and must not change the number of one that has.
        let state = if left.is_stream && right.is_stream {
            self.state_id("join", &[&left, &right])
        } else {
            String::new()
        };
        let digests = |side: &Plan| {
            let outline = side.outline(&|source| self.catalog[source].0.clone());
            outline.iter().map(|part| crc32fast::hash(part.to_lowercase().as_bytes())).collect()
        };
        let sides = vec![digests(&left), digests(&right)];
        Plan::new(Step::Join(JoinStep { state, kind, conditions, sides }), vec![left, right], columns)
    }

    /// A condition on single rows.
    pub(super) fn row_condition(&self, clause: &str, scope: &Scope, syntax: &ast::Expr) -> Result<Expr> {
        let value = condition(clause, self.binder(scope).bind(syntax)?)?;
        if value.has_fold() {
            Err(Error::invalid(format!("{clause} cannot hold an aggregate function. Use HAVING.")))
        } else {
            Ok(value)
        }
    }
}
