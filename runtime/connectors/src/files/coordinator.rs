//! Decides which files each batch reads.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rillway_core::options::Options;
use rillway_core::redact::redact;
use rillway_core::source::{Backlog, Chore, Limit, Offset, Position, Range, SourceCoordinator};
use rillway_core::state::Change;
use rillway_core::{Error, Result};
use serde::Deserialize;

use super::File;
use super::cleaner::{Cleaner, Disposal};
use super::listing::Folder;
use super::quota::Quota;
use super::seen::Seen;

/// A position's one entry: how many ranges have been read. Which files they held is state.
pub const BATCHES: &str = "batches";

const DEFAULT_MAX_AGE: Duration = Duration::from_secs(7 * 86_400);

#[derive(Clone, Copy)]
pub struct Pace {
    quota: Quota,
    latest_first: bool,
    pub max_age_ms: Option<i64>,
}

impl Pace {
    pub fn new(options: &Options) -> Result<Self> {
        let quota = Quota::new(options)?;
        if quota.files.is_some() && quota.bytes.is_some() {
            return Err(options.refuse("maxBytesPerTrigger", "`maxFilesPerTrigger` is set too. Keep one."));
        }
        let latest_first = options.boolean("latestFirst")?.unwrap_or(false);
        let max_age = options.interval("maxFileAge")?;
        // The newest file would come first and expire the older ones unread.
        let never_expires = latest_first && quota.files.or(quota.bytes).is_some();
        if never_expires && max_age.is_some() {
            return Err(options.refuse(
                "maxFileAge",
                "it has no effect with `latestFirst` and a limit for each trigger. Remove it.",
            ));
        }
        let max_age_ms = (!never_expires).then(|| max_age.unwrap_or(DEFAULT_MAX_AGE).as_millis() as i64);
        Ok(Self { quota, latest_first, max_age_ms })
    }
}

pub fn files_of(range: &Range) -> Result<Vec<File>> {
    Vec::deserialize(&range.detail["files"])
        .map_err(|error| Error::damaged(format_args!("a planned batch does not list its files: {error}")))
}

pub struct Coordinator {
    folder: Arc<Folder>,
    pace: Pace,
    seen: Seen,
    /// The new files of the last refresh, in the order of reading.
    waiting: VecDeque<File>,
    warned_of_change: bool,
    cleaner: Option<Cleaner>,
}

impl Coordinator {
    pub fn new(
        folder: Arc<Folder>,
        pace: Pace,
        disposal: Option<Disposal>,
        state: Vec<(Vec<u8>, Vec<u8>)>,
    ) -> Result<Self> {
        Ok(Self {
            cleaner: disposal.map(|disposal| Cleaner::new(folder.clone(), disposal)),
            folder,
            pace,
            seen: Seen::restore(state)?,
            waiting: VecDeque::new(),
            warned_of_change: false,
        })
    }
}

pub fn position(batches: i64) -> Position {
    Position::from([(BATCHES.to_owned(), Offset::at(batches))])
}

fn batches_of(position: &Position) -> i64 {
    position.get(BATCHES).map_or(0, |batches| batches.next)
}

#[async_trait]
impl SourceCoordinator for Coordinator {
    async fn initial_position(&mut self) -> Result<Position> {
        Ok(position(0))
    }

    async fn refresh(&mut self, _position: &Position) -> Result<()> {
        let mut files = self.folder.list().await?;
        if !self.warned_of_change
            && let Some(file) = files.iter().find(|file| self.seen.has_changed_size(file))
        {
            self.warned_of_change = true;
            tracing::warn!(
                "`{}` has changed since it was listed, and is not read again. Write each file under a name that \
                 starts with `.` or `_`, and rename it when it is complete.",
                redact(&self.folder.name_of(file))
            );
        }
        if let Some(cleaner) = &mut self.cleaner {
            cleaner.inherit(files.iter().filter(|file| self.seen.holds(file)));
        }
        files.retain(|file| self.seen.is_new(file));
        let direction = if self.pace.latest_first { -1 } else { 1 };
        files.sort_unstable_by(|a, b| {
            (a.modified_ms * direction, &a.path).cmp(&(b.modified_ms * direction, &b.path))
        });
        self.waiting = files.into();
        Ok(())
    }

    fn next_range(&mut self, start: &Position, limit: Limit) -> Result<Option<Range>> {
        let new = || self.waiting.iter().filter(|file| self.seen.is_new(file));
        let files: Vec<&File> =
            new().take(self.pace.quota.take(new().map(|file| file.size), limit)).collect();
        let end = position(batches_of(start) + 1);
        Ok((!files.is_empty()).then(|| Range {
            start: start.clone(),
            end,
            detail: serde_json::json!({"files": files}),
        }))
    }

    fn consume(&mut self, range: &Range) -> Result<Vec<Change>> {
        let files = files_of(range)?;
        let changes = self.seen.add(&files, self.pace.max_age_ms);
        if let Some(cleaner) = &mut self.cleaner {
            cleaner.note(batches_of(&range.end), files);
        }
        while self.waiting.pop_front_if(|file| !self.seen.is_new(file)).is_some() {}
        Ok(changes)
    }

    fn acknowledge(&mut self, position: &Position) -> Option<Chore> {
        self.cleaner.as_mut()?.clean(batches_of(position))
    }

    fn backlog(&self, _position: &Position) -> Backlog {
        Backlog::of_files(self.waiting.iter().map(|file| file.size))
    }
}
