//! The driver's side of each source that the query reads: its coordinator, and its state such as seen files.

use rillway_core::Result;
use rillway_core::entries::Due;
use rillway_core::key_group::{KeyGroup, KeyGroups};
use rillway_core::source::{Position, Range, SourceCoordinator};
use rillway_core::state::Change;
use rillway_core::waiter::Waiter;
use rillway_storage::changelog::{ChangelogWriter, Logged};
use rillway_storage::contents::{Contents, StateFile};
use rillway_storage::location::Location;
use rillway_storage::record::{Record, SourceRecord};
use rillway_storage::replay::replay;
use tokio::task::JoinHandle;

use super::ledger::Ledger;
use crate::query::Query;

/// For the files of a source's state while they are read.
const REPLAY_BYTES: usize = 64 << 20;

pub struct Input {
    /// Among the manifest's sources.
    pub index: usize,
    pub tasks: usize,
    pub coordinator: Box<dyn SourceCoordinator>,
    /// Of a source that names no ranges: the last batch for which a task has input waiting.
    pub waits_for: Option<u64>,
    /// What is done about a commit, and a later commit that waits for it.
    chore: Option<JoinHandle<Option<()>>>,
    unacknowledged: Option<Position>,
    /// About how many its state has: a put counts as a new one.
    entries: u64,
    unsaved: ChangelogWriter,
}

impl Input {
    /// Restores a source, or starts it and enters it in the record.
    pub async fn open(query: &Query, index: usize, tasks: usize, record: &mut Record) -> Result<Self> {
        let source = &query.sources[index];
        let stored = record.sources.get(&source.name).map(|stored| stored.contents.clone());
        let state =
            read_state(query.require_checkpoint()?.clone(), stored.clone().unwrap_or_default()).await?;
        let entries = state.len() as u64;
        let mut coordinator = source.connector.coordinator(state).await?;
        if stored.is_none() {
            let started = SourceRecord {
                format: source.format.clone(),
                identity: source.connector.identity(),
                position: coordinator.initial_position().await?,
                contents: Contents::default(),
            };
            record.sources.insert(source.name.clone(), started);
        }
        Ok(Self {
            index,
            tasks,
            coordinator,
            waits_for: None,
            chore: None,
            unacknowledged: None,
            entries,
            unsaved: ChangelogWriter::new(KeyGroups::ALL),
        })
    }

    /// Counts a range as read, from the next barrier on.
    pub fn consume(&mut self, range: &Range) -> Result<()> {
        for Change { key, value } in self.coordinator.consume(range)? {
            self.entries = self.entries.saturating_add_signed(if value.is_some() { 1 } else { -1 });
            self.unsaved
                .push(KeyGroup::of(&key), Logged { key: &key, value: value.as_deref(), due: Due::NEVER });
        }
        Ok(())
    }

    /// `position` is the end of the last range that was consumed.
    pub fn enter(&self, position: Position, ledger: &mut Ledger) {
        ledger.move_source(self.index, position);
        ledger.count_source_entries(self.index, self.entries);
    }

    pub fn note_commit(&mut self, position: Position, waiter: &Waiter) {
        self.unacknowledged = Some(position);
        self.acknowledge(waiter);
    }

    /// Starts the source's chore for the last commit, unless an earlier one is still at work.
    pub fn acknowledge(&mut self, waiter: &Waiter) {
        if self.chore.as_ref().is_none_or(JoinHandle::is_finished)
            && let Some(position) = self.unacknowledged.take()
        {
            self.chore = self.coordinator.acknowledge(&position).map(|chore| {
                waiter.spawn(async { chore.await.unwrap_or_else(|error| tracing::warn!("{error}")) })
            });
        }
    }

    pub async fn finish_chores(&mut self, waiter: &Waiter) {
        while let Some(chore) = self.chore.take() {
            let _ = chore.await;
            self.acknowledge(waiter);
        }
    }

    /// The file of the changes since the last time, if there were any, and its bytes.
    pub fn seal(&mut self, run: u64) -> Option<(StateFile, Vec<u8>)> {
        self.unsaved.finish().map(|changelog| (StateFile::new(run, &changelog), changelog.bytes))
    }
}

async fn read_state(location: Location, contents: Contents) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
    Waiter::off_runtime(move |waiter| {
        let mut state = Vec::new();
        replay(&location, &contents, (&waiter, REPLAY_BYTES), |_, Logged { key, value, .. }| {
            state.extend(value.map(|value| (key.to_vec(), value.to_vec())));
            Ok(())
        })?;
        Ok(state)
    })
    .await
}
