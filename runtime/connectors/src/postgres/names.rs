//! Names of tables and columns, as SQL reads and spells them.

/// PostgreSQL cuts a longer name without a word.
pub const MOST_NAME_BYTES: usize = 63;

#[derive(Clone)]
pub struct TableName {
    pub schema: Option<String>,
    pub name: String,
}

impl TableName {
    /// As SQL would: a name folds to lower case unless it is in double quotes. Any other character is just itself.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (mut names, mut is_quoted, mut characters) =
            (vec![String::new()], false, text.trim().chars().peekable());
        while let Some((character, name)) = characters.next().zip(names.last_mut()) {
            match character {
                '"' if is_quoted && characters.next_if_eq(&'"').is_some() => name.push('"'),
                '"' => is_quoted = !is_quoted,
                '.' if !is_quoted => names.push(String::new()),
                other => name.push(if is_quoted { other } else { other.to_ascii_lowercase() }),
            }
        }
        names.iter().try_for_each(|name| check_name(name))?;
        match (names.pop(), names.pop()) {
            (Some(name), schema) if names.is_empty() && !is_quoted => Ok(Self { schema, name }),
            _ => Err("write it like `payments` or `sales.payments`.".to_owned()),
        }
    }

    /// Another table of its schema.
    pub fn beside(&self, name: &str) -> Self {
        Self { schema: self.schema.clone(), name: name.to_owned() }
    }
}

impl std::fmt::Display for TableName {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(
            &Vec::from_iter(self.schema.iter().chain([&self.name]).map(|name| quoted(name))).join("."),
        )
    }
}

pub fn check_name(name: &str) -> Result<(), String> {
    match name.len() {
        1..=MOST_NAME_BYTES if !name.contains('\0') => Ok(()),
        _ => Err(format!(
            "`{}` is no name for PostgreSQL, which takes 1 to {MOST_NAME_BYTES} bytes.",
            name.escape_debug()
        )),
    }
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
