//! Reads a state's files back, and finds the last change of each key. Restores and snapshots both start here.
//!
//! Each file is fetched once, into memory or, if they are large, into a spool on disk. They are then read one key
//! group at a time, so memory holds a thousandth of the state.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::BuildHasher;
use std::io::Write;
use std::os::unix::fs::FileExt;

use bytes::Bytes;
use futures::{StreamExt, stream};
use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};
use rillway_core::key_group::KeyGroup;
use rillway_core::waiter::{Waiter, joined};
use rillway_core::{Error, Result};

use crate::changelog::{self, Logged};
use crate::contents::{Contents, StateFile};
use crate::disk::disk_failed;
use crate::download::{Started, fetch_rest, fetch_start};
use crate::location::Location;

const MOST_FETCHES: usize = 32;

/// Visits the changes that no later one replaces and that have not ended, by rising key group. It blocks.
pub fn replay(
    location: &Location,
    contents: &Contents,
    means: (&Waiter, usize),
    mut visit: impl FnMut(KeyGroup, Logged) -> Result<()>,
) -> Result<()> {
    let (mut places, hasher) = (HashTable::new(), DefaultHashBuilder::default());
    each_group(location, &contents.files, means, |group, mut changes, _| {
        places.clear();
        let mut latest = Vec::<Logged>::new();
        while !changes.is_empty() {
            let change =
                changelog::read_change(&mut changes).ok_or_else(|| changelog::damaged().at(location))?;
            if contents.has_ended(change.due) {
                continue;
            }
            let hash = hasher.hash_one(change.key);
            let is_key = |(known, place): &(u64, usize)| *known == hash && latest[*place].key == change.key;
            match places.entry(hash, is_key, |(known, _)| *known) {
                Entry::Occupied(known) => latest[known.get().1] = change,
                Entry::Vacant(vacant) => {
                    vacant.insert((hash, latest.len()));
                    latest.push(change);
                }
            }
        }
        latest.into_iter().try_for_each(|change| visit(group, change))
    })
}

/// Visits all of each key group's changes, as they are encoded, with their share of all. The files being fetched
/// take `memory` at most.
pub(crate) fn each_group(
    location: &Location,
    files: &[StateFile],
    (waiter, memory): (&Waiter, usize),
    mut visit: impl FnMut(KeyGroup, &[u8], f64) -> Result<()>,
) -> Result<()> {
    let (mut spool, mut bytes) = (Spool::fill(location, files, waiter, memory)?, Vec::new());
    while let Some((group, sections)) = spool.sections.pop_first() {
        waiter.check()?;
        bytes.clear();
        sections.iter().try_for_each(|section| spool.read(section, &mut bytes))?;
        visit(group, &bytes, bytes.len() as f64 / spool.bytes as f64)?;
    }
    Ok(())
}

struct Spool {
    file: Option<File>,
    bytes: u64,
    /// By group, oldest first.
    sections: BTreeMap<KeyGroup, Vec<Spooled>>,
}

enum Spooled {
    InMemory(Bytes),
    OnDisk { offset: u64, length: usize },
}

impl Spool {
    fn fill(location: &Location, files: &[StateFile], waiter: &Waiter, memory: usize) -> Result<Self> {
        let sizes = || files.iter().map(|file| file.bytes as usize);
        let file = (sizes().sum::<usize>() > memory / 2)
            .then(tempfile::tempfile)
            .transpose()
            .map_err(disk_failed)?;
        let mut spool = Self { file, bytes: 0, sections: BTreeMap::new() };
        let start = |file: &StateFile| joined(waiter.spawn(fetch_start(location.clone(), file.clone())));
        let finish = |started: Result<Started>| {
            let location = location.clone();
            joined(waiter.spawn(async move { fetch_rest(&location, started?).await }))
        };
        let at_once = (memory / sizes().fold(1, usize::max)).clamp(2, MOST_FETCHES);
        let fetches = stream::iter(files).map(start).buffered(MOST_FETCHES).map(finish).buffered(at_once);
        let mut fetches = std::pin::pin!(fetches);
        while let Some(fetched) = waiter.wait(fetches.next())? {
            let (mut bytes, sections) = fetched?;
            spool.file.as_mut().map_or(Ok(()), |file| file.write_all(&bytes)).map_err(disk_failed)?;
            for section in sections {
                let length = (section.bytes.end - section.bytes.start) as usize;
                let spooled = match spool.file {
                    None => Spooled::InMemory(bytes.split_to(length)),
                    Some(_) => Spooled::OnDisk { offset: spool.bytes, length },
                };
                spool.bytes += length as u64;
                spool.sections.entry(section.group).or_default().push(spooled);
            }
        }
        Ok(spool)
    }

    fn read(&self, section: &Spooled, into: &mut Vec<u8>) -> Result<()> {
        match (section, &self.file) {
            (Spooled::InMemory(bytes), _) => into.extend_from_slice(bytes),
            (Spooled::OnDisk { offset, length }, Some(file)) => {
                let start = into.len();
                into.resize(start + length, 0);
                file.read_exact_at(&mut into[start..], *offset).map_err(disk_failed)?;
            }
            (Spooled::OnDisk { .. }, None) => return Err(Error::internal("a spool has no file")),
        }
        Ok(())
    }
}
