//! Generators, in FROM, a LATERAL VIEW or a SELECT list.

use arrow::datatypes::DataType;
use rillway_core::{Error, Result};
use sqlparser::ast::{self, JoinConstraint, JoinOperator, TableFactor};

use super::Analyzer;
use super::scope::{Entry, Relation, Visibility};
use crate::expr::Expr;
use crate::functions::generator;
use crate::logical::{Plan, Step};
use crate::nested;
use crate::syntax::{parts_of, plain_call};

/// A call that adds columns, and a row for each of its results.
pub struct Generator {
    call: ast::Expr,
    is_outer: bool,
    table: Option<String>,
    aliases: Vec<String>,
}

impl Generator {
    pub fn in_lateral_view(view: &ast::LateralView) -> Self {
        Self {
            call: view.lateral_view.clone(),
            is_outer: view.outer,
            table: Some(parts_of(&view.lateral_view_name).join(".")),
            aliases: view.lateral_col_alias.iter().map(|alias| alias.value.clone()).collect(),
        }
    }

    pub fn in_from(table: &TableFactor) -> Option<Self> {
        let (name, args, alias) = match table {
            TableFactor::Function { name, args, alias, .. } => (name, args, alias),
            TableFactor::Table { name, args: Some(list), alias, .. } => (name, &list.args, alias),
            _ => return None,
        };
        Some(Self {
            call: plain_call(name.clone(), args.clone()),
            is_outer: false,
            table: alias.as_ref().map(|alias| alias.name.value.clone()),
            aliases: alias
                .iter()
                .flat_map(|alias| &alias.columns)
                .map(|column| column.name.value.clone())
                .collect(),
        })
    }
}

impl Analyzer {
    pub(super) fn with_generator(
        &mut self,
        Relation { plan, mut scope }: Relation,
        generator: &Generator,
    ) -> Result<Relation> {
        let value = self.binder(&scope).bind(&generator.call)?;
        let (rows, is_outer) = generator::parts(&value).filter(|_| !value.has_fold()).ok_or_else(|| {
            Error::invalid(format!(
                "a call in FROM or LATERAL VIEW is a generator such as `explode`, and `{}` is none.",
                value.name
            ))
        })?;
        let (plan, members) =
            self.generate(plan, rows.clone(), is_outer || generator.is_outer, &generator.aliases)?;
        let entry = |value| Entry { table: generator.table.clone(), value, visibility: Visibility::Shown };
        scope.entries.extend(members.into_iter().map(entry));
        Ok(Relation { plan, scope })
    }

    pub(super) fn join_generator(
        &mut self,
        left: Relation,
        generator: Generator,
        join: &JoinOperator,
    ) -> Result<Relation> {
        use JoinOperator::{CrossJoin, Inner, Join, Left, LeftOuter};
        let is_unconditional = |on: &JoinConstraint| match on {
            JoinConstraint::On(ast::Expr::Value(value)) => value.value == ast::Value::Boolean(true),
            other => *other == JoinConstraint::None,
        };
        match join {
            Join(on) | Inner(on) | CrossJoin(on) if is_unconditional(on) => {
                self.with_generator(left, &generator)
            }
            Left(on) | LeftOuter(on) if is_unconditional(on) => {
                self.with_generator(left, &Generator { is_outer: true, ..generator })
            }
            Join(JoinConstraint::On(on)) | Inner(JoinConstraint::On(on)) => {
                self.with_generator(left, &generator).and_then(|relation| self.filter(relation, on))
            }
            _ => Err(Error::invalid(
                "a generator takes an inner join, or a left one with no condition. Put it in a subquery.",
            )),
        }
    }

    /// Returns a plan with a row for each of `rows`, and the values of their members.
    pub(super) fn generate(
        &mut self,
        input: Plan,
        rows: Expr,
        is_outer: bool,
        aliases: &[String],
    ) -> Result<(Plan, Vec<Expr>)> {
        let not_rows = || Error::internal("a generator has no array of structs");
        let DataType::List(element) = &rows.data_type else { return Err(not_rows()) };
        let DataType::Struct(fields) = element.data_type() else { return Err(not_rows()) };
        if !aliases.is_empty() && aliases.len() != fields.len() {
            return Err(Error::invalid(format!(
                "`{}` makes {} columns, but has {} aliases.",
                rows.name,
                fields.len(),
                aliases.len()
            )));
        }
        let element = self.new_column("element", element.data_type());
        let member = |(index, field): (usize, &arrow::datatypes::FieldRef)| {
            let value =
                Expr::kernel("generated", field.data_type().clone(), vec![element.expr()], move |args| {
                    nested::member(&args[0], index)
                })?;
            Ok(value.with_detail(index).named(aliases.get(index).unwrap_or(field.name()).as_str()))
        };
        let members = fields.iter().enumerate().map(member).collect::<Result<_>>()?;
        Ok((
            input.adding(Step::Explode { array: rows.clone(), is_outer, is_of_sets: false }, &element),
            members,
        ))
    }
}
