//! Spark's `_spark_metadata`: the log that says which files of a sink's folder count.
//!
//! Entry `n` is the line `v1` and then a line of JSON for each file that publication `n` added. Every so many is
//! named `n.compact` instead, and holds all files so far. A reader needs the last of those and each later entry.

use std::collections::BTreeMap;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rillway_core::{Error, Result};
use rillway_storage::location::Location;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Mutex;

pub const FOLDER: &str = "_spark_metadata";
pub const VERSION: &str = "v1";
const COMPACT: &str = ".compact";
const PARALLEL_READS: usize = 16;
/// Hadoop's default, which Spark plans its splits by.
const BLOCK_BYTES: u64 = 32 << 20;
pub const ENCODED_IN_URIS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b':').remove(b'=').remove(b'-').remove(b'_').remove(b'.');

/// A data file. Checkpoints store it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    /// Below the sink's folder.
    pub path: String,
    pub size: u64,
    pub modified_ms: i64,
    /// For Delta: the statistics of its rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<Value>,
}

impl Part {
    pub fn of_commit(parts: &[Value]) -> Result<Vec<Self>> {
        let parts = parts.iter().map(Self::deserialize).collect::<Result<Vec<_>, _>>();
        parts.map_err(|error| Error::damaged(format_args!("a commit does not list its files: {error}")))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    /// A whole URI.
    path: String,
    size: u64,
    #[serde(default)]
    is_dir: bool,
    pub modification_time: i64,
    #[serde(default)]
    block_replication: u32,
    #[serde(default)]
    block_size: u64,
    action: String,
}

impl Line {
    pub fn new(root: &Location, part: &Part) -> Self {
        let scheme = if root.to_string().starts_with('/') { "file://" } else { "" };
        Self {
            path: utf8_percent_encode(&format!("{scheme}{root}/{}", part.path), ENCODED_IN_URIS).to_string(),
            size: part.size,
            is_dir: false,
            modification_time: part.modified_ms,
            block_replication: 1,
            block_size: BLOCK_BYTES,
            action: "add".to_owned(),
        }
    }

    pub fn part(&self, root: &Location) -> Part {
        let uri = percent_decode_str(&self.path).decode_utf8_lossy();
        let path =
            match uri.split_once(&format!("/{}/", root.path)).filter(|(_, below)| is_in_partitions(below)) {
                Some((_, below)) => below,
                // The folder has been moved, and its files with it.
                None => {
                    let mut tails = uri.match_indices('/').map(|(slash, _)| &uri[slash + 1..]);
                    tails.find(|tail| is_in_partitions(tail)).unwrap_or(&uri)
                }
            };
        Part { path: path.to_owned(), size: self.size, modified_ms: self.modification_time, summary: None }
    }
}

fn is_in_partitions(path: &str) -> bool {
    path.rsplit('/').skip(1).all(|folder| folder.contains('='))
}

/// What the log's folder holds.
#[derive(Default)]
pub struct Listing {
    pub entries: BTreeMap<u64, Listed>,
    /// The names of all else.
    pub others: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct Listed {
    pub is_compact: bool,
    pub modified_ms: i64,
}

impl Listing {
    pub async fn of(root: &Location) -> Result<Self> {
        let mut listing = Self::default();
        for (name, modified_ms) in root.list(FOLDER).await? {
            match name.trim_end_matches(COMPACT).parse() {
                Ok(number) => drop(
                    listing
                        .entries
                        .insert(number, Listed { is_compact: name.ends_with(COMPACT), modified_ms }),
                ),
                Err(_) => listing.others.push(name),
            }
        }
        Ok(listing)
    }

    pub fn next_number(&self) -> u64 {
        self.entries.last_key_value().map_or(0, |(last, _)| last + 1)
    }

    /// Newest first.
    pub fn compactions(&self) -> impl Iterator<Item = u64> {
        self.entries.iter().rev().filter(|(_, entry)| entry.is_compact).map(|(number, _)| *number)
    }
}

pub fn entry_name(number: u64, is_compact: bool) -> String {
    format!("{FOLDER}/{number}{}", if is_compact { COMPACT } else { "" })
}

/// The lines of these entries, in order. Of them only `compaction` is a compact one.
pub async fn read(
    root: &Location,
    numbers: std::ops::Range<u64>,
    compaction: Option<u64>,
) -> Result<Vec<Line>> {
    let read_entry = |number: u64| async move {
        let name = entry_name(number, Some(number) == compaction);
        parse(root, &name, &root.fetch(&name).await?.ok_or_else(|| missing(root, &name))?)
    };
    stream::iter(numbers).map(read_entry).buffered(PARALLEL_READS).try_concat().await
}

pub fn parse(root: &Location, name: &str, entry: &Bytes) -> Result<Vec<Line>> {
    let unreadable = |why: &dyn std::fmt::Display| {
        Error::damaged(format!(
            "{root}/{name} is no entry of a file sink's log: {why}. Put back a good copy."
        ))
    };
    let lines = entry
        .strip_prefix(VERSION.as_bytes())
        .filter(|rest| rest.first().is_none_or(u8::is_ascii_whitespace));
    let lines = lines.ok_or_else(|| unreadable(&format_args!("its first line is not `{VERSION}`")))?;
    let lines = serde_json::Deserializer::from_slice(lines).into_iter::<Line>();
    let mut lines: Vec<Line> = lines.collect::<Result<_, _>>().map_err(|error| unreadable(&error))?;
    lines.retain(|line| line.action == "add" && !line.is_dir);
    Ok(lines)
}

pub fn missing(root: &Location, name: &str) -> Error {
    Error::damaged(format!(
        "{root}/{name} is missing, so the files that it named cannot be seen. Put it back, or use another path."
    ))
}

/// Reads a log again and again, and each entry once.
pub struct Follower {
    root: Location,
    /// The number of the next entry, and the files of those before it.
    known: Mutex<(u64, Vec<Part>)>,
}

impl Follower {
    pub fn new(root: Location) -> Self {
        Self { root, known: Mutex::default() }
    }

    pub async fn files(&self) -> Result<Vec<Part>> {
        let (listing, mut known) = (Listing::of(&self.root).await?, self.known.lock().await);
        let (next, compaction) = (listing.next_number(), listing.compactions().next());
        let goes_on = known.0 <= next && compaction.is_none_or(|compaction| compaction < known.0);
        let first = if goes_on { known.0 } else { compaction.unwrap_or(0) };
        let lines = read(&self.root, first..next, compaction).await?;
        if !goes_on {
            known.1.clear();
        }
        known.0 = next;
        known.1.extend(lines.iter().map(|line| line.part(&self.root)));
        Ok(known.1.clone())
    }
}
