use rillway_core::ErrorKind;
use rillway_core::entries::Due;
use rillway_core::key_group::{KeyGroup, KeyGroups};
use rillway_core::operator::Watermark;
use rillway_storage::changelog::{Changelog, ChangelogWriter, Logged};
use rillway_storage::contents::{Contents, StateFile};

use crate::support::{in_memory, read, waiter};

fn sample() -> Changelog {
    let mut writer = ChangelogWriter::new(KeyGroups { start: 4, end: 9 });
    writer.push(KeyGroup(7), Logged { key: b"k", value: Some(b"v"), due: Due(258) });
    writer.push(KeyGroup(7), Logged { key: b"d", value: None, due: Due::NEVER });
    writer.finish().unwrap()
}

/// Reads `bytes` in the place of the changelog.
fn read_as(changelog: &Changelog, bytes: &[u8], horizon: i64) -> rillway_core::Result<usize> {
    let (location, file) = (in_memory(), StateFile::new(1, changelog));
    waiter().wait(location.put(&file.path, bytes.to_vec().into())).unwrap().unwrap();
    let contents = Contents { entries: 1, horizon: Some(Watermark(horizon)), files: vec![file] };
    read(&location, &contents).map(|entries| entries.len())
}

/// Checkpoints hold these bytes.
#[test]
fn the_layout_never_changes() {
    let section = [&b"\x01k\x05\x02\x01\0\0\0\0\0\0v"[..], b"\x01d\0"].concat();
    let index = [&b"\x07\0\x0f\0\0\0\0\0\0\0"[..], &crc32fast::hash(&section).to_le_bytes()].concat();
    let header = [&b"RWCL\x01\0\0\0\x01\0\0\0"[..], &index].concat();
    assert_eq!(sample().bytes, [&header[..], &crc32fast::hash(&header).to_le_bytes(), &section].concat());
}

#[test]
fn an_entry_ends_when_the_horizon_reaches_it() {
    let file = sample();
    assert_eq!([257, 258].map(|horizon| read_as(&file, &file.bytes, horizon).unwrap()), [1, 0]);
    assert_eq!([-1001, -1000, -1, 0, 1, 1000].map(|micros| Due::at(micros).0), [-1, -1, 0, 0, 1, 1]);
}

#[test]
fn any_flipped_bit_or_lost_byte_is_noticed_and_named() {
    let file = sample();
    let is_refused = |bytes: &[u8]| {
        read_as(&file, bytes, 0).is_err_and(|error| {
            error.kind() == ErrorKind::DamagedCheckpoint && error.to_string().contains("q/data/1/")
        })
    };
    for index in 0..file.bytes.len() {
        assert!(is_refused(&file.bytes[..index]));
        for bit in 0..8 {
            let mut damaged = file.bytes.clone();
            damaged[index] ^= 1 << bit;
            assert!(is_refused(&damaged), "byte {index}, bit {bit}");
        }
    }
}

#[test]
fn a_large_file_is_checked_too_though_it_is_read_in_ranges() {
    let mut writer = ChangelogWriter::new(KeyGroups::ALL);
    writer.push(KeyGroup(0), Logged { key: b"k", value: Some(&vec![7; 2 << 20]), due: Due::NEVER });
    let file = writer.finish().unwrap();
    assert_eq!(read_as(&file, &file.bytes, 0), Ok(1));
    let mut flipped = file.bytes.clone();
    flipped[1 << 20] ^= 1;
    for damaged in [&flipped[..], &file.bytes[..100], &[]] {
        assert_eq!(read_as(&file, damaged, 0).unwrap_err().kind(), ErrorKind::DamagedCheckpoint);
    }
}

#[test]
fn a_later_format_is_named() {
    let file = sample();
    let later = [b"RWCL\x02", &file.bytes[5..]].concat();
    assert!(read_as(&file, &later, 0).unwrap_err().to_string().contains("it has format 2"));
}
