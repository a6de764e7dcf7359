//! The FROM clause.

use rillway_core::{Error, Result};
use rillway_crds::suggest;
use sqlparser::ast::{self, JoinConstraint, JoinOperator, Spanned, TableFactor};

use super::Analyzer;
use super::generate::Generator;
use super::scope::{Relation, Visibility};
use crate::logical::{ONE_ROW, Plan, Step};
use crate::same_name;
use crate::syntax::{located, parts_of, unsupported};

impl Analyzer {
    pub(super) fn from(&mut self, tables: &[ast::TableWithJoins]) -> Result<Relation> {
        let Some((first, others)) = tables.split_first() else { return Ok(Relation::of(one_row())) };
        let first = self.joins(first)?;
        others.iter().try_fold(first, |left, tables| {
            if let Some(generator) = Generator::in_from(&tables.relation) {
                let relation = self.with_generator(left, &generator)?;
                return self.joined_with(relation, &tables.joins);
            }
            let right = self.joins(tables)?;
            self.join(left, right, &JoinOperator::CrossJoin(JoinConstraint::None))
        })
    }

    fn joins(&mut self, ast::TableWithJoins { relation, joins }: &ast::TableWithJoins) -> Result<Relation> {
        let first = self.table(relation)?;
        self.joined_with(first, joins)
    }

    fn joined_with(&mut self, first: Relation, joins: &[ast::Join]) -> Result<Relation> {
        joins.iter().try_fold(first, |left, join| {
            if let Some(generator) = Generator::in_from(&join.relation) {
                return self.join_generator(left, generator, &join.join_operator);
            }
            let right = self.table(&join.relation)?;
            self.join(left, right, &join.join_operator)
        })
    }

    fn table(&mut self, table: &TableFactor) -> Result<Relation> {
        if let Some(generator) = Generator::in_from(table) {
            return self.with_generator(Relation::of(one_row()), &generator);
        }
        let (relation, alias) = match table {
            TableFactor::Table { name, alias, args: None, sample: None, with_hints, .. }
                if with_hints.is_empty() =>
            {
                (self.named(&parts_of(name).join(".")).map_err(|error| located(error, name.span()))?, alias)
            }
            TableFactor::Derived { lateral: false, subquery, alias, sample: None } => {
                (Relation::of(self.query(subquery)?), alias)
            }
            TableFactor::NestedJoin { table_with_joins, alias } => (self.joins(table_with_joins)?, alias),
            other => return Err(located(unsupported(format_args!("`{other}` in FROM")), other.span())),
        };
        match alias {
            Some(alias) => self.aliased(relation, alias),
            None => Ok(relation),
        }
    }

    /// Each reading of a view has columns of its own, so that two can stand side by side.
    pub(super) fn named(&mut self, name: &str) -> Result<Relation> {
        let Some((_, Relation { plan, mut scope })) =
            self.catalog.iter().rfind(|(known, _)| same_name(known, name)).cloned()
        else {
            let hint = suggest::hint(name, self.catalog.iter().map(|(known, _)| known.as_str()));
            return Err(Error::invalid(format!(
                "there is no source, table or earlier view `{name}`. {hint}"
            )));
        };
        let plan = self.project(plan, scope.entries.iter().map(|entry| entry.value.clone()).collect());
        for (entry, column) in scope.entries.iter_mut().zip(&plan.columns) {
            (entry.table, entry.value) = (Some(name.to_owned()), column.expr());
            self.tables.insert(column.id, name.to_lowercase());
        }
        Ok(Relation { plan: super::within_limits(plan)?, scope })
    }

    /// The columns that `*` selects.
    pub(super) fn shown(&mut self, name: &str) -> Result<Plan> {
        let Relation { plan, scope } = self.named(name)?;
        Ok(self.project(plan, scope.star(&[])?))
    }

    pub(super) fn aliased(&mut self, mut relation: Relation, alias: &ast::TableAlias) -> Result<Relation> {
        relation.scope.entries.retain(|entry| entry.visibility != Visibility::Qualified);
        let mut shown: Vec<_> =
            relation.scope.entries.iter_mut().filter(|entry| entry.visibility == Visibility::Shown).collect();
        if !alias.columns.is_empty() && alias.columns.len() != shown.len() {
            return Err(Error::invalid(format!(
                "`{}` names {} columns, but has {}.",
                alias.name.value,
                alias.columns.len(),
                shown.len()
            )));
        }
        for (entry, column) in shown.iter_mut().zip(&alias.columns) {
            entry.value.name = column.name.value.as_str().into();
        }
        for entry in &mut relation.scope.entries {
            entry.table = Some(alias.name.value.clone());
            self.tables.extend(entry.value.column_id().map(|id| (id, alias.name.value.to_lowercase())));
        }
        Ok(relation)
    }
}

pub fn one_row() -> Plan {
    Plan::new(Step::Table(ONE_ROW), Vec::new(), Vec::new())
}
