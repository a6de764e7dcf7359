//! The input of `make bench`: streams with no end, cut into numbered files. A file's rows depend on its number alone.

pub mod nexmark;
pub mod page_views;

use std::fs::{self, File};
use std::io::BufWriter;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use chrono::DateTime;

use crate::Result;

/// 2024-01-01T00:00:00Z.
const START_MILLIS: u64 = 1_704_067_200_000;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long)]
    folder: PathBuf,
    /// The number of the first file to write
    #[arg(long, default_value_t = 0)]
    first_file: u64,
    #[arg(long)]
    files: u64,
    #[arg(long)]
    rows_per_file: u64,
}

impl Arguments {
    /// Each file's number, and its rows' places in the stream.
    fn files(&self) -> impl Iterator<Item = (u64, Range<u64>)> {
        (self.first_file..self.first_file + self.files)
            .map(|number| (number, number * self.rows_per_file..(number + 1) * self.rows_per_file))
    }
}

fn create(folder: &Path, number: u64) -> Result<BufWriter<File>> {
    fs::create_dir_all(folder)?;
    Ok(BufWriter::with_capacity(1 << 20, File::create(folder.join(format!("{number:05}.json")))?))
}

/// A file source takes files in the order of their modification times.
fn close(file: BufWriter<File>, number: u64) -> Result<()> {
    let modified = SystemTime::UNIX_EPOCH + Duration::from_millis(START_MILLIS) + Duration::from_secs(number);
    Ok(file.into_inner()?.set_modified(modified)?)
}

/// Spells times as `2024-01-01T00:00:00.000`, and keeps the last, which the next row mostly shares.
#[derive(Default)]
struct Calendar {
    millis: u64,
    text: String,
}

impl Calendar {
    fn spell(&mut self, millis: u64) -> &str {
        if millis != self.millis {
            let time = DateTime::from_timestamp_millis(millis as i64).unwrap_or_default();
            *self = Self { millis, text: time.format("%Y-%m-%dT%H:%M:%S%.3f").to_string() };
        }
        &self.text
    }
}
