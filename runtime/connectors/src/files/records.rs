//! Cuts text files into records for a [`Decoder`].

use std::ops::Range;

use rillway_core::redact::redact;
use rillway_core::source::Chunk;
use rillway_core::{CHUNK_BYTES, CHUNK_ROWS, Error, Result};
use serde_json::Value;

use super::framing::Framing;
use super::input::{Files, Input};
use super::{File, Piece, Scanner};
use crate::bad_input::{MalformedLog, Origin};
use crate::formats::{BYTE_ORDER_MARK, Decoder, MOST_RECORD_BYTES, find_line_end};

/// Small enough to stay in a core's cache between reading and decoding.
const BLOCK_BYTES: usize = 128 << 10;
const CACHE_LINE_BYTES: usize = 64;

pub struct RecordScanner {
    decoder: Box<dyn Decoder>,
    framing: Framing,
    files: Files,
    malformed: MalformedLog,
    pieces: std::vec::IntoIter<Piece>,
    open: Option<OpenPiece>,
    /// Its length is the room for reading, not how much has been read.
    buffer: Vec<u8>,
}

struct OpenPiece {
    file: File,
    input: Input,
    /// Where what is held starts in the file's text, and in the buffer.
    offset: u64,
    start: usize,
    filled: usize,
    /// Whether the first line is the piece before's.
    starts_mid_line: bool,
    /// Whether the byte before the buffer is a carriage return, which a line feed may yet complete.
    after_return: bool,
    /// The piece's last line is the one that holds this byte.
    last_byte: u64,
}

impl RecordScanner {
    pub fn new(decoder: Box<dyn Decoder>, framing: Framing, files: Files, malformed: MalformedLog) -> Self {
        Self {
            decoder,
            framing,
            files,
            malformed,
            pieces: Vec::new().into_iter(),
            open: None,
            buffer: Vec::new(),
        }
    }

    fn open_next(&mut self) -> Result<Option<OpenPiece>> {
        for Piece { file, bytes } in self.pieces.by_ref() {
            // A file that turns out to be UTF-16 cannot be cut, and goes whole with its first piece.
            if bytes.start > 0 && self.files.open(&file, 0..0)?.is_none_or(|input| input.transcoded) {
                continue;
            }
            // One byte earlier, to see whether a line starts right at the cut.
            let offset = bytes.start.saturating_sub(1);
            if let Some(input) = self.files.open(&file, offset..bytes.end)? {
                // A compressed file's text goes on past its size.
                let last_byte =
                    if bytes.end == file.size || input.transcoded { u64::MAX } else { bytes.end - 1 };
                self.decoder.begin_file(&input.name, bytes.start == 0);
                return Ok(Some(OpenPiece {
                    file,
                    input,
                    offset,
                    start: 0,
                    filled: 0,
                    starts_mid_line: bytes.start > 0,
                    after_return: false,
                    last_byte,
                }));
            }
        }
        Ok(None)
    }

    /// Reads up to a block more, and returns how much that was.
    fn fill(&mut self, piece: &mut OpenPiece) -> Result<usize> {
        if piece.filled > MOST_RECORD_BYTES {
            return Err(Error::bad_data(format_args!(
                "the record at {} is larger than the limit of {} MiB. Write one record on each line, leave \
                 `multiLine` and `wholetext` off, and check `lineSep`.",
                Place {
                    files: &self.files,
                    file: &piece.file,
                    text: &[],
                    base: piece.offset,
                    at: 0,
                    lines: true
                }
                .describe()?,
                MOST_RECORD_BYTES >> 20
            )));
        }
        let room = piece.held().end..piece.held().end + BLOCK_BYTES;
        if self.buffer.len() < room.end {
            self.buffer.resize(room.end, 0);
        }
        let count = piece.input.read(&mut self.buffer[room])?;
        piece.filled += count;
        Ok(count)
    }

    /// Decodes the lines that one more block completes. Returns the bytes read, and whether the piece has ended.
    fn step_lines(&mut self, piece: &mut OpenPiece) -> Result<(usize, bool)> {
        let fresh = piece.filled;
        let count = self.fill(piece)?;
        let text = &self.buffer[piece.held()];
        // What was there before has no line's end.
        let search_from =
            usize::try_from(piece.last_byte.saturating_sub(piece.offset)).unwrap_or(usize::MAX).max(fresh);
        let (end, ended) = match text.get(search_from..).and_then(find_line_end) {
            Some(found) => (search_from + found + 1, true),
            None if count == 0 => (text.len(), true),
            None => {
                (memchr::memrchr2(b'\n', b'\r', &text[fresh..]).map_or(0, |found| fresh + found + 1), false)
            }
        };
        if end == 0 {
            return Ok((count, ended));
        }
        let text = &text[..end];
        let mut start = piece.mark_length(text);
        if std::mem::take(&mut piece.starts_mid_line) {
            start = find_line_end(text).map_or(end, |found| found + 1);
            piece.after_return = text[start - 1] == b'\r';
        }
        start += usize::from(piece.after_return && text.get(start) == Some(&b'\n'));
        piece.after_return = text.ends_with(b"\r");
        let (text, base) = (&text[start..], piece.offset + start as u64);
        self.decoder.decode_lines(text, &mut |flaw| {
            let place =
                Place { files: &self.files, file: &piece.file, text, base, at: flaw.offset, lines: true };
            self.malformed.note(&flaw, &place)
        })?;
        self.discard(piece, end);
        Ok((count, ended))
    }

    /// Likewise for any framing, in a file that is read whole.
    fn step_records(&mut self, piece: &mut OpenPiece) -> Result<(usize, bool)> {
        // A long record is searched again from its start, so each try has twice the text of the last.
        let before = piece.filled;
        let mut ended = self.fill(piece)? == 0;
        while !ended && piece.filled < (2 * before).min(MOST_RECORD_BYTES) {
            ended = self.fill(piece)? == 0;
        }
        let (count, all) = (piece.filled - before, &self.buffer[piece.held()]);
        let mut start = piece.mark_length(all);
        while start < all.len() {
            let rest = &all[start..];
            let Some((length, gap)) = self.framing.cut(rest, ended) else { break };
            let text = &rest[..length];
            if let Some(flaw) = self.decoder.decode_from_file(text)? {
                let base = piece.offset + start as u64;
                let place = Place {
                    files: &self.files,
                    file: &piece.file,
                    text,
                    base,
                    at: flaw.offset,
                    lines: false,
                };
                self.malformed.note(&flaw, &place)?;
            }
            start += length + gap;
        }
        self.discard(piece, start);
        Ok((count, ended))
    }

    fn discard(&mut self, piece: &mut OpenPiece, count: usize) {
        let rest = piece.start + count..piece.held().end;
        (piece.offset, piece.filled) = (piece.offset + count as u64, rest.len());
        // The kernel copies a sixth faster to the same place within a cache line as it copies from.
        piece.start = (piece.offset as usize).wrapping_sub(self.buffer.as_ptr().addr()) % CACHE_LINE_BYTES;
        if self.buffer.len() < piece.held().end {
            self.buffer.resize(piece.held().end, 0);
        }
        self.buffer.copy_within(rest, piece.start);
    }
}

impl OpenPiece {
    fn held(&self) -> Range<usize> {
        self.start..self.start + self.filled
    }

    /// The length of the byte order mark that starts the buffer's text.
    fn mark_length(&self, text: &[u8]) -> usize {
        if self.offset == 0 && text.starts_with(BYTE_ORDER_MARK.as_bytes()) {
            BYTE_ORDER_MARK.len()
        } else {
            0
        }
    }
}

impl Scanner for RecordScanner {
    fn begin(&mut self, pieces: Vec<Piece>) {
        self.pieces = pieces.into_iter();
    }

    fn next(&mut self) -> Result<Option<Chunk>> {
        let (mut bytes, mut steps, mut most_in_a_step) = (0, 0, 0);
        // It stops short of a full chunk, or the excess would become a tiny one.
        while bytes < CHUNK_BYTES && self.decoder.rows() + most_in_a_step + most_in_a_step / 8 < CHUNK_ROWS {
            let next = if self.open.is_some() { self.open.take() } else { self.open_next()? };
            let Some(mut piece) = next else { break };
            let rows = self.decoder.rows();
            let (count, ended) = match self.framing {
                Framing::Lines => self.step_lines(&mut piece)?,
                _ => self.step_records(&mut piece)?,
            };
            if let Some(advice) = self.decoder.take_advice() {
                self.malformed.shared.advise(advice);
            }
            self.open = (!ended).then_some(piece);
            most_in_a_step = most_in_a_step.max(self.decoder.rows() - rows);
            bytes += count;
            steps += 1;
        }
        if steps == 0 {
            // One huge record must not keep its memory for good.
            self.buffer.truncate(2 * BLOCK_BYTES);
            self.buffer.shrink_to_fit();
            return Ok(None);
        }
        let chunk = Chunk::of(self.decoder.finish()?);
        Ok(Some(Chunk { malformed: self.malformed.end_chunk()?, ..chunk }))
    }
}

/// Where in a file a flaw was noticed.
struct Place<'a> {
    files: &'a Files,
    file: &'a File,
    /// The record, or with `lines` some lines that include it.
    text: &'a [u8],
    lines: bool,
    /// Where `text` starts in the file's text, and the flaw in `text`.
    base: u64,
    at: usize,
}

impl Origin for Place<'_> {
    /// It reads the file again to count its lines, so that good files never pay for counting.
    fn describe(&self) -> Result<String> {
        let offset = self.base + self.at as u64;
        let Some(mut input) = self.files.open(self.file, 0..offset)? else {
            return Ok(format!("byte {offset} of `{}`", self.file.path));
        };
        let mut block = vec![0; BLOCK_BYTES];
        let (mut feeds, mut returns, mut left) = (0, 0, offset);
        while left > 0 {
            let count = input.read(&mut block[..left.min(BLOCK_BYTES as u64) as usize])?;
            feeds += memchr::memchr_iter(b'\n', &block[..count]).count();
            returns += memchr::memchr_iter(b'\r', &block[..count]).count();
            left = if count == 0 { 0 } else { left - count as u64 };
        }
        Ok(format!("line {} of `{}`", feeds.max(returns) + 1, input.name))
    }

    fn locate(&self) -> (Value, &[u8]) {
        let mut record = 0..self.text.len();
        if self.lines {
            let (before, after) = self.text.split_at(self.at.min(self.text.len()));
            record.start = memchr::memrchr2(b'\n', b'\r', before).map_or(0, |found| found + 1);
            record.end = before.len() + find_line_end(after).unwrap_or(after.len());
        }
        let path = redact(&self.files.folder.name_of(self.file));
        (serde_json::json!({"path": path, "offset": self.base + record.start as u64}), &self.text[record])
    }
}
