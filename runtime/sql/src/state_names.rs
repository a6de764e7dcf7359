//! How a checkpoint names the keys and values of a state. An edit keeps the state only where the names agree.

use rillway_core::state::StateColumn;
use rillway_core::types;

use crate::expr::Expr;

/// The value as it is written, with its columns in lower case. A string keeps its case: `'mm'` is not `'MM'`.
pub fn name_of(value: &Expr) -> String {
    let mut columns: Vec<&str> =
        value.parts().filter(|part| part.column_id().is_some()).map(|column| &*column.name).collect();
    if value.column_id().is_some() {
        return value.definition.to_lowercase();
    }
    columns.retain(|name| name.chars().any(char::is_uppercase));
    columns.sort_by_key(|name| (std::cmp::Reverse(name.len()), *name));
    columns.dedup();
    columns.iter().fold(value.definition.to_string(), |text, name| lower_word(&text, name))
}

fn lower_word(text: &str, word: &str) -> String {
    let continues = |next: Option<char>| next.is_some_and(|next| next.is_alphanumeric() || next == '_');
    let (mut lowered, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices(word) {
        let end = start + word.len();
        if !continues(text[..start].chars().next_back()) && !continues(text[end..].chars().next()) {
            lowered.extend([&text[done..start], &word.to_lowercase()]);
            done = end;
        }
    }
    lowered + &text[done..]
}

pub fn column_of(value: &Expr) -> StateColumn {
    StateColumn { name: name_of(value), data_type: types::ddl(&value.data_type).to_lowercase() }
}

pub fn columns_of<'a>(values: impl IntoIterator<Item = &'a Expr>) -> Vec<StateColumn> {
    values.into_iter().map(column_of).collect()
}

/// The order of a state's columns, which does not depend on the SQL's.
pub fn order_of(value: &Expr) -> (String, String) {
    let StateColumn { name, data_type } = column_of(value);
    (name, data_type)
}
