//! What a planned subquery becomes where it is written: a semi join in WHERE, or a placeholder.

use rillway_core::{Error, Result};
use rillway_operators::join::JoinKind;
use sqlparser::ast::{self, BinaryOperator, Expr as Ast};

use super::Analyzer;
use super::expression::Binder;
use super::scope::Relation;
use crate::expr::Expr;
use crate::functions::predicate::{conjuncts, not};
use crate::placeholder::{EXISTS, MEMBER, SCALAR};

impl Analyzer {
    /// An EXISTS or IN over another stream is a semi join, which has state.
    pub(super) fn filter(
        &mut self,
        Relation { mut plan, scope }: Relation,
        filter: &Ast,
    ) -> Result<Relation> {
        self.plan_subqueries(filter, &scope)?;
        let mut conditions = Vec::new();
        for term in terms_of(filter) {
            let (query, operands) = match term {
                Ast::Exists { subquery, negated: false } => (Some(subquery), None),
                Ast::InSubquery { expr, subquery, negated: false } => (Some(subquery), Some(expr)),
                _ => (None, None),
            };
            let subquery = query.map(|query| self.subqueries.of(query)).transpose()?;
            let Some((_, subquery)) = subquery.filter(|(_, subquery)| subquery.plan.is_stream) else {
                conditions.extend(conjuncts(&self.row_condition("WHERE", &scope, term)?));
                continue;
            };
            subquery.check_fit(MEMBER)?;
            let equalities = operands.map_or(Ok(Vec::new()), |operands| {
                subquery.equalities(&self.binder(&scope).operands(operands)?, self.zone)
            })?;
            let on = [equalities, subquery.correlation.clone()].concat();
            plan = self.joined([plan, subquery.plan.clone()], JoinKind::LeftSemi, on, None);
        }
        Ok(Relation { plan: plan.filtered(conditions), scope })
    }
}

impl Binder<'_> {
    pub(super) fn subquery(
        &self,
        question: &'static str,
        query: &ast::Query,
        operands: Vec<Expr>,
    ) -> Result<Expr> {
        let (number, subquery) = self.subqueries.of(query)?;
        if subquery.plan.is_stream {
            return Err(Error::invalid(
                "this subquery reads a stream, where a match may still come. Use a LEFT JOIN with a time range.",
            ));
        }
        subquery.check_fit(question)?;
        let outer = names_of(&subquery.outer);
        let name = match question {
            SCALAR => format!("scalarsubquery({outer})"),
            EXISTS => format!("exists({outer})"),
            _ => {
                subquery.equalities(&operands, self.zone)?;
                format!("({} IN (listquery({outer})))", names_of(&operands))
            }
        };
        Ok(subquery.placeholder(question, number, operands)?.named(name))
    }

    pub(super) fn membership(&self, operands: &Ast, query: &ast::Query, is_negated: bool) -> Result<Expr> {
        let is_member = self.subquery(MEMBER, query, self.operands(operands)?)?;
        if is_negated { not(is_member) } else { Ok(is_member) }
    }

    fn operands(&self, syntax: &Ast) -> Result<Vec<Expr>> {
        self.bind_all(if let Ast::Tuple(parts) = syntax { parts } else { std::slice::from_ref(syntax) })
    }
}

fn names_of(values: &[Expr]) -> String {
    values.iter().map(|value| &*value.name).collect::<Vec<_>>().join(", ")
}

fn terms_of(condition: &Ast) -> Vec<&Ast> {
    let (mut terms, mut pending) = (Vec::new(), vec![condition]);
    while let Some(next) = pending.pop() {
        match next {
            Ast::BinaryOp { left, op: BinaryOperator::And, right } => pending.extend([&**right, left]),
            Ast::Nested(inner) => pending.push(inner),
            term => terms.push(term),
        }
    }
    terms
}
