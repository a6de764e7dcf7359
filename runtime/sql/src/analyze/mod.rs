//! Resolves a manifest's SQL by Spark's rules: names in any letter case, Spark's column names, its coercions.

mod access;
mod call;
mod correlated;
mod draws;
mod expression;
mod from;
mod generate;
mod grouping;
mod grouping_sets;
mod hint;
mod join;
mod lambda;
mod literal;
mod lookup;
mod order;
mod query;
mod scope;
mod select;
mod selection;
mod state_id;
mod subquery;
mod subquery_use;
mod transform;
mod twins;
mod view;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Schema};
use chrono_tz::Tz;
use rillway_core::user_code::{Function, UserCode};
use rillway_core::{Error, Result, types};
use rillway_crds::spec::{Output, Rows, SourceSpec, ViewSpec};
use rillway_operators::expression::Expression;
use sqlparser::ast::SelectItem;

use crate::expr::{Column, ColumnId, Expr};
use crate::logical::{Plan, StateId, Step};
use crate::syntax;
use scope::{Relation, Scope, Visibility};
use subquery::Subqueries;
pub use transform::is_state_of_processor;

/// Views that each read the one before twice would otherwise take for ever to plan.
const MOST_STEPS: usize = 5_000;
/// Stands for a view's name in the state of `spec.sql`.
const RESULT: &str = "spec.sql";

pub struct Analyzer {
    zone: Tz,
    functions: Vec<Arc<dyn Function>>,
    /// Sources, views and the common table expressions in force. A later one hides an earlier one of its name.
    catalog: Vec<(String, Relation)>,
    /// The view that is being analysed.
    view: String,
    columns_made: u32,
    /// The table or alias through which a column was last read.
    tables: BTreeMap<ColumnId, String>,
    subqueries: Subqueries,
    states: Vec<StateId>,
    warnings: Vec<String>,
}

impl Analyzer {
    pub fn new(zone: Tz, functions: Vec<Arc<dyn Function>>) -> Self {
        Self {
            zone,
            functions,
            catalog: Vec::new(),
            view: String::new(),
            columns_made: 0,
            tables: BTreeMap::new(),
            subqueries: Subqueries::default(),
            states: Vec::new(),
            warnings: Vec::new(),
        }
    }

    /// Sources are added first, in order.
    pub fn add_source(&mut self, index: usize, source: &SourceSpec, schema: &Schema) -> Result<()> {
        let mut relation = self.input(Step::Scan(index), schema);
        if let Some(watermark) = &source.watermark {
            relation = self
                .watermark(&source.name, relation, watermark)
                .map_err(|error| error.at(format_args!("spec.sources[{index}].watermark")))?;
        }
        self.catalog.push((source.name.clone(), relation));
        Ok(())
    }

    pub fn add_table(&mut self, index: usize, name: &str, schema: &Schema) {
        let relation = self.input(Step::Table(index), schema);
        self.catalog.push((name.to_owned(), relation));
    }

    pub fn add_view(&mut self, index: usize, view: &ViewSpec, code: &UserCode) -> Result<()> {
        let at =
            |field: &'static str| move |error: Error| error.at(format_args!("spec.views[{index}].{field}"));
        self.view = view.name.to_lowercase();
        let mut relation = match (&view.drop_duplicates, &view.transform_with_state) {
            (Some(spec), _) => self.drop_duplicates(spec).map_err(at("dropDuplicates"))?,
            (_, Some(spec)) => {
                self.transform(format!("spec.views[{index}].transformWithState"), spec, code)?
            }
            _ => Relation::of(
                self.sql(&view.name.to_lowercase(), view.sql.as_deref().unwrap_or_default())
                    .map_err(at("sql"))?,
            ),
        };
        if let Some(watermark) = &view.watermark {
            relation = self.watermark(&view.name, relation, watermark).map_err(at("watermark"))?;
        }
        if let Some(observe) = &view.observe {
            relation = self.observe(relation, observe).map_err(at("observe"))?;
        }
        self.catalog.push((view.name.clone(), relation));
        Ok(())
    }

    /// The rows that a sink is given.
    pub fn output(&mut self, output: &Output) -> Result<Plan> {
        let (place, plan) = match output.rows {
            Rows::Sql(sql) => (RESULT.to_owned(), self.sql(RESULT, sql)),
            Rows::From(name) => (format!("{}.from", output.place), self.shown(name)),
        };
        let no_stream =
            || Error::invalid("it reads no source, so its rows would never change. Select from a source.");
        plan.and_then(|plan| Some(plan).filter(|plan| plan.is_stream).ok_or_else(no_stream))
            .map_err(|error| error.at(place))
    }

    pub fn condition_on(&mut self, schema: &Schema, sql: &str) -> Result<Expression> {
        let Relation { plan, scope } = self.input(Step::Table(0), schema);
        let SelectItem::UnnamedExpr(written) = syntax::parse_expression(sql)? else {
            return Err(Error::invalid("it must be one condition, such as `op = 'd'`."));
        };
        let value = self.binder(&scope).bind(&written)?;
        if value.data_type != DataType::Boolean || value.has_fold() {
            return Err(Error::invalid("it must be true or false of each row, like `op = 'd'`."));
        }
        value.lower(&plan.columns)
    }

    pub fn into_warnings(self) -> Vec<String> {
        self.warnings
    }

    pub fn sql(&mut self, view: &str, sql: &str) -> Result<Plan> {
        view.clone_into(&mut self.view);
        let plan = self.query(&*syntax::parse_query(sql)?);
        self.subqueries.forget_syntax();
        plan
    }

    fn input(&mut self, step: Step, schema: &Schema) -> Relation {
        let columns = schema
            .fields()
            .iter()
            .map(|field| self.new_column(field.name().as_str(), field.data_type()))
            .collect();
        let mut relation = Relation::of(Plan::new(step, Vec::new(), columns));
        let entries = relation.scope.entries.iter_mut().zip(schema.fields());
        entries
            .filter(|(_, field)| types::is_hidden(field))
            .for_each(|(entry, _)| entry.visibility = Visibility::Named);
        relation
    }

    fn new_column(&mut self, name: impl Into<Arc<str>>, data_type: &DataType) -> Column {
        self.columns_made += 1;
        Column::new(ColumnId(self.columns_made), name, data_type.clone())
    }

    fn column_for(&mut self, value: &Expr) -> Column {
        let column = self.new_column(value.name.clone(), &value.data_type);
        let table = value.column_id().and_then(|id| self.tables.get(&id)).cloned();
        self.tables.extend(table.map(|table| (column.id, table)));
        Column { event_time: value.event_time, interval_span: value.interval_span, ..column }
    }

    /// Each value becomes a new column of its name.
    fn project(&mut self, input: Plan, values: Vec<Expr>) -> Plan {
        let columns = values.iter().map(|value| self.column_for(value)).collect();
        Plan::new(Step::Project(values), vec![input], columns)
    }

    fn binder<'a>(&'a self, scope: &'a Scope) -> expression::Binder<'a> {
        expression::Binder {
            scope,
            fallback: None,
            subqueries: &self.subqueries,
            functions: &self.functions,
            zone: self.zone,
            depth: 0,
        }
    }
}

fn within_limits(plan: Plan) -> Result<Plan> {
    if plan.steps > MOST_STEPS {
        return Err(Error::invalid(format!(
            "the query has more than {MOST_STEPS} steps, counting a view each time that it is read."
        )));
    }
    Ok(plan)
}
