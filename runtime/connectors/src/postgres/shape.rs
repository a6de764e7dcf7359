//! What staged rows hold, and the SQL that puts them in their table. No I/O.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::names::{MOST_NAME_BYTES, TableName, quoted};

const INCOMING: &str = "pg_temp.rillway_incoming";
pub const DELETES: &str = "rillway_deletes";

/// Checkpoints store it, since the query may have been edited when its last rows are published.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Shape {
    pub columns: Vec<String>,
    pub keys: Vec<String>,
    pub sequence_by: Vec<String>,
    /// Whether a last column says that its row deletes.
    pub deletes: bool,
}

/// A file in the checkpoint. Checkpoints store it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    pub path: String,
    pub shape: Shape,
}

/// One publication: these, with the rows sent to `copy`.
pub struct Statements {
    pub before: String,
    pub copy: String,
    pub after: String,
}

/// Each name quoted, after a table's alias.
pub fn listed(alias: &str, names: &[String]) -> String {
    Vec::from_iter(names.iter().map(|name| format!("{alias}{}", quoted(name)))).join(", ")
}

impl Shape {
    /// With each name as the table spells it.
    pub fn respelt<E>(&self, spell: impl Fn(&String) -> Result<String, E>) -> Result<Self, E> {
        let all = |names: &[String]| names.iter().map(&spell).collect::<Result<_, E>>();
        Ok(Self {
            columns: all(&self.columns)?,
            keys: all(&self.keys)?,
            sequence_by: all(&self.sequence_by)?,
            deletes: self.deletes,
        })
    }

    /// The table of deleted keys, which keeps an older row that comes late from bringing its key back.
    pub fn tombstones(&self, table: &TableName) -> Option<TableName> {
        let mut name = format!("rillway_deleted_{}", table.name);
        if name.len() > MOST_NAME_BYTES {
            name = Sha256::digest(&table.name)[..8]
                .iter()
                .fold("rillway_deleted_".to_owned(), |name, byte| format!("{name}{byte:02x}"));
        }
        (self.deletes && !self.sequence_by.is_empty()).then(|| table.beside(&name))
    }

    pub fn create_tombstones(&self, table: &TableName, tombstones: &TableName) -> String {
        format!(
            "CREATE TABLE {tombstones} AS SELECT {}, now() AS rillway_deleted_at FROM {table} WITH NO DATA; \
             ALTER TABLE {tombstones} ADD PRIMARY KEY ({})",
            self.identifying(""),
            listed("", &self.keys)
        )
    }

    fn identifying(&self, alias: &str) -> String {
        listed(alias, &[&self.keys[..], &self.sequence_by].concat())
    }

    /// Whether the row `new` may replace the row `old`.
    fn wins(&self, new: &str, old: &str) -> String {
        match self.sequence_by.is_empty() {
            true => "true".to_owned(),
            false => format!(
                "(({}) >= ({})) IS NOT FALSE",
                listed(new, &self.sequence_by),
                listed(old, &self.sequence_by)
            ),
        }
    }

    fn same_key(&self, one: &str, other: &str) -> String {
        format!("({}) = ({})", listed(one, &self.keys), listed(other, &self.keys))
    }

    pub fn statements(&self, table: &TableName) -> Statements {
        let (columns, keys) = (listed("", &self.columns), listed("", &self.keys));
        if self.keys.is_empty() {
            return Statements {
                before: String::new(),
                copy: format!("COPY {table} ({columns}) FROM STDIN"),
                after: String::new(),
            };
        }
        let before = format!(
            "CREATE TEMP TABLE {INCOMING} ON COMMIT DROP AS SELECT {columns} FROM {table} WITH NO DATA; \
             ALTER TABLE {INCOMING} ADD {DELETES} boolean, ADD rillway_order bigint GENERATED ALWAYS AS IDENTITY (CACHE 1000)"
        );
        let copy = format!(
            "COPY {INCOMING} ({columns}{}) FROM STDIN",
            if self.deletes { format!(", {DELETES}") } else { String::new() }
        );
        let newest: String = self.sequence_by.iter().map(|name| format!("{} DESC, ", quoted(name))).collect();
        let mut steps = vec![format!(
            "latest AS (SELECT DISTINCT ON ({keys}) * FROM {INCOMING} ORDER BY {keys}, {newest}rillway_order DESC)"
        )];
        let mut is_live = format!("l.{DELETES} IS NOT TRUE");
        let assign = |names: &[String]| {
            Vec::from_iter(names.iter().map(|name| format!("{0} = excluded.{0}", quoted(name)))).join(", ")
        };
        if self.deletes {
            let matches = format!("{} AND {}", self.same_key("l.", "t."), self.wins("l.", "t."));
            steps.push(format!(
                "deleted AS (DELETE FROM {table} t USING latest l WHERE l.{DELETES} AND {matches})"
            ));
        }
        if let Some(tombstones) = self.tombstones(table) {
            steps.push(format!(
                "buried AS (INSERT INTO {tombstones} AS t ({0}, rillway_deleted_at) SELECT {0}, now() FROM latest WHERE {DELETES} \
                 ON CONFLICT ({keys}) DO UPDATE SET {1}, rillway_deleted_at = now() WHERE {2})",
                self.identifying(""),
                assign(&self.sequence_by),
                self.wins("excluded.", "t.")
            ));
            is_live += &format!(
                " AND NOT EXISTS (SELECT FROM {tombstones} t WHERE {} AND NOT ({}))",
                self.same_key("l.", "t."),
                self.wins("l.", "t.")
            );
        }
        let values: Vec<String> =
            self.columns.iter().filter(|name| !self.keys.contains(name)).cloned().collect();
        let action = match values.is_empty() {
            true => "NOTHING".to_owned(),
            false => format!("UPDATE SET {} WHERE {}", assign(&values), self.wins("excluded.", "t.")),
        };
        let after = format!(
            "ANALYZE {INCOMING} ({keys}); WITH {} INSERT INTO {table} AS t ({columns}) OVERRIDING SYSTEM VALUE \
             SELECT {columns} FROM latest l WHERE {is_live} ON CONFLICT ({keys}) DO {action}",
            steps.join(", ")
        );
        Statements { before, copy, after }
    }
}
