//! The files that make up one state, and how that list changes. It is part of the record's format.

use rillway_core::entries::Due;
use rillway_core::key_group::KeyGroups;
use rillway_core::operator::Watermark;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::changelog::Changelog;

pub(crate) const DATA: &str = "data";
pub(crate) const STAGED: &str = ".rows";

/// Replaying the files in order, each for its key groups, gives the state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contents {
    /// How many live.
    pub entries: u64,
    /// An entry that was due by then has ended, though no file says so.
    pub horizon: Option<Watermark>,
    pub files: Vec<StateFile>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct StateFile {
    /// From the checkpoint's folder: `data/<run>/<unique>.changelog`.
    pub path: String,
    /// The groups for which the file still counts. It may hold others.
    pub key_groups: KeyGroups,
    pub bytes: u64,
    /// Its header's, which covers the checksums of all its sections.
    pub checksum: u32,
    /// About how many it has for those groups.
    pub changes: u64,
    /// The latest of its changes'.
    #[serde(default, skip_serializing_if = "Due::is_never")]
    pub due: Due,
}

impl StateFile {
    /// The name is unique, so no two writers ever meet, and the file counts only once a record names it.
    pub fn new(run: u64, changelog: &Changelog) -> Self {
        let Changelog { key_groups, checksum, changes, due, .. } = *changelog;
        Self { path: new_path(run), key_groups, bytes: changelog.bytes.len() as u64, checksum, changes, due }
    }

    /// `groups` are among its own.
    fn clipped(&self, groups: KeyGroups) -> Self {
        let changes = (self.changes as f64 * groups.share() / self.key_groups.share()).ceil() as u64;
        Self { key_groups: groups, changes, ..self.clone() }
    }
}

/// For rows that wait there until their sink has published them, and deletes them.
pub fn new_staged_path(run: u64) -> String {
    format!("{DATA}/{run}/{}{STAGED}", Uuid::new_v4().simple())
}

pub(crate) fn new_path(run: u64) -> String {
    format!("{DATA}/{run}/{}.changelog", Uuid::new_v4().simple())
}

impl Contents {
    /// What counts for these groups.
    #[must_use]
    pub fn of(&self, groups: KeyGroups) -> Self {
        let clip = |file: &StateFile| Some(file.clipped(file.key_groups.intersection(groups)?));
        let entries = (self.entries as f64 * groups.share()) as u64;
        Self { entries, horizon: self.horizon, files: self.files.iter().filter_map(clip).collect() }
    }

    pub fn has_ended(&self, due: Due) -> bool {
        self.horizon.is_some_and(|horizon| due.has_come(horizon))
    }

    /// An earlier change of a key is due no later than the one that replaced it, so none comes back.
    pub fn drop_ended_files(&mut self) {
        self.files = self.files.iter().filter(|file| !self.has_ended(file.due)).cloned().collect();
    }

    /// Puts `new` in the place of `old`, which were all the files of a stretch that counted for `groups`.
    pub fn replace(&mut self, groups: KeyGroups, old: &[StateFile], new: Vec<StateFile>) {
        let mut new = Some(new);
        for file in std::mem::take(&mut self.files) {
            if file.key_groups.intersection(groups).is_some() && old.iter().any(|old| old.path == file.path) {
                self.files.extend(file.key_groups.without(groups).map(|rest| file.clipped(rest)));
                self.files.extend(new.take().into_iter().flatten());
            } else {
                self.files.push(file);
            }
        }
    }

    /// In the store, where a file that is listed twice is once.
    pub fn bytes(&self) -> u64 {
        let files: std::collections::BTreeMap<_, _> =
            self.files.iter().map(|file| (&file.path, file.bytes)).collect();
        files.values().sum()
    }
}
