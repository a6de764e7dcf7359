//! Reads the checkpoint of a Spark query, for another to go on after it.
//!
//! `offsets/<n>` plans batch `n` and `commits/<n>` ends it. `sources/<i>/<n>` lists the files of a file source's own
//! batch `n`; every so many is named `<n>.compact`, and lists all so far. Each starts with a line such as `v1`.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use rillway_core::source::SparkSource;
use rillway_core::{Error, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::location::Location;

const PARALLEL_READS: usize = 16;
const COMPACT: &str = ".compact";

pub struct SparkCheckpoint {
    location: Location,
    pub query_id: String,
    pub committed: Option<u64>,
    /// The last batch that may have run.
    pub planned: Option<u64>,
    pub has_state: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SeenFile {
    path: String,
    timestamp: i64,
    batch_id: u64,
}

impl SparkCheckpoint {
    pub async fn open(location: Location) -> Result<Self> {
        let metadata = location.fetch("metadata").await?.unwrap_or_default();
        let metadata: Value = serde_json::from_slice(&metadata).unwrap_or_default();
        let Some(query_id) = metadata["id"].as_str().map(str::to_owned) else {
            return Err(Error::invalid(format!(
                "{location} is no checkpoint of Spark's. Name the query's `checkpointLocation`, which holds `metadata` and `offsets`."
            )));
        };
        let last = async |folder| Ok::<_, Error>(entries(&location, folder).await?.into_keys().next_back());
        let (committed, planned) = (last("commits").await?, last("offsets").await?);
        Ok(Self { has_state: !location.is_empty("state").await?, location, query_id, committed, planned })
    }

    /// Where each source stood after a batch.
    pub async fn sources_after(&self, batch: u64) -> Result<Vec<SparkSource>> {
        let name = format!("offsets/{batch}");
        let (version, lines) = self.read(&name).await?;
        let mut sources = Vec::new();
        // The first holds the batch's time and settings.
        for (index, line) in lines.iter().skip(1).enumerate() {
            let (id, offset) = match version.as_str() {
                "v1" => (index.to_string(), line.as_str()),
                "v2" if let Some((id, offset)) = line.split_once(':') => (id.to_owned(), offset),
                _ => return Err(self.unreadable(&name, format_args!("its version is `{version}`"))),
            };
            // That of a source which we lack need not be JSON.
            let offset = if offset == "-" {
                Value::Null
            } else {
                serde_json::from_str(offset).unwrap_or(offset.into())
            };
            let files = match offset["logOffset"].as_u64() {
                Some(last) => self.files(&format!("sources/{id}"), last).await?,
                None => Vec::new(),
            };
            sources.push(SparkSource { offset, files });
        }
        Ok(sources)
    }

    /// The log may go on past `last`, with files that were listed and never read.
    async fn files(&self, folder: &str, last: u64) -> Result<Vec<(String, i64)>> {
        let listed = entries(&self.location, folder).await?;
        let compaction = listed.iter().rfind(|(_, is_compact)| **is_compact).map(|(number, _)| *number);
        let read = |number: u64| async move {
            let name = format!("{folder}/{number}{}", if Some(number) == compaction { COMPACT } else { "" });
            let (_, lines) = self.read(&name).await?;
            let files = lines.iter().map(|line| serde_json::from_str::<SeenFile>(line));
            files.collect::<Result<Vec<_>, _>>().map_err(|error| self.unreadable(&name, error))
        };
        let first = compaction.unwrap_or(0);
        let files: Vec<SeenFile> =
            stream::iter(first..=last.max(first)).map(read).buffered(PARALLEL_READS).try_concat().await?;
        Ok(files
            .into_iter()
            .filter(|file| file.batch_id <= last)
            .map(|file| (file.path, file.timestamp))
            .collect())
    }

    async fn read(&self, name: &str) -> Result<(String, Vec<String>)> {
        let bytes = self.location.fetch(name).await?.ok_or_else(|| self.unreadable(name, "it is missing"))?;
        let mut lines =
            str::from_utf8(&bytes).map_err(|error| self.unreadable(name, error))?.lines().map(str::to_owned);
        match lines.next() {
            Some(version) if version.starts_with('v') => Ok((version, lines.collect())),
            _ => Err(self.unreadable(name, "it starts with no version")),
        }
    }

    fn unreadable(&self, name: &str, why: impl std::fmt::Display) -> Error {
        Error::damaged(format!(
            "cannot read {}/{name} of Spark's checkpoint: {why}. Put back a good copy.",
            self.location
        ))
    }
}

/// Each number, and whether its entry is a compact one.
async fn entries(location: &Location, folder: &str) -> Result<BTreeMap<u64, bool>> {
    let entry = |(name, _): (String, i64)| {
        Some((name.trim_end_matches(COMPACT).parse().ok()?, name.ends_with(COMPACT)))
    };
    Ok(location.list(folder).await?.into_iter().filter_map(entry).collect())
}
