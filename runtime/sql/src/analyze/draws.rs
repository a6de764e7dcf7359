//! An alias copies its expression, and so does an aggregate that has several parts. The copies of a random call must
//! all give one value for a row, so the call becomes a column before them.

use rillway_core::Result;

use super::Analyzer;
use crate::expr::{Column, Expr};
use crate::logical::{Plan, Step};

impl Analyzer {
    /// Rewrites `values` over the plan that it returns.
    pub(super) fn draw_once<'a>(
        &mut self,
        mut plan: Plan,
        values: impl Iterator<Item = &'a mut Expr>,
    ) -> Result<Plan> {
        let mut values: Vec<&mut Expr> = values.collect();
        while let Some(draw) = innermost_repeated(&values) {
            let column = self.stored_column(&draw);
            for value in &mut values {
                **value = value.substitute(std::slice::from_ref(&draw), &[column.expr()])?;
            }
            let all = plan.columns.iter().map(Column::expr).chain([draw]).collect();
            plan = super::within_limits(plan.adding(Step::Project(all), &column))?;
        }
        Ok(plan)
    }
}

fn innermost_repeated(values: &[&mut Expr]) -> Option<Expr> {
    let draws: Vec<&Expr> =
        values.iter().flat_map(|value| value.parts()).filter(|part| part.is_draw()).collect();
    // A part comes after all that hold it.
    let last = (0..draws.len()).rfind(|place| draws[..*place].contains(&draws[*place]))?;
    Some(draws[last].clone())
}
