//! One task's changes to one state, on their way to the checkpoint in slices of bounded size.

use rillway_core::Result;
use rillway_core::entries::Due;
use rillway_core::key_group::{KeyGroup, KeyGroups};
use rillway_core::operator::Watermark;

use crate::changelog::{ChangelogWriter, Logged};
use crate::contents::StateFile;
use crate::upload::{Uploader, Uploads};

pub struct Journal {
    /// The last watermark by which the operator dropped its entries.
    pub horizon: Option<Watermark>,
    run: u64,
    slice_bytes: usize,
    uploader: Uploader,
    writer: ChangelogWriter,
    started: Sealed,
}

/// Files in order, which count once their uploads have finished.
#[derive(Default)]
pub struct Sealed {
    pub files: Vec<StateFile>,
    pub uploads: Uploads,
}

impl Journal {
    pub fn new(run: u64, groups: KeyGroups, slice_bytes: usize, uploader: Uploader) -> Self {
        let writer = ChangelogWriter::new(groups);
        Self { horizon: None, run, slice_bytes, uploader, writer, started: Sealed::default() }
    }

    /// It blocks while uploads are behind.
    #[inline]
    pub fn push(&mut self, group: KeyGroup, change: Logged) -> Result<()> {
        self.writer.push(group, change);
        self.cut_if_full()
    }

    pub(crate) fn extend(&mut self, group: KeyGroup, encoded: &[u8], changes: u64, due: Due) -> Result<()> {
        self.writer.extend(group, encoded, changes, due);
        self.cut_if_full()
    }

    /// All changes since the last time.
    pub fn seal(&mut self) -> Result<Sealed> {
        self.cut()?;
        Ok(std::mem::take(&mut self.started))
    }

    /// Fewer bytes wait for the seal, since not every barrier saves and small files lengthen the record.
    pub(crate) fn cut_if_large(&mut self) -> Result<()> {
        if self.writer.bytes() >= self.slice_bytes / 4 { self.cut() } else { Ok(()) }
    }

    #[inline]
    fn cut_if_full(&mut self) -> Result<()> {
        if self.writer.bytes() >= self.slice_bytes { self.cut() } else { Ok(()) }
    }

    fn cut(&mut self) -> Result<()> {
        let Some(changelog) = self.writer.finish() else { return Ok(()) };
        let file = StateFile::new(self.run, &changelog);
        self.uploader.start(file.path.clone(), changelog.bytes.into(), &mut self.started.uploads)?;
        self.started.files.push(file);
        Ok(())
    }
}
