//! Tells apart keys or folds that are written alike, such as `sum(a.n)` and `sum(b.n)`, so that each has a name of
//! its own in a checkpoint.

use rillway_core::{Result, types};

use super::Analyzer;
use super::selection::{Selection, add_once, folds_of};
use crate::expr::Expr;
use crate::state_names::{name_of, order_of};

/// Given a twin's position among its twins, and the twin.
type Mark<'a> = &'a dyn Fn(usize, &Expr) -> String;

impl Analyzer {
    pub(super) fn with_twins_named(&self, selection: &Selection) -> Result<Selection> {
        let mut values = folds_of(selection.values());
        selection.keys.iter().for_each(|key| add_once(&mut values, key));
        // The most lasting difference is tried first. Position is the last resort.
        let marks: [Mark; 3] = [
            &|_, value| format!("from {}", self.tables_of(value)),
            &|_, value| format!("of {}", literal_types_of(value)),
            &|position, _| format!("#{position}"),
        ];
        let mut renamed: Vec<Expr> = Vec::new();
        let orders: Vec<_> = values.iter().map(order_of).collect();
        for (value, order) in values.iter().zip(&orders) {
            let twins: Vec<&Expr> = values
                .iter()
                .zip(&orders)
                .filter(|(_, other)| *other == order)
                .map(|(twin, _)| twin)
                .collect();
            let position = twins.iter().position(|twin| *twin == value).unwrap_or_default();
            let is_unique = |mark: &&&dyn Fn(usize, &Expr) -> String| {
                (0..twins.len()).filter(|other| mark(*other, twins[*other]) == mark(position, value)).count()
                    == 1
            };
            if let Some(mark) = marks.iter().find(is_unique).filter(|_| twins.len() > 1) {
                renamed.push(value.clone().named(format!("{} {}", name_of(value), mark(position, value))));
            }
        }
        selection.rewrite(&mut |part| Ok(renamed.iter().find(|twin| *twin == part).cloned()))
    }

    fn tables_of(&self, value: &Expr) -> String {
        let tables = value.parts().filter_map(|part| self.tables.get(&part.column_id()?));
        tables.map(String::as_str).collect::<Vec<_>>().join(", ")
    }
}

fn literal_types_of(value: &Expr) -> String {
    let literals = value.parts().filter(|part| part.constant().is_some());
    literals.map(|literal| types::ddl(&literal.data_type).to_lowercase()).collect::<Vec<_>>().join(", ")
}
