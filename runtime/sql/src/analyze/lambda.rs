//! Calls of functions that take a lambda.

use arrow::datatypes::DataType;
use rillway_core::{Error, Result};
use sqlparser::ast::{self, Expr as Ast, FunctionArg, FunctionArgExpr, FunctionArguments, Spanned};

use super::expression::Binder;
use super::scope::{Entry, Scope, Visibility};
use crate::expr::{Column, ColumnId, Expr};
use crate::functions::collections::higher_order::{self, Unbound};
use crate::functions::collections::lambda::{Lambda, VARIABLE};
use crate::same_name;
use crate::syntax::{located, parts_of, unsupported};

impl Binder<'_> {
    /// None if the call has no lambda.
    pub(super) fn higher_order(&self, call: &ast::Function) -> Result<Option<Expr>> {
        let FunctionArguments::List(list) = &call.args else { return Ok(None) };
        let here = |error| located(error, call.name.span());
        let args: Vec<&Ast> = list.args.iter().filter_map(plain_argument).collect();
        let Some((name, values)) = higher_order::find(&parts_of(&call.name).join(".")) else {
            return match args.iter().any(|arg| matches!(arg, Ast::Lambda(_))) {
                true => {
                    Err(here(Error::invalid(format!("`{}` is no function that takes a lambda.", call.name))))
                }
                false => Ok(None),
            };
        };
        if args.len() <= values {
            return Ok(None);
        }
        let has_clause = call.over.is_some()
            || call.filter.is_some()
            || call.null_treatment.is_some()
            || !call.within_group.is_empty()
            || list.duplicate_treatment.is_some()
            || !list.clauses.is_empty();
        if has_clause || args.len() < list.args.len() {
            return Err(here(unsupported(format_args!("a clause, a `*` or a named argument in `{name}`"))));
        }
        // An error in a body has its own place already.
        let is_located = std::cell::Cell::new(false);
        let unbound = |syntax| -> Unbound {
            let is_located = &is_located;
            Box::new(move |types, least| {
                self.lambda(syntax, types, least).inspect_err(|_| is_located.set(true))
            })
        };
        let lambdas: Vec<Unbound> = args[values..].iter().copied().map(unbound).collect();
        let values = args[..values].iter().map(|arg| self.bind(arg)).collect::<Result<_>>()?;
        let bound = higher_order::bind(name, values, &lambdas, self.zone);
        bound.map(Some).map_err(|error| if is_located.get() { error } else { here(error) })
    }

    /// As in Spark, any other expression counts as a lambda that uses no variable.
    fn lambda(&self, syntax: &Ast, types: &[DataType], least: usize) -> Result<Lambda> {
        let refuse = |problem: String| Err(located(Error::invalid(problem), syntax.span()));
        let (names, body): (Vec<&str>, _) = match syntax {
            Ast::Lambda(lambda) => {
                if lambda.params.iter().any(|parameter| parameter.data_type.is_some()) {
                    return refuse("a lambda's variable is written without a type.".to_owned());
                }
                if !(least..=types.len()).contains(&lambda.params.len()) {
                    let most =
                        if least < types.len() { format!(" or {}", types.len()) } else { String::new() };
                    return refuse(format!(
                        "this lambda must have {least}{most} variables, not {}.",
                        lambda.params.len()
                    ));
                }
                (lambda.params.iter().map(|parameter| parameter.name.value.as_str()).collect(), &*lambda.body)
            }
            other => (Vec::new(), other),
        };
        // Variables are numbered downwards from the top, so those of a nested lambda differ from those around it.
        let enclosing = self.scope.entries.iter().filter(|entry| &*entry.value.definition == VARIABLE);
        let top = enclosing.filter_map(|entry| entry.value.column_id()).min().map_or(u32::MAX, |id| id.0);
        let variable = |(below, data_type): (u32, &DataType)| {
            Column::new(ColumnId(top - below), VARIABLE, data_type.clone())
        };
        let variables: Vec<Column> = (1..).zip(types).map(variable).collect();
        let mut scope = self.scope.clone();
        for (index, (name, variable)) in names.iter().zip(&variables).enumerate() {
            if names[..index].iter().any(|earlier| same_name(earlier, name)) {
                return refuse(format!("this lambda has two variables named `{name}`."));
            }
            shadow(&mut scope, name, variable);
        }
        let body = Binder { scope: &scope, ..*self }.bind(body)?;
        Ok(Lambda { variables, named_variables: names.len().max(least), body })
    }
}

fn plain_argument(arg: &FunctionArg) -> Option<&Ast> {
    match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
        _ => None,
    }
}

/// A variable hides a column or a table of its name. The column can still be reached through its table.
fn shadow(scope: &mut Scope, name: &str, variable: &Column) {
    scope.hide(name);
    scope.entries.iter_mut().filter(|entry| entry.is_of(name)).for_each(|entry| entry.table = None);
    scope.entries.push(Entry {
        table: None,
        value: variable.expr().aliased(name),
        visibility: Visibility::Shown,
    });
}
