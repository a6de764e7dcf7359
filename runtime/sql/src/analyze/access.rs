//! `value[index]` and `value.member`.

use rillway_core::Result;
use sqlparser::ast::{AccessExpr, Expr as Ast, Spanned, Subscript};

use super::expression::Binder;
use crate::expr::Expr;
use crate::functions::collections::{member_of, subscript};
use crate::syntax::{located, unsupported};

impl Binder<'_> {
    pub(super) fn access(&self, root: &Ast, chain: &[AccessExpr]) -> Result<Expr> {
        // The names at the start are resolved together, since the first may be a table's.
        let (root_value, rest) = match root {
            Ast::Identifier(first) => {
                let members = chain.iter().map_while(|step| match step {
                    AccessExpr::Dot(Ast::Identifier(name)) => Some(name),
                    _ => None,
                });
                let parts: Vec<_> = [first].into_iter().chain(members).cloned().collect();
                let rest = &chain[parts.len() - 1..];
                (self.bind(&Ast::CompoundIdentifier(parts))?, rest)
            }
            _ => (self.bind(root)?, chain),
        };
        rest.iter().try_fold(root_value, |value, step| {
            let reached = match step {
                AccessExpr::Dot(Ast::Identifier(name)) => member_of(value, &name.value),
                AccessExpr::Subscript(Subscript::Index { index }) => {
                    subscript(value, self.bind(index)?, self.zone)
                }
                other => Err(unsupported(format_args!("`{other}` after a value"))),
            };
            reached.map_err(|error| located(error, step.span()))
        })
    }
}
