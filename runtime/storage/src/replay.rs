//! Reads a state's files back, and finds the last change of each key. Restores and snapshots both start here.
//!
//! Each file is fetched once, into memory or, if they are large, into a spool on disk. They are then read one key
//! group at a time, so memory holds a thousandth of the state.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::BuildHasher;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use bytes::Bytes;
use futures::{StreamExt, stream};
use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};
use rillway_core::key_group::KeyGroup;
use rillway_core::waiter::{Waiter, joined};
use rillway_core::{Error, Result};

use crate::changelog::{self, Logged, MOST_HEADER_BYTES, Section};
use crate::contents::{Contents, StateFile};
use crate::disk::disk_failed;
use crate::location::Location;

const MOST_FETCHES: usize = 32;
/// A smaller file is fetched whole, since a second request would take longer than its other groups do.
const LEAST_SPLIT_BYTES: u64 = 512 << 10;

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

/// A file with its first bytes, which are all of it or hold its header.
type Started = (StateFile, Bytes);

async fn fetch_start(location: Location, file: StateFile) -> Result<Started> {
    let first = (file.bytes >= LEAST_SPLIT_BYTES).then_some(0..MOST_HEADER_BYTES);
    fetch_checked(&location, &file, first).await.map(|start| (file, start))
}

/// The sections for which the file counts, checked, and their bytes.
async fn fetch_rest(location: &Location, (file, start): Started) -> Result<(Bytes, Vec<Section>)> {
    let mut sections = sections_of(location, &file, &start)?;
    sections.retain(|section| file.key_groups.contains(section.group));
    let Some((first, last)) = sections.first().zip(sections.last()) else { return Ok(Default::default()) };
    let wanted = first.bytes.start..last.bytes.end;
    let bytes = match wanted.end <= start.len() as u64 {
        true => start.slice(wanted.start as usize..wanted.end as usize),
        false => fetch_checked(location, &file, Some(wanted.clone())).await?,
    };
    check_sections(location, &file, &sections, &bytes, wanted.start)?;
    Ok((bytes, sections))
}

/// All of a file, checked.
pub(crate) async fn fetch_whole(location: &Location, file: &StateFile) -> Result<Bytes> {
    let bytes = fetch_checked(location, file, None).await?;
    check_sections(location, file, &sections_of(location, file, &bytes)?, &bytes, 0)?;
    Ok(bytes)
}

async fn fetch_checked(location: &Location, file: &StateFile, range: Option<Range<u64>>) -> Result<Bytes> {
    match location.fetch_part(&file.path, range).await? {
        Some((bytes, size)) if size == file.bytes => Ok(bytes),
        Some(_) => Err(not_committed(location, file)),
        None => Err(location.missing(&file.path)),
    }
}

fn sections_of(location: &Location, file: &StateFile, start: &[u8]) -> Result<Vec<Section>> {
    let header =
        changelog::read_header(start).map_err(|error| error.at(format_args!("{location}/{}", file.path)))?;
    if header.checksum == file.checksum { Ok(header.sections) } else { Err(not_committed(location, file)) }
}

/// `bytes` start at `offset` in the file.
fn check_sections(
    location: &Location,
    file: &StateFile,
    sections: &[Section],
    bytes: &[u8],
    offset: u64,
) -> Result<()> {
    let is_whole = |section: &Section| {
        let place = (section.bytes.start - offset) as usize..(section.bytes.end - offset) as usize;
        bytes.get(place).map(crc32fast::hash) == Some(section.checksum)
    };
    match sections.iter().all(is_whole) {
        true => Ok(()),
        false => Err(changelog::damaged().at(format_args!("{location}/{}", file.path))),
    }
}

fn not_committed(location: &Location, file: &StateFile) -> Error {
    Error::damaged("it is damaged, or is not the file that was committed. Put back a good copy.")
        .at(format_args!("{location}/{}", file.path))
}
