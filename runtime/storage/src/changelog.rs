//! A file of puts and deletes, in one section for each key group that changed. It does no I/O.
//!
//! ```text
//! file     "RWCL", version: u32, sections: u32, index, CRC-32 of all that: u32, then each section's changes
//! index    for each section: key group: u16, length: u64, CRC-32 of its changes: u32
//! change   varint length of the key, the key, varint tag, the due time: i64 if the tag is odd, the value
//! tag      halved, it is 0 for a delete, and else 1 + the value's length
//! ```
//!
//! Fixed-width numbers are little-endian. A later change of a key replaces an earlier one.

use std::ops::Range;

use rillway_core::entries::{Due, Entry};
use rillway_core::key_group::{KeyGroup, KeyGroups};
use rillway_core::{Error, Result, short_copy, varint};
use rillway_crds::KEY_GROUPS;

const MAGIC: &[u8; 4] = b"RWCL";
const VERSION: u32 = 1;
const INDEX_ENTRY_BYTES: usize = 14;
pub const MOST_HEADER_BYTES: u64 = (16 + KEY_GROUPS * INDEX_ENTRY_BYTES) as u64;

/// A put, or with no value a delete.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Logged<'a> {
    pub key: &'a [u8],
    pub value: Option<&'a [u8]>,
    pub due: Due,
}

impl<'a> Logged<'a> {
    pub fn entry(self, group: KeyGroup) -> Option<Entry<'a>> {
        Some(Entry { group, key: self.key, value: self.value?, due: self.due })
    }
}

/// A finished file, with what a record says of it.
pub struct Changelog {
    pub bytes: Vec<u8>,
    /// From the first that has a section to the last.
    pub key_groups: KeyGroups,
    pub checksum: u32,
    pub changes: u64,
    /// The latest of its changes'.
    pub due: Due,
}

pub struct ChangelogWriter {
    groups: KeyGroups,
    sections: Vec<Vec<u8>>,
    changes: u64,
    bytes: usize,
    due: Due,
}

impl ChangelogWriter {
    pub fn new(groups: KeyGroups) -> Self {
        let sections = groups.iter().map(|_| Vec::new()).collect();
        Self { groups, sections, changes: 0, bytes: 0, due: Due(i64::MIN) }
    }

    /// `group` is one of the writer's.
    #[inline]
    pub fn push(&mut self, group: KeyGroup, Logged { key, value, due }: Logged) {
        let section = &mut self.sections[usize::from(group.0 - self.groups.start)];
        let before = section.len();
        let tag = value.map_or(0, |value| value.len() + 1) << 1 | usize::from(!due.is_never());
        let (time, value) = (due.0.to_le_bytes(), value.unwrap_or_default());
        let time: &[u8] = if due.is_never() { &[] } else { &time };
        if key.len() | tag < 0x80 {
            short_copy::append(section, [&[key.len() as u8], key, &[tag as u8], time, value]);
        } else {
            varint::write(section, key.len());
            section.extend_from_slice(key);
            varint::write(section, tag);
            short_copy::append(section, [time, value]);
        }
        self.bytes += section.len() - before;
        self.changes += 1;
        self.due = self.due.max(due);
    }

    /// Adds about so many changes as they are encoded, of which none is due after `due`.
    pub fn extend(&mut self, group: KeyGroup, encoded: &[u8], changes: u64, due: Due) {
        self.sections[usize::from(group.0 - self.groups.start)].extend_from_slice(encoded);
        (self.bytes, self.changes, self.due) =
            (self.bytes + encoded.len(), self.changes + changes, self.due.max(due));
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Returns the file unless nothing changed, and leaves the writer empty.
    pub fn finish(&mut self) -> Option<Changelog> {
        (self.changes > 0).then_some(())?;
        let (changes, bytes) = (std::mem::take(&mut self.changes), std::mem::take(&mut self.bytes));
        let due = std::mem::replace(&mut self.due, Due(i64::MIN));
        let sections: Vec<_> =
            self.groups.iter().zip(&self.sections).filter(|(_, section)| !section.is_empty()).collect();
        let key_groups = KeyGroups { start: sections.first()?.0.0, end: sections.last()?.0.0 + 1 };
        let mut file = Vec::with_capacity(bytes + sections.len() * INDEX_ENTRY_BYTES + 16);
        file.extend(MAGIC);
        file.extend(VERSION.to_le_bytes());
        file.extend((sections.len() as u32).to_le_bytes());
        for (group, section) in &sections {
            file.extend(group.0.to_le_bytes());
            file.extend((section.len() as u64).to_le_bytes());
            file.extend(crc32fast::hash(section).to_le_bytes());
        }
        let checksum = crc32fast::hash(&file);
        file.extend(checksum.to_le_bytes());
        sections.into_iter().for_each(|(_, section)| file.extend_from_slice(section));
        // Each keeps the room for an even share, so that a steady stream allocates nothing.
        let share = 2 * bytes / self.sections.len();
        for section in &mut self.sections {
            section.clear();
            if section.capacity() > 2 * share {
                *section = Vec::new();
            }
        }
        Some(Changelog { bytes: file, key_groups, checksum, changes, due })
    }
}

pub struct Header {
    /// It covers the checksums of all sections.
    pub checksum: u32,
    pub sections: Vec<Section>,
}

pub struct Section {
    pub group: KeyGroup,
    /// Within the file.
    pub bytes: Range<u64>,
    pub checksum: u32,
}

pub fn damaged() -> Error {
    Error::damaged("it is damaged: it is cut short, or a checksum does not match. Put back a good copy.")
}

/// `start` is the whole file, or at least [`MOST_HEADER_BYTES`] of it.
pub fn read_header(start: &[u8]) -> Result<Header> {
    let mut rest = start;
    if take(&mut rest) != Some(*MAGIC) {
        return Err(damaged());
    }
    let version = take(&mut rest).map(u32::from_le_bytes).ok_or_else(damaged)?;
    if version != VERSION {
        return Err(Error::damaged(format!(
            "it has format {version}, and this Rillway reads format {VERSION}. Use the release that wrote it, or a later one."
        )));
    }
    let mut read = || {
        let count = u32::from_le_bytes(take(&mut rest)?) as usize;
        let mut index = rest.split_off(..count * INDEX_ENTRY_BYTES)?;
        let checksum = crc32fast::hash(&start[..start.len() - rest.len()]);
        (u32::from_le_bytes(take(&mut rest)?) == checksum).then_some(())?;
        let mut end = (start.len() - rest.len()) as u64;
        let section = |_| {
            let (group, start) = (KeyGroup(u16::from_le_bytes(take(&mut index)?)), end);
            end = start.checked_add(u64::from_le_bytes(take(&mut index)?))?;
            Some(Section { group, bytes: start..end, checksum: u32::from_le_bytes(take(&mut index)?) })
        };
        Some(Header { checksum, sections: (0..count).map(section).collect::<Option<_>>()? })
    };
    read().ok_or_else(damaged)
}

/// Reads the first change of a section, or of several that follow one another.
#[inline]
pub fn read_change<'a>(section: &mut &'a [u8]) -> Option<Logged<'a>> {
    let length = varint::read(section)?;
    let key = section.split_off(..length)?;
    let tag = varint::read(section)?;
    let due = if tag & 1 == 1 { Due(i64::from_le_bytes(take(section)?)) } else { Due::NEVER };
    let value = match (tag >> 1).checked_sub(1) {
        Some(length) => Some(section.split_off(..length)?),
        None => None,
    };
    Some(Logged { key, value, due })
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}
