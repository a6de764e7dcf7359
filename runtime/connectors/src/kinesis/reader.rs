//! Hands over what one task's shards have fetched: as it comes in real-time mode, and else when a batch asks.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use aws_sdk_kinesis::types::Record;
use rillway_core::source::{Chunk, Position, Range, Read, ReaderContext, SourceReader};
use rillway_core::waiter::Waiter;
use rillway_core::{Error, Result};
use tokio::sync::mpsc::{self, Receiver};
use tokio_util::sync::DropGuard;

use super::api::Api;
use super::fault::Retries;
use super::fetcher::{Fetcher, Page};
use super::records::{self, Columns};
use super::shard::{Bookmark, Shard};
use crate::messages::Rows;

/// For each shard. A page has 10 MiB at most.
const MOST_WAITING_PAGES: usize = 4;
/// A quiet shard's progress is committed this often. After a stop, that shows whether records may have expired.
const HEARTBEAT_MS: i64 = 3_600_000;

pub struct Reader {
    api: Arc<Api>,
    context: ReaderContext,
    rows: Rows<Columns>,
    /// The splits of all tasks.
    dealt: BTreeSet<String>,
    cursors: Vec<Cursor>,
    /// The cursor to try first, so that a busy shard starves no other.
    turn: usize,
    /// When the current batch began.
    begun: Option<Instant>,
    fetching: Waiter,
    _end_of_fetching: DropGuard,
}

struct Cursor {
    split: String,
    shard: Shard,
    bookmark: Bookmark,
    read_to: i64,
    /// As of its last chunk.
    told_to: i64,
    pages: Receiver<Result<Page>>,
    /// The page that is being read: its records, and whether it is the last.
    open: Option<Result<(std::vec::IntoIter<Record>, bool)>>,
    /// A batch takes so many more pages, and all that arrived before that time.
    owed: (usize, i64),
}

impl Cursor {
    /// Opens the next page that is worth a chunk, if none is open.
    fn has_news(&mut self) -> bool {
        while self.open.is_none()
            && let Ok(page) = self.pages.try_recv()
        {
            self.owed.0 = self.owed.0.saturating_sub(1);
            self.read_to = page.as_ref().map_or(0, |page| page.read_to).max(self.read_to);
            let is_dull = |page: &Page| {
                page.records.is_empty() && !page.is_last && self.read_to - self.told_to < HEARTBEAT_MS
            };
            if !page.as_ref().is_ok_and(is_dull) {
                self.open = Some(page.map(|page| (page.records.into_iter(), page.is_last)));
            }
        }
        self.open.is_some()
    }

    fn gather(&mut self, rows: &mut Rows<Columns>) -> Result<()> {
        let Some((mut records, is_last)) = self.open.take().transpose()? else { return Ok(()) };
        while !rows.is_full()
            && let Some(record) = records.next()
        {
            records::push(rows, &self.shard, &record)?;
            self.read_to = self.read_to.max(records::arrival_ms(&record).unwrap_or(0));
            self.bookmark = Bookmark::After(record.sequence_number);
        }
        if records.len() > 0 {
            self.open = Some(Ok((records, is_last)));
        } else if is_last {
            self.bookmark = Bookmark::End;
        }
        self.told_to = self.read_to;
        Ok(())
    }

    fn owes(&self, is_late: bool) -> bool {
        let (pages, until) = self.owed;
        self.open.is_some()
            || pages > 0
            || (self.read_to < until && self.bookmark != Bookmark::End && !is_late)
    }
}

impl Reader {
    pub fn new(api: Arc<Api>, rows: Rows<Columns>, context: ReaderContext) -> Self {
        let fetching = Waiter { runtime: context.runtime.clone(), cancel: context.cancel.child_token() };
        let _end_of_fetching = fetching.cancel.clone().drop_guard();
        Self {
            api,
            context,
            rows,
            dealt: BTreeSet::new(),
            cursors: Vec::new(),
            turn: 0,
            begun: None,
            fetching,
            _end_of_fetching,
        }
    }

    fn is_late(&self) -> bool {
        self.begun.is_some_and(|begun| begun.elapsed() > self.api.settings.longest_batch)
    }

    fn take_waiting(&mut self) -> Result<Option<Chunk>> {
        let is_late = self.is_late();
        for _ in 0..self.cursors.len() {
            self.turn = (self.turn + 1) % self.cursors.len();
            let cursor = &mut self.cursors[self.turn];
            if (self.begun.is_none() || cursor.owes(is_late)) && cursor.has_news() {
                cursor.gather(&mut self.rows)?;
                return self.rows.finish(&cursor.shard, Some(cursor.split.clone())).map(Some);
            }
        }
        Ok(None)
    }
}

impl SourceReader for Reader {
    fn begin(&mut self, range: &Range) -> Result<()> {
        self.begun = Some(Instant::now());
        for cursor in &mut self.cursors {
            cursor.owed = (cursor.pages.len(), range.end.get(&cursor.split).map_or(0, |end| end.next));
        }
        Ok(())
    }

    /// Deals new shards round the tasks like cards. Every task of a run is shown the same ones in the same order.
    fn follow(&mut self, start: &Position) -> Result<()> {
        for (split, offset) in start {
            let Some(shard) = self.api.settings.shard_of(split) else { continue };
            let (bookmark, task) = (Bookmark::of(offset)?, self.dealt.len() % self.context.tasks);
            if bookmark == Bookmark::End || !self.dealt.insert(split.clone()) || task != self.context.task {
                continue;
            }
            let ((outbox, pages), bell) = (mpsc::channel(MOST_WAITING_PAGES), self.context.bell.clone());
            let (api, retries) = (self.api.clone(), Retries::default());
            self.fetching.spawn(
                Fetcher {
                    api,
                    shard: shard.clone(),
                    bookmark: bookmark.clone(),
                    pages: outbox,
                    bell,
                    retries,
                }
                .run(),
            );
            let (split, read_to) = (split.clone(), offset.next);
            self.cursors.push(Cursor {
                split,
                shard,
                bookmark,
                read_to,
                told_to: read_to,
                pages,
                open: None,
                owed: (0, 0),
            });
        }
        Ok(())
    }

    fn read(&mut self, wait: Duration) -> Result<Read> {
        if self.context.cancel.is_cancelled() {
            return Err(Error::cancelled());
        }
        if let Some(chunk) = self.take_waiting()? {
            return Ok(Read::Chunk(chunk));
        }
        if self.begun.is_some() && !self.cursors.iter().any(|cursor| cursor.owes(self.is_late())) {
            return Ok(Read::Finished);
        }
        if !wait.is_zero() {
            self.context.bell.wait(wait);
        }
        Ok(Read::Nothing)
    }

    fn has_waiting(&mut self) -> bool {
        self.cursors.iter_mut().any(Cursor::has_news)
    }

    fn position(&self) -> Position {
        self.cursors.iter().map(|cursor| (cursor.split.clone(), cursor.bookmark.at(cursor.read_to))).collect()
    }
}
