//! The names that an expression can use.

use arrow::datatypes::DataType;
use rillway_core::{Error, Result};
use rillway_crds::suggest;

use crate::expr::Expr;
use crate::functions::collections::{lambda, member_of};
use crate::logical::Plan;
use crate::same_name;

/// A plan with the names of its columns.
#[derive(Clone)]
pub struct Relation {
    pub plan: Plan,
    pub scope: Scope,
}

#[derive(Clone, Default)]
pub struct Scope {
    pub entries: Vec<Entry>,
}

#[derive(Clone)]
pub struct Entry {
    pub table: Option<String>,
    /// Its name is the entry's.
    pub value: Expr,
    pub visibility: Visibility,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    Shown,
    /// `*` leaves it out.
    Named,
    /// Another column has taken its name, so it is read only through its table.
    Qualified,
}

impl Relation {
    pub fn of(plan: Plan) -> Self {
        Self { scope: Scope::of(plan.columns.iter().map(crate::expr::Column::expr)), plan }
    }
}

impl Scope {
    pub fn of(values: impl IntoIterator<Item = Expr>) -> Self {
        Self {
            entries: values
                .into_iter()
                .map(|value| Entry { table: None, value, visibility: Visibility::Shown })
                .collect(),
        }
    }

    /// Resolves `column`, `table.column`, and either followed by members.
    pub fn resolve(&self, parts: &[&str]) -> Result<Expr> {
        self.lookup(parts)?.ok_or_else(|| {
            let (table, name) = match parts {
                [table, name, ..] if self.entries.iter().any(|entry| entry.is_of(table)) => {
                    (Some(*table), *name)
                }
                _ => (None, parts.first().copied().unwrap_or_default()),
            };
            let candidates = self.entries.iter().filter(|entry| table.is_none_or(|table| entry.is_of(table)));
            let mut names: Vec<&str> = candidates.map(|entry| &*entry.value.name).collect();
            if table.is_none() && parts.len() > 1 {
                names.extend(self.entries.iter().filter_map(|entry| entry.table.as_deref()));
                names.dedup();
            }
            Error::invalid(format!(
                "there is no column `{}`. {}",
                parts.join("."),
                suggest::hint(name, names)
            ))
        })
    }

    /// A column by its whole name, under its declared spelling.
    pub fn declared(&self, name: &str) -> Result<Expr> {
        let value = self.resolve(&[name])?;
        let entry =
            self.entries.iter().find(|entry| entry.value == value && same_name(&entry.value.name, name));
        Ok(entry.map_or(value, |entry| entry.value.clone()))
    }

    /// What `*` stands for, after the name of a table or a struct if there is one.
    pub fn star(&self, qualifier: &[&str]) -> Result<Vec<Expr>> {
        let values = |chosen: &dyn Fn(&Entry) -> bool| {
            self.entries.iter().filter(|entry| chosen(entry)).map(|entry| entry.value.clone()).collect()
        };
        match qualifier {
            [] => Ok(values(&|entry| entry.visibility == Visibility::Shown)),
            [table] if self.entries.iter().any(|entry| entry.is_of(table)) => {
                Ok(values(&|entry| entry.is_of(table) && entry.visibility != Visibility::Named))
            }
            _ => {
                let value = self.resolve(qualifier)?;
                let DataType::Struct(fields) = &value.data_type else {
                    return Err(Error::invalid(format!(
                        "`{}.*` needs a table or a struct.",
                        qualifier.join(".")
                    )));
                };
                fields
                    .iter()
                    .map(|field| Ok(member_of(value.clone(), field.name())?.aliased(field.name().as_str())))
                    .collect()
            }
        }
    }

    /// Frees the name for a new entry. Those that have it can still be read through their tables.
    pub fn hide(&mut self, name: &str) {
        let named = self.entries.iter_mut().filter(|entry| same_name(&entry.value.name, name));
        named.for_each(|entry| entry.visibility = Visibility::Qualified);
    }

    /// Like `resolve`, but an unknown name is no error.
    pub fn lookup(&self, parts: &[&str]) -> Result<Option<Expr>> {
        let qualified = match parts {
            [table, name, members @ ..] => {
                self.only(name, |entry| entry.is_of(table))?.map(|value| (value, members))
            }
            _ => None,
        };
        let found = match (qualified, parts) {
            (None, [name, members @ ..]) => self
                .only(name, |entry| entry.visibility != Visibility::Qualified)?
                .map(|value| (value, members)),
            (found, _) => found,
        };
        found
            .map(|(value, members)| members.iter().try_fold(value, |value, member| member_of(value, member)))
            .transpose()
    }

    fn only(&self, name: &str, qualifies: impl Fn(&Entry) -> bool) -> Result<Option<Expr>> {
        let mut matches: Vec<&Entry> = self
            .entries
            .iter()
            .filter(|entry| same_name(&entry.value.name, name) && qualifies(entry))
            .collect();
        if matches.iter().any(|entry| entry.visibility == Visibility::Shown) {
            matches.retain(|entry| entry.visibility == Visibility::Shown);
        }
        match matches[..] {
            [first, ..] if matches.iter().any(|other| other.value != first.value) => {
                Err(Error::invalid(format!(
                    "`{name}` could be any of {} columns. Qualify it with its table, or rename one.",
                    matches.len()
                )))
            }
            _ => Ok(matches.first().map(|entry| lambda::referred_to(&entry.value, name))),
        }
    }
}

impl Entry {
    pub fn is_of(&self, table: &str) -> bool {
        self.table.as_deref().is_some_and(|own| same_name(own, table))
    }
}
