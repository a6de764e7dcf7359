//! Evaluates a lambda for all the elements of a chunk's rows at once.
//!
//! The parts of its body that use none of its variables become arguments of the call, where the planner sees them:
//! they may be grouping keys or aggregates. The rest is evaluated over a batch with a row for each element.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, UInt32Array, new_empty_array, new_null_array};
use arrow::compute::{concat, take, take_arrays};
use arrow::datatypes::{DataType, SchemaRef};
use rillway_core::{Error, Result};
use rillway_operators::expression::{Expression, batch_of, evaluate, evaluate_all};

use crate::expr::{Column, ColumnId, Expr, Kind, VARYING, Volatility, schema_of};
use crate::functions::Call;
use crate::nested::{require_room, weight};

/// A row's outer values are repeated for each of its elements, so only this much of them is held at a time.
const MOST_REPEATED_BYTES: usize = 32 << 20;

/// How Spark shows any variable in a column's name.
pub const VARIABLE: &str = "namedlambdavariable()";

pub struct Lambda {
    /// One for each value that the function offers, even if the SQL names fewer.
    pub variables: Vec<Column>,
    pub named_variables: usize,
    pub body: Expr,
}

/// A lambda that is ready for the elements of one batch.
pub struct Body {
    expression: Expression,
    schema: SchemaRef,
    data_type: DataType,
    outer_values: Vec<ArrayRef>,
}

/// A value in scope, as it is shown where the SQL uses it by this name.
pub fn referred_to(value: &Expr, name: &str) -> Expr {
    value.clone().aliased(if &*value.definition == VARIABLE { VARIABLE } else { name })
}

/// Like [`Call::kernel`], for a function that also evaluates these lambdas.
pub fn kernel(
    call: Call,
    returns: DataType,
    lambdas: Vec<Lambda>,
    compute: impl Fn(&[ArrayRef], &[Body]) -> Result<ArrayRef> + Send + Sync + 'static,
) -> Result<Expr> {
    let shown = call.args.iter().map(|arg| arg.name.to_string()).chain(lambdas.iter().map(Lambda::name));
    let name = format!("{}({})", call.name, shown.collect::<Vec<_>>().join(", "));
    let call = call.named(name);
    let (own, mut args) = (call.args.len(), call.args);
    let lambdas = lambdas.into_iter().map(|lambda| lambda.close(&mut args)).collect::<Result<Vec<_>>>()?;
    if lambdas.iter().any(|lambda| lambda.body.varies_by_row()) {
        let nulls = |_: &[ArrayRef], rows| Ok(new_null_array(&DataType::Null, rows));
        args.push(Expr::volatile_kernel(VARYING, Volatility::Marked, DataType::Null, Vec::new(), nulls)?);
    }
    let detail: String = lambdas.iter().map(|lambda| lambda.body.signature()).collect();
    let applied = Expr::lazy_kernel(call.name, returns, args, move |args, batch| {
        let bodies = lambdas.iter().map(|lambda| lambda.prepare(args, batch)).collect::<Result<Vec<_>>>()?;
        compute(&evaluate_all(&args[..own], batch)?, &bodies)
    });
    Ok(applied?.with_detail(detail))
}

impl Lambda {
    fn name(&self) -> String {
        format!("lambdafunction({}{})", self.body.name, format!(", {VARIABLE}").repeat(self.named_variables))
    }

    fn is_variable(&self, part: &Expr) -> bool {
        self.variables.iter().any(|variable| part.column_id() == Some(variable.id))
    }

    /// Moves the outer parts to `args`. In its place, each leaves a column whose id is its index there.
    fn close(self, args: &mut Vec<Expr>) -> Result<Self> {
        let body = self.body.rewrite(&mut |part| {
            let is_fold = matches!(part.kind, Kind::Fold(..));
            let is_inner =
                part.find(&|part| self.is_variable(part)).is_some() || (!is_fold && part.varies_by_row());
            if is_inner && is_fold {
                return Err(Error::invalid(
                    "an aggregate function cannot take a lambda's variable. Use `aggregate` to fold an array.",
                ));
            }
            if is_inner || part.constant().is_some() {
                return Ok(None);
            }
            args.push(part.clone());
            Ok(Some(column(args.len() - 1, part.data_type.clone()).expr()))
        })?;
        // What cannot be evaluated here, such as a generator, is refused now.
        let outer = args.iter().enumerate().map(|(index, arg)| column(index, arg.data_type.clone()));
        body.lower(&outer.chain(self.variables.iter().cloned()).collect::<Vec<_>>())?;
        Ok(Self { body, ..self })
    }

    fn prepare(&self, args: &[Expression], batch: &RecordBatch) -> Result<Body> {
        let owner = column(0, DataType::UInt32);
        let mut outer_values = Vec::new();
        let body = self.body.rewrite(&mut |part| {
            let Some(ColumnId(index)) = part.column_id().filter(|_| !self.is_variable(part)) else {
                return Ok(None);
            };
            let (arg, batch) = (args[index as usize].clone(), batch.clone());
            // A part that fails on some row is computed again, only for the elements that reach it.
            let whole = evaluate(&arg, &batch).ok();
            outer_values.extend(whole.clone());
            let repeat = move |owners: &[ArrayRef]| match &whole {
                Some(whole) => Ok(take(whole, &owners[0], None)?),
                None => {
                    let columns = take_arrays(batch.columns(), &owners[0], None)?;
                    evaluate(&arg, &batch_of(batch.schema_ref(), columns, owners[0].len())?)
                }
            };
            Expr::kernel("outer", part.data_type.clone(), vec![owner.expr()], repeat).map(Some)
        })?;
        let columns: Vec<Column> = self.variables.iter().cloned().chain([owner]).collect();
        Ok(Body {
            expression: body.lower(&columns)?,
            schema: schema_of(&columns),
            data_type: body.data_type,
            outer_values,
        })
    }
}

fn column(id: usize, data_type: DataType) -> Column {
    Column::new(ColumnId(id as u32), "outer", data_type)
}

impl Body {
    /// The result for each element, given its variables' values and its row.
    pub fn apply(&self, variables: &[ArrayRef], owners: &UInt32Array) -> Result<ArrayRef> {
        let columns = variables.iter().cloned().chain([Arc::new(owners.clone()) as ArrayRef]).collect();
        let batch = batch_of(&self.schema, columns, owners.len())?;
        let row_weight =
            |row: usize| self.outer_values.iter().map(|values| weight(values, row..row + 1)).sum::<usize>();
        let (mut results, mut start, mut repeated, mut total) = (Vec::new(), 0, 0, 0);
        for (index, owner) in owners.values().iter().enumerate() {
            repeated += row_weight(*owner as usize);
            if repeated > MOST_REPEATED_BYTES || index + 1 == owners.len() {
                let result = evaluate(&self.expression, &batch.slice(start, index + 1 - start))?;
                total += weight(&result, 0..result.len());
                require_room(total)?;
                results.push(result);
                (start, repeated) = (index + 1, 0);
            }
        }
        match results.is_empty() {
            true => Ok(new_empty_array(&self.data_type)),
            false => Ok(concat(&results.iter().map(AsRef::as_ref).collect::<Vec<_>>())?),
        }
    }
}
