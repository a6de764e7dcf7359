//! Decides which shards are read: a child only once a barrier has passed the end of its parents.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use rillway_core::Result;
use rillway_core::source::{Backlog, Limit, Offset, Position, Range, SourceCoordinator};
use rillway_core::text::iso_millis;

use super::api::Api;
use super::shard::{Bookmark, Lineage, SINCE, has_ended, now_ms};

/// A query that starts at the oldest record is at the very edge, and the position that is judged here trails it.
const GRACE_MS: i64 = 5 * 60_000;

pub struct Coordinator {
    api: Arc<Api>,
    /// By a stream's label.
    retention_ms: BTreeMap<String, i64>,
    shards: Lineage,
    listed: Instant,
    looked_ms: i64,
    reported: HashSet<String>,
}

impl Coordinator {
    pub async fn start(api: Arc<Api>) -> Result<Self> {
        let mut retention_ms = BTreeMap::new();
        for stream in &api.settings.streams {
            retention_ms.insert(
                stream.label.clone(),
                i64::from(api.summary(stream).await?.retention_period_hours) * 3_600_000,
            );
            if let Some(name) = &api.settings.consumer {
                api.consumer(stream, name).await?;
            }
        }
        Ok(Self {
            retention_ms,
            looked_ms: now_ms(),
            shards: api.shards().await?,
            listed: Instant::now(),
            reported: HashSet::new(),
            api,
        })
    }

    /// Kinesis would go on from its oldest record, and say nothing.
    fn check_expiry(&mut self, position: &Position) -> Result<()> {
        for (split, offset) in position.iter().filter(|(_, offset)| offset.next > 0 && !has_ended(offset)) {
            let Some(shard) = self.api.settings.shard_of(split) else { continue };
            let oldest = self.looked_ms - self.retention_ms[&shard.stream.label];
            if offset.next < oldest - GRACE_MS && self.reported.insert(split.clone()) {
                let (from, to) = (iso_millis(offset.next), iso_millis(oldest));
                self.api.settings.data_loss.report(&format!(
                    "any records that reached {shard} from {from} to {to} have expired unread"
                ))?;
            }
        }
        // These have yet to enter the position, and their records begin where their parents' end.
        for (split, listed) in self.shards.iter().filter(|(split, _)| !position.contains_key(*split)) {
            let Some(shard) = self.api.settings.shard_of(split) else { continue };
            let oldest = self.looked_ms - self.retention_ms[&shard.stream.label] - GRACE_MS;
            let is_lost = |parent: &String| match position.get(parent) {
                Some(end) => has_ended(end) && (1..oldest).contains(&end.next),
                None => !self.shards.contains_key(parent),
            };
            if !listed.parents.is_empty()
                && listed.parents.iter().all(is_lost)
                && self.reported.insert(split.clone())
            {
                self.api.settings.data_loss.report(&format!(
                    "any early records of {shard}, or of its parent, have expired unread"
                ))?;
            }
        }
        Ok(())
    }

    /// The position, with the shards whose turn has come and without those that are long past.
    fn resumed(&self, position: &Position) -> Position {
        let is_done =
            |parent: &String| position.get(parent).map_or(!self.shards.contains_key(parent), has_ended);
        let ready = self
            .shards
            .iter()
            .filter(|(split, shard)| !position.contains_key(*split) && shard.parents.iter().all(is_done));
        let first = Bookmark::From(position.get(SINCE).map_or(0, |since| since.next)).at(0);
        let kept =
            position.iter().filter(|(split, offset)| !has_ended(offset) || self.shards.contains_key(*split));
        kept.map(|(split, offset)| (split.clone(), offset.clone()))
            .chain(ready.map(|(split, _)| (split.clone(), first.clone())))
            .collect()
    }

    /// An ended shard holds the watermark back until its children do.
    fn has_handed_over(&self, split: &String, position: &Position) -> bool {
        let mut children = self.shards.iter().filter(|(_, shard)| shard.parents.contains(split)).peekable();
        children.peek().is_some() && children.all(|(child, _)| position.contains_key(child))
    }
}

#[async_trait]
impl SourceCoordinator for Coordinator {
    async fn initial_position(&mut self) -> Result<Position> {
        let mut position = Position::from([(
            SINCE.to_owned(),
            Offset::at(self.api.settings.since.unwrap_or(self.looked_ms)),
        )]);
        if self.api.settings.since.is_none() {
            let first = |is_open| {
                if is_open { Bookmark::From(self.looked_ms) } else { Bookmark::End }.at(self.looked_ms)
            };
            position.extend(self.shards.iter().map(|(split, shard)| (split.clone(), first(shard.is_open))));
        }
        Ok(self.resumed(&position))
    }

    async fn refresh(&mut self, position: &Position) -> Result<()> {
        self.looked_ms = now_ms();
        if self.listed.elapsed() >= self.api.settings.listing_interval {
            (self.shards, self.listed) = (self.api.shards().await?, Instant::now());
        }
        self.check_expiry(position)
    }

    fn next_range(&mut self, position: &Position, _limit: Limit) -> Result<Option<Range>> {
        let start = self.resumed(position);
        let shards = || start.iter().filter(|(split, _)| *split != SINCE);
        let end = shards().map(|(split, offset)| {
            let is_past = has_ended(offset) && self.has_handed_over(split, &start);
            (split.clone(), Offset::at(if is_past { offset.next } else { self.looked_ms }))
        });
        let (end, is_behind) =
            (end.collect(), shards().any(|(_, offset)| offset.next < self.looked_ms && !has_ended(offset)));
        Ok(is_behind.then(|| Range { start, end, ..Range::default() }))
    }

    fn tasks(&self) -> Option<usize> {
        Some(self.api.settings.tasks_for(&self.shards))
    }

    fn backlog(&self, position: &Position) -> Backlog {
        let open = position
            .iter()
            .filter(|(split, offset)| *split != SINCE && offset.next > 0 && !has_ended(offset));
        let behind: Vec<i64> = open.map(|(_, offset)| (self.looked_ms - offset.next).max(0)).collect();
        let average = behind.iter().sum::<i64>().checked_div(behind.len() as i64);
        let metrics =
            [("min", behind.iter().min().copied()), ("max", behind.iter().max().copied()), ("avg", average)];
        let metrics = metrics
            .into_iter()
            .filter_map(|(kind, millis)| Some((format!("{kind}MsBehindLatest"), millis?.to_string())));
        Backlog { metrics: metrics.collect(), ..Backlog::default() }
    }
}
