//! Merges a stretch of one task's files into fewer, in the background. This bounds both the time of a restore and
//! the list of files in a record. It reads the store and not the task, so the stream never waits for it.

use rillway_core::Result;
use rillway_core::key_group::KeyGroups;
use rillway_core::waiter::Waiter;
use serde::{Deserialize, Serialize};

use crate::budget::{Budget, LARGE_FILE_BYTES, MOST_FILE_BYTES};
use crate::contents::{Contents, StateFile};
use crate::journal::{Journal, Sealed};
use crate::location::Location;
use crate::replay::{each_group, replay};
use crate::upload::Uploader;

/// So many small files at the end of the list are merged.
const MOST_SMALL_FILES: usize = 16;
/// A file is small if it holds less than this part of them all, within these bounds. Below the first, fetching it
/// takes only the store's latency. Merging others would send the state again, to shorten a list that is short.
const SMALL_SHARE: u64 = 64;
const SMALL_BYTES: (u64, u64) = (256 << 10, LARGE_FILE_BYTES as u64);
/// All files are merged when they hold so many changes for each live entry, unless they are small anyway.
const MOST_CHANGES_PER_ENTRY: u64 = 3;
const LEAST_WASTEFUL_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub groups: KeyGroups,
    /// The files to merge, with the horizon of the record that named them.
    pub stretch: Contents,
    /// Whether no earlier file counts for these groups, so that deletes have nothing left to delete.
    pub is_whole: bool,
    /// Whether nearly all changes still count, so that they are copied without being read.
    pub is_lean: bool,
}

impl Snapshot {
    /// `settled` is how many changes the last whole snapshot of these groups left. It matters where they hold more
    /// than their share of the entries.
    pub fn choose(contents: &Contents, groups: KeyGroups, settled: u64) -> Option<Self> {
        let mut stretch = contents.of(groups);
        let changes: u64 = stretch.files.iter().map(|file| file.changes).sum();
        let is_wasteful = changes > (MOST_CHANGES_PER_ENTRY * stretch.entries).max(settled * 3 / 2)
            && stretch.bytes() >= LEAST_WASTEFUL_BYTES;
        let is_lean = changes <= stretch.entries * 5 / 4;
        let start = if is_wasteful { 0 } else { start_of_small_files(&stretch.files)? };
        stretch.files.drain(..start);
        Some(Self { groups, stretch, is_whole: start == 0, is_lean })
    }

    /// Blocks until the files that replace the stretch are durable.
    pub fn write(
        &self,
        location: &Location,
        run: u64,
        waiter: &Waiter,
        budget: &Budget,
    ) -> Result<Vec<StateFile>> {
        let uploader = Uploader::new(location, waiter.clone(), budget.uploads().min(2 * MOST_FILE_BYTES));
        let mut journal = Journal::new(run, self.groups, MOST_FILE_BYTES, uploader);
        let (location, files, means) =
            (&location.patient(), &self.stretch.files, (waiter, budget.uploads().min(8 * MOST_FILE_BYTES)));
        if self.is_lean {
            let due = files.iter().map(|file| file.due).max().unwrap_or_default();
            let changes: u64 = files.iter().map(|file| file.changes).sum();
            each_group(location, files, means, |group, encoded, share| {
                journal.extend(group, encoded, (changes as f64 * share).ceil() as u64, due)
            })?;
        } else {
            replay(location, &self.stretch, means, |group, change| {
                if self.is_whole && change.value.is_none() { Ok(()) } else { journal.push(group, change) }
            })?;
        }
        let Sealed { files, uploads } = journal.seal()?;
        waiter.wait(uploads.finish())??;
        Ok(files)
    }
}

/// A file that outweighs all later ones is left out, so that each byte is merged only a few times.
fn start_of_small_files(files: &[StateFile]) -> Option<usize> {
    let small =
        (files.iter().map(|file| file.bytes).sum::<u64>() / SMALL_SHARE).clamp(SMALL_BYTES.0, SMALL_BYTES.1);
    let mut start = files.iter().rposition(|file| file.bytes >= small).map_or(0, |large| large + 1);
    (files.len() - start >= MOST_SMALL_FILES).then_some(())?;
    let outweighs =
        |place: usize| files[place].bytes > files[place + 1..].iter().map(|file| file.bytes).sum();
    while files.len() - start > MOST_SMALL_FILES / 2 && outweighs(start) {
        start += 1;
    }
    Some(start)
}
