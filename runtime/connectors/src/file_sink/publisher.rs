//! Writes the log of a sink's folder. Each entry is created only if it is absent, which is what drops a repeat.
//!
//! Beside the entries, `rillway-owner-<n>` says whose the log is. Spark passes over names that are not numbers.

use std::collections::HashSet;
use std::time::Duration;

use async_trait::async_trait;
use chrono::Utc;
use parking_lot::Mutex;
use rillway_core::options::Options;
use rillway_core::sink::{Author, Publisher};
use rillway_core::{Error, Result};
use rillway_storage::location::{Location, Places};
use serde_json::{Value, json};

use crate::options::open_path;
use crate::spark_log::{self, FOLDER, Line, Listing, Part, VERSION, entry_name};

const OWNER: &str = "rillway-owner-";
/// Spark's defaults: how often the log is compacted, and the entries that outlive a clean-up.
const COMPACT_INTERVAL: u64 = 10;
const KEPT_ENTRIES: u64 = 100;
const KEPT_MILLIS: i64 = 10 * 60 * 1000;

pub struct LogPublisher {
    pub root: Location,
    options: Options,
    adopts: bool,
    retention: Option<Duration>,
    /// While publications follow one another: the next one's number, and the interval of compactions.
    expected: Mutex<Option<(u64, u64)>>,
}

impl LogPublisher {
    pub fn new(options: &Options, places: &Places) -> Result<Self> {
        Ok(Self {
            root: open_path(options.require("path")?, options, places)?,
            options: options.clone(),
            adopts: options.boolean("adopt")? == Some(true),
            retention: options.interval("retention")?,
            expected: Mutex::default(),
        })
    }

    /// Refuses the log if it is another's, and tells whether it is this author's already.
    async fn admit(&self, listing: &Listing, author: &Author) -> Result<bool> {
        let owner = match last_owner(listing).map(owner_name) {
            Some(name) => {
                let bytes = self.root.fetch(&name).await?.unwrap_or_default();
                let damaged =
                    |error| Error::damaged(format!("{}/{name} is damaged: {error}. Delete it.", self.root));
                Some(serde_json::from_slice::<Author>(&bytes).map_err(damaged)?)
            }
            None => None,
        };
        match owner {
            Some(owner) if owner == *author => Ok(true),
            _ if self.adopts => Ok(false),
            None if listing.entries.is_empty() => Ok(false),
            None => Err(self.taken("another writer, such as Spark")),
            Some(Author { query_id, sink }) => Err(self
                .taken(&format!("the sink `{sink}` of the query with id {}", query_id.unwrap_or_default()))),
        }
    }

    /// Fails if readers lack an entry that they need, or if there are fewer than were `made`.
    async fn require_whole(&self, listing: &Listing, made: u64) -> Result<()> {
        let next = listing.next_number();
        if made > next && !self.adopts {
            let problem = format_args!(
                "`{}/{FOLDER}` has lost entries that this query wrote. Put them back, or set `adopt: true` to go on \
                 without their rows.",
                self.root
            );
            return Err(self.options.refuse("path", problem));
        }
        let compaction = listing.compactions().next();
        let Some(gap) = (compaction.unwrap_or(0)..next).find(|number| !listing.entries.contains_key(number))
        else {
            return Ok(());
        };
        // A listing may miss an entry that a driver at work has just made.
        let (plain, compact) = (entry_name(gap, false), entry_name(gap, true));
        match self.root.fetch(&plain).await?.or(self.root.fetch(&compact).await?) {
            Some(_) => Ok(()),
            None => Err(spark_log::missing(&self.root, &plain)),
        }
    }

    async fn warn_of_unlogged_files(&self) -> Result<()> {
        let listed = self.root.store.list_with_delimiter(Some(&self.root.path)).await;
        let listed = listed.map_err(|error| self.root.failed("list", &error))?;
        let files = listed
            .objects
            .iter()
            .filter(|object| object.size > 0)
            .filter_map(|object| object.location.filename());
        let partitions = listed
            .common_prefixes
            .iter()
            .filter_map(|folder| folder.filename())
            .filter(|name| name.contains('='));
        if let Some(name) = files.chain(partitions).find(|name| !name.starts_with(['.', '_'])) {
            tracing::warn!(
                "`{}` holds `{name}` already. Readers that follow the sink's log will not see such files",
                self.root
            );
        }
        Ok(())
    }

    fn taken(&self, by: &str) -> Error {
        let problem = format_args!(
            "`{}` is the output of {by}. Write to another path, or stop that writer and set `adopt: true` to go on \
             with its log.",
            self.root
        );
        self.options.refuse("path", problem)
    }

    /// The interval of compactions, unless there is no publication left to make.
    async fn survey(&self, number: u64) -> Result<Option<u64>> {
        let listing = Listing::of(&self.root).await?;
        let next = listing.next_number();
        if number > next || (listing.entries.is_empty() && last_owner(&listing).is_none()) {
            // If the query still writes here, its claim is refused next.
            tracing::warn!(
                "`{}` has lost entries of its log, so the last commit is not published again",
                self.root
            );
            Ok(None)
        } else {
            // One that has been cleaned up was made long ago.
            Ok((number == next || listing.entries.contains_key(&number)).then(|| compact_interval(&listing)))
        }
    }

    /// What the entries since the last compaction hold, less the files that `retention` lets go.
    async fn earlier_lines(&self, number: u64, interval: u64) -> Result<Vec<Line>> {
        let compaction = number.checked_sub(interval);
        let mut lines =
            spark_log::read(&self.root.patient(), compaction.unwrap_or(0)..number, compaction).await?;
        if let Some(retention) = self.retention {
            let oldest = Utc::now().timestamp_millis().saturating_sub(retention.as_millis() as i64);
            lines.retain(|line| line.modification_time >= oldest);
        }
        Ok(lines)
    }

    /// Deletes entries that lie before a compaction which is long past.
    async fn clean_up(&self, number: u64) -> Result<()> {
        let listing = Listing::of(&self.root).await?;
        let needed =
            listing.compactions().find(|compaction| compaction + KEPT_ENTRIES <= number).unwrap_or(0);
        let young = Utc::now().timestamp_millis() - KEPT_MILLIS;
        let old = listing.entries.range(..needed).take_while(|(_, entry)| entry.modified_ms < young);
        self.root
            .delete(&old.map(|(number, entry)| entry_name(*number, entry.is_compact)).collect::<Vec<_>>())
            .await
    }

    /// Fails unless an entry that was there already names these files.
    fn require_repeat(&self, name: &str, stored: &[Line], parts: &[Part], is_compact: bool) -> Result<()> {
        let stored: HashSet<String> = stored.iter().map(|line| line.part(&self.root).path).collect();
        if parts.iter().all(|part| stored.contains(&part.path)) && (is_compact || stored.len() == parts.len())
        {
            return Ok(());
        }
        Err(Error::unavailable(format!(
            "another writer made {}/{name}, so this query's commit cannot be published. Stop that writer, and delete \
             the entries that it made.",
            self.root
        )))
    }
}

#[async_trait]
impl Publisher for LogPublisher {
    fn target(&self) -> String {
        self.options.identity_of_path("path")
    }

    fn layout(&self) -> String {
        let columns =
            self.options.get("partitionBy").map(|names| names.replace([' ', '`'], "").to_lowercase());
        columns.map_or("not partitioned".to_owned(), |columns| format!("partitioned by {columns}"))
    }

    async fn check(&self, author: &Author, made: u64) -> Result<()> {
        let listing = Listing::of(&self.root).await?;
        self.admit(&listing, author).await?;
        self.require_whole(&listing, made).await
    }

    async fn claim(&self, author: &Author, expected: Option<u64>) -> Result<u64> {
        let listing = Listing::of(&self.root).await?;
        let (is_ours, next) = (self.admit(&listing, author).await?, listing.next_number());
        self.require_whole(&listing, expected.unwrap_or(0)).await?;
        if expected.is_some_and(|expected| expected < next) {
            let problem = format!(
                "`{}/{FOLDER}` has entries that the checkpoint does not know. Another writer has added them, or the \
                 checkpoint has lost its last records, whose rows would be written again.",
                self.root
            );
            if !self.adopts {
                return Err(self
                    .options
                    .refuse("path", problem + " Put those back, or set `adopt: true` to go on."));
            }
            tracing::warn!("{problem} Going on, since `adopt` is set.");
        }
        if !is_ours {
            if next == 0 {
                self.warn_of_unlogged_files().await.unwrap_or_else(|error| tracing::debug!("{error}"));
            }
            let name = owner_name(last_owner(&listing).map_or(0, |last| last + 1));
            if self.root.create(&name, json!(author).to_string().into()).await?.is_some() {
                return Err(self.taken("a query that started at the same time"));
            }
            self.root.require_exclusive_creation(&name).await?;
        }
        *self.expected.lock() = Some((next, compact_interval(&listing)));
        Ok(next)
    }

    /// Spark's log names no query, and numbers its entries by batch.
    async fn last_batch_of_spark(&self, _query_id: &str) -> Result<Option<u64>> {
        Ok(Listing::of(&self.root).await?.next_number().checked_sub(1))
    }

    async fn publish(&self, _author: &Author, number: u64, parts: &[Value]) -> Result<()> {
        let parts = Part::of_commit(parts)?;
        let expected = self.expected.lock().take().filter(|(next, _)| *next == number);
        let interval = match expected {
            Some((_, interval)) => interval,
            None => match self.survey(number).await? {
                Some(interval) => interval,
                None => return Ok(()),
            },
        };
        let is_compact = (number + 1).is_multiple_of(interval);
        let earlier = if is_compact { self.earlier_lines(number, interval).await? } else { Vec::new() };
        let lines = earlier.into_iter().chain(parts.iter().map(|part| Line::new(&self.root, part)));
        let entry = lines.fold(VERSION.to_owned(), |entry, line| entry + "\n" + &json!(line).to_string());
        let name = entry_name(number, is_compact);
        if let Some(stored) = self.root.patient().create(&name, entry.into()).await? {
            self.require_repeat(&name, &spark_log::parse(&self.root, &name, &stored)?, &parts, is_compact)?;
        }
        *self.expected.lock() = Some((number + 1, interval));
        if is_compact
            && number > KEPT_ENTRIES
            && let Err(error) = self.clean_up(number).await
        {
            tracing::warn!("old entries of a sink's log stay for now: {error}");
        }
        Ok(())
    }
}

fn last_owner(listing: &Listing) -> Option<u64> {
    listing.others.iter().filter_map(|name| name.strip_prefix(OWNER)?.parse().ok()).max()
}

fn owner_name(number: u64) -> String {
    format!("{FOLDER}/{OWNER}{number}")
}

/// Readers work it out from the log, so an adopted one must keep its own.
fn compact_interval(listing: &Listing) -> u64 {
    let mut compactions = listing.compactions();
    match (compactions.next(), compactions.next()) {
        (Some(last), Some(before)) => last - before,
        // Only the first of them can be alone, unless Spark was told to keep very few.
        (Some(only), None) if listing.entries.contains_key(&0) || only < 2 * COMPACT_INTERVAL => only + 1,
        (Some(only), None) => {
            (COMPACT_INTERVAL..=only).find(|interval| (only + 1) % interval == 0).unwrap_or(only + 1)
        }
        (None, _) => COMPACT_INTERVAL.max(listing.next_number() + 1),
    }
}
