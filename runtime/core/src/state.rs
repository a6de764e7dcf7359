//! Keyed state, as operators and sources see it.

use std::collections::BTreeMap;

use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::entries::{Due, Entries, Entry};
use crate::key_group::KeyGroup;
use crate::watermark::Watermark;

/// A put, or with no value a delete, in a source's state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub key: Vec<u8>,
    pub value: Option<Vec<u8>>,
}

/// What lies under an operator's hot table: the log of its changes, and the entries that it has spilled.
///
/// An entry is in one place at a time. Spilling or taking it is no change; only `put` and `delete` are.
pub trait StateStore {
    /// Logs an entry. While a key lives its due time never gets earlier. It waits while uploads are behind.
    fn put(&mut self, entry: Entry) -> Result<()>;

    /// Logs the end of an entry that is not yet due.
    fn delete(&mut self, group: KeyGroup, key: &[u8], due: Due) -> Result<()>;

    /// The barrier will log no more, so the store may start to upload what it has.
    fn send_ahead(&mut self) -> Result<()> {
        Ok(())
    }

    /// Takes out a chunk of the spilled entries that are due. The caller takes them all and drops its own too:
    /// a restore leaves out whatever was due, so none of them needs a `delete`.
    fn take_due(&mut self, watermark: Watermark) -> Result<Entries>;

    /// The same for a state whose entries end only by `delete`. Their due times may change in any way.
    fn recall_due(&mut self, time: Due) -> Result<Entries>;

    /// No spilled entry is due before this.
    fn first_due(&mut self) -> Result<Due>;

    /// The bytes that the hot table may hold. Past them the operator logs its changes and spills all of it.
    fn room(&self) -> usize;

    /// `is_unsent` marks the entry for the next [`Spilled::Unsent`].
    fn spill(&mut self, entry: Entry, is_unsent: bool) -> Result<()>;

    /// While this is zero, a miss in the hot table means that the key is absent.
    fn spilled_entries(&self) -> u64;

    /// Takes out the entries of these distinct keys.
    fn take(&mut self, keys: &[&[u8]]) -> Result<Entries>;

    /// Takes out the entries that start with these distinct keys, and are in their key groups.
    fn take_prefixed(&mut self, keys: &[&[u8]]) -> Result<Entries>;

    /// Shows spilled entries a chunk at a time, and leaves them where they are.
    fn visit(&mut self, which: Spilled, visit: &mut dyn FnMut(&Entries) -> Result<()>) -> Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spilled {
    All,
    /// Those that were marked since the last such visit.
    Unsent,
}

/// For a query that is not a stream: nothing is logged, and all stays in memory.
pub struct NoStore;

impl StateStore for NoStore {
    fn put(&mut self, _: Entry) -> Result<()> {
        Ok(())
    }

    fn delete(&mut self, _: KeyGroup, _: &[u8], _: Due) -> Result<()> {
        Ok(())
    }

    fn take_due(&mut self, _: Watermark) -> Result<Entries> {
        Ok(Entries::default())
    }

    fn recall_due(&mut self, _: Due) -> Result<Entries> {
        Ok(Entries::default())
    }

    fn first_due(&mut self) -> Result<Due> {
        Ok(Due::NEVER)
    }

    fn room(&self) -> usize {
        usize::MAX
    }

    fn spill(&mut self, _: Entry, _: bool) -> Result<()> {
        Err(crate::Error::internal("state was spilled where there is no store"))
    }

    fn spilled_entries(&self) -> u64 {
        0
    }

    fn take(&mut self, _: &[&[u8]]) -> Result<Entries> {
        Ok(Entries::default())
    }

    fn take_prefixed(&mut self, _: &[&[u8]]) -> Result<Entries> {
        Ok(Entries::default())
    }

    fn visit(&mut self, _: Spilled, _: &mut dyn FnMut(&Entries) -> Result<()>) -> Result<()> {
        Ok(())
    }
}

/// Rewrites entries that were stored under an earlier schema.
pub type Conversion = Box<dyn Fn(&Entries) -> Result<Entries>>;

/// A value column of an earlier schema.
#[derive(Clone, Debug)]
pub struct StoredValue {
    pub name: String,
    pub data_type: DataType,
    /// Among the present schema's values, unless it was dropped.
    pub place: Option<usize>,
}

/// What an operator's state means. A checkpoint stores it, and an edit that changes it is converted or refused.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StateSchema {
    /// The kind of operator.
    pub kind: String,
    /// The layout of its keys and values, for that kind.
    pub version: u32,
    pub keys: Vec<StateColumn>,
    pub values: Vec<StateColumn>,
    /// Where due times are reckoned from the entries' own: the milliseconds between the two, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub lifetimes: BTreeMap<String, i64>,
    /// A processor's, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, StateVariable>,
    /// The columns of the rows that wait for a processor, in Spark DDL.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub input: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateVariable {
    /// `value`, `list` or `map`.
    pub kind: String,
    /// Columns in Spark DDL. Only a map has keys.
    pub keys: String,
    pub values: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StateColumn {
    /// The SQL that it holds, in one canonical spelling.
    pub name: String,
    /// Its type in Spark DDL.
    #[serde(rename = "type")]
    pub data_type: String,
}
