//! Which commits are kept, and the deleting of what none of them needs.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use rillway_core::Result;
use rillway_crds::checkpoint::Retain;

use crate::contents::{DATA, STAGED};
use crate::control;
use crate::log::{self, LOG};
use crate::record::{Kept, Record};
use crate::runs::Fence;

const PARALLEL_READS: usize = 16;

/// Adds a commit, and drops those that are neither among the last nor the first of a recent hour.
pub fn keep(kept: &mut Vec<Kept>, commit: Kept, retain: Retain) {
    kept.push(commit);
    let first_recent = kept.len().saturating_sub(retain.commits);
    let (mut place, mut last_hour) = (0, None);
    kept.retain(|old| {
        let hour = old.time.timestamp().div_euclid(3600);
        let is_young = (commit.time - old.time).to_std().unwrap_or_default() < retain.duration;
        place += 1;
        (last_hour.replace(hour) != Some(hour) && is_young) || place > first_recent
    });
}

/// A record that this run created, and after which it found no later run.
pub struct Judged {
    pub number: u64,
    pub kept: Vec<u64>,
    pub named: Vec<String>,
    /// Files that this run took in and no longer names.
    pub dropped: Vec<String>,
    /// Files that a snapshot is still reading.
    pub in_use: Vec<String>,
}

/// Deletes records that are not kept, and files that no kept record names. A file is a candidate only if an earlier
/// run wrote it or this run has named it, which no upload in flight and no later run's file is.
pub struct Janitor {
    fence: Fence,
    last: Option<Judged>,
    /// By record: the files that it names.
    named: BTreeMap<u64, Vec<Arc<str>>>,
    records: BTreeSet<u64>,
    candidates: HashSet<Arc<str>>,
    has_listed: bool,
}

impl Janitor {
    pub fn new(fence: &Fence) -> Self {
        Self {
            fence: Fence { location: fence.location.impatient(), ..fence.clone() },
            last: None,
            named: BTreeMap::new(),
            records: BTreeSet::new(),
            candidates: HashSet::new(),
            has_listed: false,
        }
    }

    pub fn note(&mut self, judged: Judged) {
        let named = self.remember(judged.named.iter());
        self.remember(judged.dropped.iter());
        self.named.insert(judged.number, named);
        self.named.retain(|number, _| *number == judged.number || judged.kept.contains(number));
        self.records.extend(self.last.as_ref().map_or(judged.number, |last| last.number)..=judged.number);
        self.last = Some(judged);
    }

    /// After an error, the next sweep does what this one left.
    pub async fn sweep(&mut self) -> Result<()> {
        if !self.has_listed {
            self.list_inheritance().await?;
        }
        self.read_kept().await?;
        let Some(last) = &self.last else { return Ok(()) };
        let is_dropped = |number: &u64| *number < last.number && !self.named.contains_key(number);
        let records: Vec<String> = self
            .records
            .iter()
            .copied()
            .filter(is_dropped)
            .map(|number| control::numbered(LOG, number))
            .collect();
        self.fence.location.delete(&records).await?;
        self.records.retain(|number| !is_dropped(number));

        let named = self.named.values().flatten().map(|path| &**path);
        let live: HashSet<&str> = named.chain(last.in_use.iter().map(String::as_str)).collect();
        let files: Vec<String> = self
            .candidates
            .iter()
            .filter(|path| !live.contains(&***path))
            .map(|path| path.to_string())
            .collect();
        self.fence.location.delete(&files).await?;
        self.candidates.retain(|path| live.contains(&**path));
        Ok(())
    }

    async fn list_inheritance(&mut self) -> Result<()> {
        self.records.extend(control::numbers(&self.fence.location, LOG).await?);
        let is_earlier = |name: &str| {
            let run = name.split_once('/').and_then(|(run, _)| run.parse::<u64>().ok());
            // This run began by publishing the last rows that an earlier one had committed.
            run.is_some_and(|run| run < self.fence.run)
                && (name.ends_with(".changelog") || name.ends_with(STAGED))
        };
        let files = self.fence.location.list(DATA).await?.into_iter().filter(|(name, _)| is_earlier(name));
        self.candidates.extend(files.map(|(name, _)| format!("{DATA}/{name}").into()));
        self.has_listed = true;
        Ok(())
    }

    async fn read_kept(&mut self) -> Result<()> {
        let kept = self.last.iter().flat_map(|last| &last.kept);
        let unread: Vec<u64> = kept.filter(|number| !self.named.contains_key(number)).copied().collect();
        let fence = self.fence.clone();
        let read = |number: u64| {
            let fence = &fence;
            async move {
                let record = log::read(&fence.location, number).await?;
                if record.is_none() {
                    // A later run may have deleted it after going back to it, and so still need its files.
                    fence.check().await?;
                }
                Result::<_>::Ok((number, record.unwrap_or_default()))
            }
        };
        let mut records = stream::iter(unread).map(read).buffer_unordered(PARALLEL_READS);
        while let Some((number, record)) = records.try_next().await? {
            let named = self.remember(Record::files(&record).map(|file| &file.path));
            self.named.insert(number, named);
        }
        Ok(())
    }

    /// Makes files candidates. Most are named by many records, which share one copy of the path.
    fn remember<'a>(&mut self, paths: impl Iterator<Item = &'a String>) -> Vec<Arc<str>> {
        let mut shared = |path: &String| {
            let path = self.candidates.get(path.as_str()).cloned().unwrap_or_else(|| path.as_str().into());
            self.candidates.insert(path.clone());
            path
        };
        paths.map(&mut shared).collect()
    }
}
