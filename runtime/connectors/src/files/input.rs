//! Gives a task's thread the bytes of a file, decompressed and as UTF-8, in bounded memory.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use object_store::path::Path;
use object_store::{GetOptions, GetResultPayload, ObjectStoreExt};
use rillway_core::redact::redact;
use rillway_core::waiter::Waiter;
use rillway_core::{CancellationToken, Error, Result};
use tokio::task::JoinHandle;

use super::File;
use super::listing::Folder;

/// A store is read in requests that end soon, since one that waited on a slow query would time out.
const REQUEST_BYTES: u64 = 4 << 20;
/// Enough for the end of the line that a piece's end cuts, as a rule.
const OVERHANG_BYTES: u64 = 64 << 10;

const GZIP: &str = ".gz";
const OTHER_COMPRESSIONS: [&str; 8] = [".bz2", ".deflate", ".lz4", ".snappy", ".xz", ".zip", ".zst", ".zstd"];

pub fn is_compressed(name: &str) -> bool {
    name.ends_with(GZIP) || OTHER_COMPRESSIONS.iter().any(|suffix| name.ends_with(suffix))
}

#[derive(Clone)]
pub struct Files {
    pub folder: Arc<Folder>,
    pub waiter: Waiter,
    ignore_missing: bool,
    encoding: Option<&'static Encoding>,
}

/// An open file. It ends at the size that was listed, so that a batch read again has the same rows.
pub struct Input {
    bytes: Box<dyn Read>,
    pub name: String,
    /// Whether its text has other offsets than its bytes, for its encoding.
    pub transcoded: bool,
    cancel: CancellationToken,
}

impl Files {
    pub fn new(folder: Arc<Folder>, waiter: Waiter, ignore_missing: bool) -> Self {
        Self { folder, waiter, ignore_missing, encoding: None }
    }

    pub fn encoded(self, encoding: Option<&'static Encoding>) -> Self {
        Self { encoding, ..self }
    }

    /// Some of a file's bytes as they are stored. `None` is a missing file that may be ignored.
    pub fn fetch(&self, file: &File, ranges: &[Range<u64>]) -> Result<Option<Vec<Bytes>>> {
        let name = self.folder.name_of(file);
        match self.waiter.wait(self.folder.root.store.get_ranges(&self.folder.path_of(file)?, ranges))? {
            Ok(parts)
                if parts
                    .iter()
                    .zip(ranges)
                    .any(|(part, range)| part.len() as u64 != range.end - range.start) =>
            {
                Err(Error::bad_data(format_args!(
                    "`{name}` has shrunk since it was listed. Put it back as it was."
                )))
            }
            Ok(parts) => Ok(Some(parts)),
            Err(object_store::Error::NotFound { .. }) => self.missing(&name).map(|()| None),
            Err(error) => Err(self.failed(&error)),
        }
    }

    /// Reads from the start of `likely`, and may go past its end. `None` is a missing file that may be ignored.
    pub fn open(&self, file: &File, likely: Range<u64>) -> Result<Option<Input>> {
        let (name, path) = (self.folder.name_of(file), self.folder.path_of(file)?);
        if let Some(suffix) = OTHER_COMPRESSIONS.iter().find(|suffix| name.ends_with(*suffix)) {
            return Err(Error::bad_data(format_args!(
                "cannot read `{name}`: `{suffix}` compression is not supported. Use gzip or none."
            )));
        }
        let likely_end = file.size.min(likely.end + OVERHANG_BYTES);
        let first = likely.start..likely_end.min(likely.start + REQUEST_BYTES);
        let options = GetOptions { range: Some(first.clone().into()), ..GetOptions::default() };
        let request = self.folder.root.store.get_opts(&path, options);
        // Outside the runtime a local file is opened on this thread. A task that slept would often wake on a busy core.
        let reply = match self.folder.root.is_on_disk() {
            true => futures::executor::block_on(request),
            false => self.waiter.wait(request)?,
        };
        let reply = match reply {
            Ok(reply) => reply,
            Err(object_store::Error::NotFound { .. }) => return self.missing(&name).map(|()| None),
            Err(error) => return Err(self.failed(&error)),
        };
        if reply.meta.size < file.size {
            return Err(Error::bad_data(format_args!(
                "`{name}` has shrunk from {} to {} bytes since it was listed. Put it back as it was.",
                file.size, reply.meta.size
            )));
        }
        let mut bytes: Box<dyn Read> = match reply.payload {
            GetResultPayload::File(mut local, _) => {
                local.seek(SeekFrom::Start(likely.start)).map_err(|error| read_error(&name, error))?;
                Box::new(local.take(file.size - likely.start))
            }
            GetResultPayload::Stream(_) => {
                let held = self.waiter.wait(reply.bytes())?.map_err(|error| self.failed(&error))?;
                let unasked = first.end..file.size;
                Box::new(Remote { files: self.clone(), path, held, ahead: None, unasked, likely_end })
            }
        };
        if name.ends_with(GZIP) {
            bytes = Box::new(MultiGzDecoder::new(bytes));
        }
        let mut encoding = self.encoding;
        if likely.start == 0 {
            let mut head = Vec::new();
            bytes.by_ref().take(4).read_to_end(&mut head).map_err(|error| read_error(&name, error))?;
            encoding = sniff(&head, encoding)
                .map_err(|problem| Error::bad_data(format_args!("`{name}` {problem}")))?;
            bytes = Box::new(Read::chain(io::Cursor::new(head), bytes));
        }
        if encoding.is_some() {
            bytes = Box::new(
                DecodeReaderBytesBuilder::new()
                    .encoding(encoding)
                    .bom_override(true)
                    .strip_bom(true)
                    .build(bytes),
            );
        }
        Ok(Some(Input { bytes, name, transcoded: encoding.is_some(), cancel: self.waiter.cancel.clone() }))
    }

    fn missing(&self, name: &str) -> Result<()> {
        if !self.ignore_missing {
            return Err(Error::bad_data(format_args!(
                "`{name}` was listed but is gone. Put it back, or set the option `ignoreMissingFiles` to true."
            )));
        }
        tracing::warn!("`{}` was listed but is gone, and is passed over.", redact(name));
        Ok(())
    }

    fn failed(&self, error: &object_store::Error) -> Error {
        self.folder.root.failed("read", error)
    }
}

impl Input {
    /// Returns 0 only at the end.
    pub fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        while !self.cancel.is_cancelled() {
            match self.bytes.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                outcome => return outcome.map_err(|error| read_error(&self.name, error)),
            }
        }
        Err(Error::cancelled())
    }
}

/// The encoding of a file with these first bytes. An error is the rest of a sentence about the file.
fn sniff(head: &[u8], named: Option<&'static Encoding>) -> Result<Option<&'static Encoding>, &'static str> {
    match head {
        [0xff, 0xfe, 0, 0] | [0, 0, 0xfe, 0xff] => Err("is UTF-32. Save it as UTF-8."),
        [0x1f, 0x8b, 8, _] => Err("is compressed with gzip. Compress it once, and end its name with `.gz`."),
        b"PK\x03\x04" => Err(
            "is a zip archive or a spreadsheet, not text. Save it as text, or leave it out with the option `pathGlobFilter`.",
        ),
        _ if named.is_some() => Ok(named),
        [0xff, 0xfe, ..] | [1..=0x7f, 0, 1..=0x7f, 0] => Ok(Some(UTF_16LE)),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, 0, 1..=0x7f] => Ok(Some(UTF_16BE)),
        _ => Ok(None),
    }
}

fn read_error(name: &str, error: io::Error) -> Error {
    match error.downcast::<Error>() {
        Ok(ours) => ours,
        Err(error) if error.raw_os_error().is_some() => {
            Error::unavailable(format_args!("cannot read `{name}`: {error}"))
        }
        Err(error) => {
            Error::bad_data(format_args!("`{name}` is not a whole gzip file: {error}. Replace it."))
        }
    }
}

/// An object in a store, fetched one request ahead of the reading.
struct Remote {
    files: Files,
    path: Path,
    held: Bytes,
    ahead: Option<JoinHandle<object_store::Result<Bytes>>>,
    unasked: Range<u64>,
    likely_end: u64,
}

impl Remote {
    fn ask(&mut self) {
        let limit = if self.unasked.start < self.likely_end { self.likely_end } else { self.unasked.end };
        let range = self.unasked.start..limit.min(self.unasked.start + REQUEST_BYTES);
        self.unasked.start = range.end;
        let (store, path) = (self.files.folder.root.store.clone(), self.path.clone());
        self.ahead =
            Some(self.files.waiter.runtime.spawn(async move { store.get_range(&path, range).await }));
    }

    fn receive(&mut self) -> Result<()> {
        if let Some(request) = &mut self.ahead {
            let reply = self.files.waiter.wait(request)?;
            self.ahead = None;
            self.held = reply.map_err(|_| Error::cancelled())?.map_err(|error| self.files.failed(&error))?;
        }
        Ok(())
    }
}

impl Read for Remote {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let needed = self.held.is_empty() || self.unasked.start < self.likely_end;
        if needed && self.ahead.is_none() && !self.unasked.is_empty() {
            self.ask();
        }
        if self.held.is_empty() {
            self.receive().map_err(io::Error::other)?;
        }
        let count = buffer.len().min(self.held.len());
        self.held.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        if let Some(request) = &self.ahead {
            request.abort();
        }
    }
}
