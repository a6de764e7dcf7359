//! The files that have been read, which are a file source's state.
//!
//! | key | value (big-endian) |
//! | --- | --- |
//! | `f` and the file's path below the root | its modification time in milliseconds, and its size |
//! | `c` | the cutoff: files modified before it are neither remembered nor read |

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use rillway_core::state::Change;
use rillway_core::{Error, Result};

use super::File;

const FILE: u8 = b'f';
const CUTOFF: u8 = b'c';
/// Of a file that Spark has read.
pub const UNKNOWN_SIZE: u64 = u64::MAX;

pub struct Seen {
    sizes: HashMap<Arc<str>, u64>,
    by_time: BTreeSet<(i64, Arc<str>)>,
    cutoff_ms: i64,
}

impl Seen {
    pub fn empty() -> Self {
        Self { sizes: HashMap::new(), by_time: BTreeSet::new(), cutoff_ms: i64::MIN }
    }

    pub fn restore(state: Vec<(Vec<u8>, Vec<u8>)>) -> Result<Self> {
        let mut seen = Self::empty();
        let damaged = || Error::damaged("the checkpoint's list of seen files is damaged");
        for (key, value) in state {
            match (key.as_slice(), value.as_chunks()) {
                ([CUTOFF], ([cutoff], [])) => seen.cutoff_ms = i64::from_be_bytes(*cutoff),
                ([FILE, path @ ..], ([modified, size], [])) => {
                    let path = str::from_utf8(path).map_err(|_| damaged())?;
                    seen.insert(path, i64::from_be_bytes(*modified), u64::from_be_bytes(*size));
                }
                _ => return Err(damaged()),
            }
        }
        Ok(seen)
    }

    pub fn is_new(&self, file: &File) -> bool {
        file.modified_ms >= self.cutoff_ms && !self.sizes.contains_key(file.path.as_str())
    }

    pub fn has_changed_size(&self, file: &File) -> bool {
        self.sizes.get(file.path.as_str()).is_some_and(|size| ![file.size, UNKNOWN_SIZE].contains(size))
    }

    /// Whether this very file has been read, and not just one of its name.
    pub fn holds(&self, file: &File) -> bool {
        let path = self.sizes.get_key_value(file.path.as_str()).filter(|_| !self.has_changed_size(file));
        path.is_some_and(|(path, _)| self.by_time.contains(&(file.modified_ms, path.clone())))
    }

    /// Adds files, and forgets those that are now `max_age_ms` older than the newest.
    pub fn add(&mut self, files: &[File], max_age_ms: Option<i64>) -> Vec<Change> {
        // A file that is dated far ahead must not hide all those that come after it.
        let newest =
            files.iter().map(|file| file.modified_ms).max().min(Some(chrono::Utc::now().timestamp_millis()));
        let mut changes = Vec::new();
        if let Some(cutoff) = newest.zip(max_age_ms).map(|(newest, age)| newest - age)
            && cutoff > self.cutoff_ms
        {
            self.cutoff_ms = cutoff;
            changes.push(Change { key: vec![CUTOFF], value: Some(cutoff.to_be_bytes().to_vec()) });
            let kept = self.by_time.split_off(&(cutoff, Arc::from("")));
            for (_, path) in std::mem::replace(&mut self.by_time, kept) {
                self.sizes.remove(&path);
                changes.push(Change { key: key(&path), value: None });
            }
        }
        for file in files {
            if file.modified_ms >= self.cutoff_ms {
                self.insert(&file.path, file.modified_ms, file.size);
                let value = [file.modified_ms.to_be_bytes(), file.size.to_be_bytes()].concat();
                changes.push(Change { key: key(&file.path), value: Some(value) });
            }
        }
        changes
    }

    fn insert(&mut self, path: &str, modified_ms: i64, size: u64) {
        let path = Arc::<str>::from(path);
        self.sizes.insert(path.clone(), size);
        self.by_time.insert((modified_ms, path));
    }
}

fn key(path: &str) -> Vec<u8> {
    [&[FILE], path.as_bytes()].concat()
}
