//! Turns the placeholders of subqueries into joins, just below the steps that hold them.

use arrow::datatypes::DataType;
use datafusion_common::ScalarValue;
use rillway_core::{Error, Result};
use rillway_operators::join::JoinKind;

use super::Analyzer;
use super::subquery::Subquery;
use crate::expr::{Column, Expr};
use crate::functions::predicate::{AND, and, is_null, not, or};
use crate::logical::{Plan, Step};
use crate::placeholder::{EXISTS, MEMBER, NOT_MEMBER, SCALAR, has_placeholder, is_placeholder};

impl Analyzer {
    pub fn join_subqueries(&mut self, plan: &Plan) -> Result<Plan> {
        let mut inputs =
            plan.node.inputs.iter().map(|input| self.join_subqueries(input)).collect::<Result<Vec<_>>>()?;
        let mut step = plan.node.step.clone();
        if let Step::Filter(conditions) = &mut step
            && conditions.iter().any(has_placeholder)
        {
            // A subquery must not fail on a row that the other conditions reject.
            let plain = conditions.extract_if(.., |condition| !has_placeholder(condition));
            inputs[0] = inputs[0].clone().filtered(plain.collect());
        }
        for value in step.values_mut() {
            *value = self.answered(value, &mut inputs)?;
        }
        super::within_limits(Plan::new(step, inputs, plan.columns.clone()))
    }

    /// `value` with a column for each placeholder, which the input that has its arguments gains.
    fn answered(&mut self, value: &Expr, inputs: &mut [Plan]) -> Result<Expr> {
        if !has_placeholder(value) {
            return Ok(value.clone());
        }
        with_negations_lowered(value)?.rewrite(&mut |part| {
            if !is_placeholder(part) {
                return Ok(None);
            }
            let args = part.args().iter().map(|arg| self.answered(arg, inputs)).collect::<Result<Vec<_>>>()?;
            let has_args = |input: &&mut Plan| args.iter().all(|arg| arg.columns().is_subset(&input.ids()));
            let input = inputs.iter_mut().find(has_args).ok_or_else(|| {
                Error::invalid("a subquery in a join's condition can read only one side. Select it in a view after the join.")
            })?;
            let mut joined = input.clone();
            let answer = self.answer(part, &args, &mut joined)?;
            // The subquery's own columns go, since another use of it would bring the same ones.
            let column = Column { event_time: None, ..self.column_for(part) };
            let values = input.columns.iter().map(Column::expr).chain([answer]).collect();
            let columns = input.columns.iter().chain([&column]).cloned().collect();
            *input = Plan::new(Step::Project(values), vec![joined], columns);
            Ok(Some(column.expr()))
        })
    }

    /// Extends `rows` by the joins that the placeholder needs, and returns its value over them.
    fn answer(&mut self, placeholder: &Expr, args: &[Expr], rows: &mut Plan) -> Result<Expr> {
        let Some(ScalarValue::UInt64(Some(number))) = args[0].constant() else {
            return Err(Error::internal("a subquery has lost its number"));
        };
        let mut subquery = self.subqueries.planned[*number as usize].clone();
        let (outer, operands) = args[1..].split_at(subquery.outer.len());
        let mut inputs = [rows.clone(), self.join_subqueries(&subquery.plan)?];
        for term in &mut subquery.correlation {
            *term = self.answered(&term.substitute(&subquery.outer, outer)?, &mut inputs)?;
        }
        [*rows, subquery.plan] = inputs;

        if placeholder.as_call(SCALAR).is_some() {
            *rows =
                self.joined([rows.clone(), subquery.plan], JoinKind::LeftSingle, subquery.correlation, None);
            return self.answered(&subquery.values[0], std::slice::from_mut(rows));
        }
        if placeholder.as_call(EXISTS).is_some() {
            return Ok(self.any_row(rows, &subquery, Vec::new()));
        }
        let has_equal = self.any_row(rows, &subquery, subquery.equalities(operands, self.zone)?);
        if placeholder.as_call(MEMBER).is_some() {
            return Ok(has_equal);
        }
        let ([value], [member]) = (operands, &subquery.values[..]) else {
            return Err(Error::invalid("NOT IN takes a subquery of one column. Use NOT EXISTS."));
        };
        let has_null = self.any_row(rows, &subquery, vec![is_null(member.clone())?]);
        let has_any = self.any_row(rows, &subquery, Vec::new());
        not(or(has_equal, or(has_null, and(has_any, is_null(value.clone())?)?)?)?)
    }

    fn any_row(&mut self, rows: &mut Plan, subquery: &Subquery, conditions: Vec<Expr>) -> Expr {
        let (mark, own) = (self.new_column("exists", &DataType::Boolean), subquery.plan.ids());
        let (of_subquery, of_both) = (conditions.into_iter().chain(subquery.correlation.clone()))
            .partition(|condition| condition.columns().is_subset(&own));
        let inputs = [rows.clone(), subquery.plan.clone().filtered(of_subquery)];
        *rows = self.joined(inputs, JoinKind::LeftMark, of_both, Some(&mark));
        mark.expr()
    }
}

/// Carries each NOT down to the IN below it. Where a null leaves the answer unknown, Spark makes both false.
fn with_negations_lowered(value: &Expr) -> Result<Expr> {
    fn negation(value: &Expr) -> Result<Expr> {
        match (value.as_call(MEMBER), value.as_call("NOT"), value.as_call(AND), value.as_call("OR")) {
            (Some(args), ..) => Expr::placeholder(NOT_MEMBER, DataType::Boolean, args.to_vec()),
            (_, Some([inner]), ..) => with_negations_lowered(inner),
            (_, _, Some([left, right]), _) => or(negation(left)?, negation(right)?),
            (_, _, _, Some([left, right])) => and(negation(left)?, negation(right)?),
            _ => not(with_negations_lowered(value)?),
        }
    }
    let value = value.rewrite(&mut without_boolean_constant)?;
    value.rewrite(&mut |part| part.as_call("NOT").map(|args| negation(&args[0])).transpose())
}

/// Spark reads `x = true` as `x`, and `x = false` as `NOT x`.
fn without_boolean_constant(part: &Expr) -> Result<Option<Expr>> {
    let Some(sides) = part.as_call("=").filter(|_| has_placeholder(part)) else { return Ok(None) };
    let constant = |side: usize| match sides[side].constant() {
        Some(ScalarValue::Boolean(Some(constant))) => Some((*constant, &sides[1 - side])),
        _ => None,
    };
    let Some((constant, other)) = constant(1).or_else(|| constant(0)) else { return Ok(None) };
    let other = other.rewrite(&mut without_boolean_constant)?;
    if constant { Ok(other) } else { not(other) }.map(Some)
}
