//! Reads one task's share of a range's files.

use std::sync::Arc;
use std::time::Duration;

use rillway_core::source::{Chunk, Range, Read, SourceReader};
use rillway_core::{CHUNK_ROWS, Result};

use super::coordinator::files_of;
use super::listing::Folder;
use super::share::Share;
use super::{FileFormat, Piece, Scanner};

pub struct Reader {
    format: Arc<dyn FileFormat>,
    folder: Arc<Folder>,
    scanner: Box<dyn Scanner>,
    share: Share,
    /// Of the pieces that the scanner has ended, and of those that it has.
    bytes_read: u64,
    bytes_in_hand: u64,
    /// What is left of an oversized chunk.
    rest: Option<Chunk>,
}

impl Reader {
    pub fn new(
        format: Arc<dyn FileFormat>,
        folder: Arc<Folder>,
        scanner: Box<dyn Scanner>,
        share: Share,
    ) -> Self {
        Self { format, folder, scanner, share, bytes_read: 0, bytes_in_hand: 0, rest: None }
    }

    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        loop {
            if let Some(chunk) = self.scanner.next()? {
                return Ok(Some(chunk));
            }
            let pieces = self.share.next_helping();
            self.bytes_read +=
                std::mem::replace(&mut self.bytes_in_hand, pieces.iter().map(Piece::length).sum());
            if pieces.is_empty() {
                return Ok(None);
            }
            self.scanner.begin(pieces);
        }
    }
}

impl SourceReader for Reader {
    fn begin(&mut self, range: &Range) -> Result<()> {
        self.share
            .begin(&range.end, files_of(range)?, |file| self.format.can_split(&self.folder.name_of(file)));
        Ok(())
    }

    fn take_bytes_read(&mut self) -> u64 {
        std::mem::take(&mut self.bytes_read)
    }

    fn read(&mut self, _wait: Duration) -> Result<Read> {
        let next = if self.rest.is_some() { self.rest.take() } else { self.next_chunk()? };
        let Some(mut chunk) = next else { return Ok(Read::Finished) };
        let rows = chunk.batch.num_rows();
        if rows > CHUNK_ROWS {
            self.rest = Some(Chunk::of(chunk.batch.slice(CHUNK_ROWS, rows - CHUNK_ROWS)));
            chunk.batch = chunk.batch.slice(0, CHUNK_ROWS);
        }
        Ok(if rows == 0 && chunk.malformed == 0 { Read::Nothing } else { Read::Chunk(chunk) })
    }
}
