//! The keys, outputs and folds of a SELECT, before they become steps.

use rillway_core::{Error, Result};

use crate::coercion::is_orderable;
use crate::expr::{Expr, Kind};
use crate::logical::Folds;
use crate::state_names::order_of;

/// What a SELECT computes of its input.
pub struct Selection {
    pub keys: Vec<Expr>,
    pub outputs: Vec<Expr>,
    pub having: Option<Expr>,
}

impl Selection {
    pub fn values(&self) -> impl Iterator<Item = &Expr> {
        self.outputs.iter().chain(&self.having)
    }

    pub fn rewrite(&self, replace: &mut impl FnMut(&Expr) -> Result<Option<Expr>>) -> Result<Self> {
        let mut all =
            |values: &[Expr]| values.iter().map(|value| value.rewrite(replace)).collect::<Result<Vec<_>>>();
        Ok(Self {
            keys: all(&self.keys)?,
            outputs: all(&self.outputs)?,
            having: all(self.having.as_slice())?.pop(),
        })
    }
}

/// A column that `value` reads outside any key and any aggregate function.
pub fn ungrouped<'a>(value: &'a Expr, keys: &[Expr]) -> Option<&'a Expr> {
    match value.kind {
        _ if keys.contains(value) => None,
        Kind::Column(_) => Some(value),
        Kind::Fold(..) => None,
        _ => value.args().iter().find_map(|arg| ungrouped(arg, keys)),
    }
}

pub fn check_keys(keys: &[Expr]) -> Result<()> {
    if let Some(key) = keys.iter().find(|key| key.has_fold()) {
        return Err(Error::invalid(format!("`{}` is an aggregate, which cannot be grouped by.", key.name)));
    }
    match keys.iter().find(|key| !is_orderable(&key.data_type)) {
        Some(key) => Err(Error::invalid(format!(
            "`{}` holds a map, which cannot be a key. Use its `map_entries`.",
            key.name
        ))),
        None => Ok(()),
    }
}

/// The distinct folds of these values, in an order that does not depend on the SQL's, since the state has it too.
pub fn folds_of<'a>(values: impl Iterator<Item = &'a Expr>) -> Vec<Expr> {
    fn collect(value: &Expr, folds: &mut Vec<Expr>) {
        match value.kind {
            Kind::Fold(..) => add_once(folds, value),
            _ => value.args().iter().for_each(|arg| collect(arg, folds)),
        }
    }
    let mut folds = Vec::new();
    values.for_each(|value| collect(value, &mut folds));
    folds.sort_by_key(order_of);
    folds
}

pub fn kinds_and_inputs(folds: &[Expr]) -> Folds {
    let parts = |fold: &Expr| match &fold.kind {
        Kind::Fold(kind, args) => Some((*kind, args.to_vec())),
        _ => None,
    };
    folds.iter().filter_map(parts).collect()
}

pub fn add_once(values: &mut Vec<Expr>, value: &Expr) {
    if !values.contains(value) {
        values.push(value.clone());
    }
}
