//! Decides which files each batch reads: all of one version at first, and then those that each commit adds.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use rillway_core::source::{Backlog, Limit, Offset, Position, Range, SourceCoordinator};
use rillway_core::{Error, Result};

use super::log::{Changes, DataFile, Log};
use super::schema::read_columns;
use crate::files::Quota;

#[derive(Clone, Copy)]
pub enum Start {
    /// All rows of the latest version.
    Snapshot,
    /// These three begin with a commit's own rows.
    Version(u64),
    Millis(i64),
    Latest,
}

#[derive(Clone)]
pub struct Reading {
    pub log: Arc<Log>,
    pub schema: SchemaRef,
    pub start: Start,
    pub quota: Quota,
    pub skips_changes: bool,
    pub skips_deletes: bool,
}

/// A position.
#[derive(Clone, PartialEq, Eq)]
pub struct Place {
    pub table_id: String,
    pub version: u64,
    /// How many of its files have been read.
    pub index: usize,
    /// Whether those are all of the version's, and not just what it added.
    pub is_snapshot: bool,
}

impl Place {
    pub fn of(position: &Position) -> Result<Self> {
        let number = |name| position.get(name).and_then(|offset: &Offset| u64::try_from(offset.next).ok());
        let place = || {
            let table_id = position.get("version")?.bookmark.clone()?;
            Some(Self {
                table_id,
                version: number("version")?,
                index: number("index")? as usize,
                is_snapshot: number("snapshot")? > 0,
            })
        };
        place().ok_or_else(|| Error::damaged("the checkpoint's position is none in a Delta table"))
    }

    fn position(&self) -> Position {
        let version = Offset { next: self.version as i64, bookmark: Some(self.table_id.clone()) };
        let entries = [
            ("version", version),
            ("index", Offset::at(self.index as i64)),
            ("snapshot", Offset::at(self.is_snapshot.into())),
        ];
        entries.into_iter().map(|(name, offset)| (name.to_owned(), offset)).collect()
    }
}

pub struct Coordinator {
    reading: Reading,
    /// Versions that follow one another, each with its files. The first may have been read in part.
    waiting: VecDeque<(u64, Vec<DataFile>)>,
    /// The version after those changes rows.
    is_blocked: bool,
}

impl Coordinator {
    pub fn new(reading: Reading) -> Self {
        Self { reading, waiting: VecDeque::new(), is_blocked: false }
    }

    fn unread(&self, place: &Place) -> impl Iterator<Item = (u64, usize, &DataFile)> {
        let files = self.waiting.iter().flat_map(|(version, files)| {
            files.iter().enumerate().map(|(index, file)| (*version, index, file))
        });
        let first = (place.version, place.index);
        files.filter(move |(version, index, _)| (*version, *index) >= first)
    }
}

impl Reading {
    fn first_place(&self) -> Result<Place> {
        let snapshot = self.log.require_latest()?;
        let (latest, table_id) =
            (snapshot.version(), snapshot.table_configuration().metadata().id().to_owned());
        let version = match self.start {
            Start::Snapshot => latest,
            Start::Latest => latest + 1,
            Start::Version(version) if version <= latest + 1 => version,
            Start::Version(_) => return Err(self.log.ends_before("startingVersion", latest)),
            Start::Millis(millis) => self
                .log
                .first_version_since(&snapshot, millis)?
                .ok_or_else(|| self.log.ends_before("startingTimestamp", latest))?,
        };
        Ok(Place { table_id, version, index: 0, is_snapshot: matches!(self.start, Start::Snapshot) })
    }

    /// The changes of each version from `first` on. A place in a snapshot has all that version's files added.
    fn changes_from(&self, place: &Place, mut first: u64) -> Result<Vec<Changes>> {
        let (log, snapshot, mut all) = (&self.log, self.log.require_latest()?, Vec::new());
        if snapshot.table_configuration().metadata().id() != place.table_id || snapshot.version() + 1 < first
        {
            return Err(log.misfit(
                "it has been deleted and made anew. Start over with `checkpoint.restore`.".to_owned(),
            ));
        }
        read_columns(&snapshot.schema(), &self.schema).map_err(|problem| log.misfit(problem))?;
        if place.is_snapshot && first == place.version {
            all.push(Changes { added: log.files(log.at(first)?)?, removes: false });
            first += 1;
        }
        if first <= snapshot.version() {
            all.extend(log.changes(first..=snapshot.version())?);
        }
        Ok(all)
    }
}

#[async_trait]
impl SourceCoordinator for Coordinator {
    async fn initial_position(&mut self) -> Result<Position> {
        let reading = self.reading.clone();
        Ok(self.reading.log.off_runtime(move |_| reading.first_place()).await?.position())
    }

    async fn refresh(&mut self, position: &Position) -> Result<()> {
        let (place, reading) = (Place::of(position)?, self.reading.clone());
        self.waiting.retain(|(version, _)| *version >= place.version);
        if self.is_blocked {
            return Ok(());
        }
        let first = self.waiting.back().map_or(place.version, |(last, _)| last + 1);
        let all = self.reading.log.off_runtime(move |_| reading.changes_from(&place, first)).await?;
        for (version, Changes { added, removes }) in (first..).zip(all) {
            self.is_blocked =
                removes && !self.reading.skips_changes && !(self.reading.skips_deletes && added.is_empty());
            if self.is_blocked {
                break;
            }
            self.waiting.push_back((version, if removes { Vec::new() } else { added }));
        }
        Ok(())
    }

    fn next_range(&mut self, position: &Position, limit: Limit) -> Result<Option<Range>> {
        let start = Place::of(position)?;
        let Some(last) = self.waiting.back().map(|(last, _)| *last).filter(|last| *last >= start.version)
        else {
            let problem = format!(
                "its version {} updates or deletes rows, and the source reads only appends. To pass over such commits, set \
                 `skipChangeCommits`, or `ignoreDeletes` for those that drop whole files.",
                start.version
            );
            return if self.is_blocked { Err(self.reading.log.misfit(problem)) } else { Ok(None) };
        };
        let count = self.reading.quota.take(self.unread(&start).map(|(.., file)| file.size), limit);
        let files: Vec<&DataFile> = self.unread(&start).take(count).map(|(.., file)| file).collect();
        let (version, index) =
            self.unread(&start).nth(count).map_or((last + 1, 0), |(version, index, _)| (version, index));
        let end = Place {
            version,
            index,
            is_snapshot: start.is_snapshot && version == start.version,
            ..start.clone()
        };
        Ok(Some(Range {
            start: position.clone(),
            end: end.position(),
            detail: serde_json::json!({"files": files}),
        }))
    }

    fn backlog(&self, position: &Position) -> Backlog {
        let place = Place::of(position);
        Backlog::of_files(place.iter().flat_map(|place| self.unread(place)).map(|(.., file)| file.size))
    }
}
