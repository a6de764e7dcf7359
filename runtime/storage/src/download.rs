//! Fetches a state's file, and checks that it is the one that a record names.

use std::ops::Range;

use bytes::Bytes;
use rillway_core::{Error, Result};

use crate::changelog::{self, MOST_HEADER_BYTES, Section};
use crate::contents::StateFile;
use crate::location::Location;

/// A smaller file is fetched whole, since a second request would take longer than its other groups do.
const LEAST_SPLIT_BYTES: u64 = 512 << 10;

/// A file with its first bytes, which are all of it or hold its header.
pub type Started = (StateFile, Bytes);

pub async fn fetch_start(location: Location, file: StateFile) -> Result<Started> {
    let first = (file.bytes >= LEAST_SPLIT_BYTES).then_some(0..MOST_HEADER_BYTES);
    fetch_checked(&location, &file, first).await.map(|start| (file, start))
}

/// The sections for which the file counts, checked, and their bytes.
pub async fn fetch_rest(location: &Location, (file, start): Started) -> Result<(Bytes, Vec<Section>)> {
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
pub async fn fetch_whole(location: &Location, file: &StateFile) -> Result<Bytes> {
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
