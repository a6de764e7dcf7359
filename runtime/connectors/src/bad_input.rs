//! Keeps bad input from being silent: counts it, warns of it, and sets it aside under `badRecordsPath`.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
use object_store::ObjectStoreExt;
use parking_lot::Mutex;
use rillway_core::options::Options;
use rillway_core::redact::redact;
use rillway_core::waiter::Waiter;
use rillway_core::{Error, Result};
use rillway_storage::location::Location;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::SourceConfig;
use crate::formats::{Fate, Flaw, Mode};

const PATH: &str = "badRecordsPath";
pub const OPTIONS: &[&str] = &[PATH, "badRecordsStorage.*"];

/// Advice names a file, and a stream may bring any number of those.
const MOST_ADVICE: usize = 5;
const MOST_HELD_BYTES: usize = 8 << 20;

/// The mode of a source that names none.
pub fn default_mode(options: &Options, usual: Mode) -> Mode {
    if options.get(PATH).is_some() { Mode::DropMalformed } else { usual }
}

/// What all the readers of a source or a table in one process share.
pub struct BadInput {
    /// Such as "source `events`".
    pub subject: String,
    pub folder: Option<Location>,
    quiet: bool,
    warned: AtomicBool,
    advice: Mutex<Vec<String>>,
}

impl BadInput {
    pub fn new(kind: &str, config: &SourceConfig) -> Result<Arc<Self>> {
        let options = &config.options;
        let store_options = options.under("badRecordsStorage.");
        let folder = match options.get(PATH) {
            Some(_) if Mode::from_options(options)? == Some(Mode::FailFast) => {
                return Err(
                    options.refuse(PATH, "under `mode: FAILFAST` nothing is set aside. Remove one of them.")
                );
            }
            Some(_) => Some(
                Location::open(options.require(PATH)?, &store_options, config.places)
                    .map_err(|error| options.refuse(PATH, error))?,
            ),
            None if store_options.iter().next().is_some() => {
                return Err(options.refuse(PATH, "`badRecordsStorage.*` needs this option."));
            }
            None => None,
        };
        Ok(Arc::new(Self {
            subject: format!("{kind} `{}`", config.name),
            folder,
            quiet: false,
            ..Self::quiet()
        }))
    }

    /// For a look at input that will be read again.
    pub fn quiet() -> Self {
        Self {
            subject: String::new(),
            folder: None,
            quiet: true,
            warned: false.into(),
            advice: Mutex::default(),
        }
    }

    /// Warns once of input that is not malformed, but is unlikely to be read as it was meant.
    pub fn advise(&self, advice: String) {
        let mut given = self.advice.lock();
        if !self.quiet && given.len() < MOST_ADVICE && !given.contains(&advice) {
            tracing::warn!("{}: {}", self.subject, redact(&advice));
            given.push(advice);
        }
    }
}

/// Where a flawed record is.
pub trait Origin {
    /// For people. It may be costly: it is asked only for an error or the one warning.
    fn describe(&self) -> Result<String>;

    /// The members that name it under `badRecordsPath`, and its bytes.
    fn locate(&self) -> (Value, &[u8]);
}

/// One reader's flawed records.
pub struct MalformedLog {
    pub shared: Arc<BadInput>,
    waiter: Waiter,
    count: u64,
    /// Lines of JSON that are yet to be stored.
    held: String,
}

impl MalformedLog {
    pub fn new(shared: Arc<BadInput>, waiter: Waiter) -> Self {
        Self { shared, waiter, count: 0, held: String::new() }
    }

    pub fn note(&mut self, flaw: &Flaw, origin: &dyn Origin) -> Result<()> {
        self.count += 1;
        let shared = &self.shared;
        let problem = || -> Result<String> {
            Ok(format!("{} has a malformed record at {}: {}", shared.subject, origin.describe()?, flaw.cause))
        };
        let outcome = match flaw.fate {
            Fate::Nulled => "It is kept, with nulls for what could not be read.",
            Fate::Tolerated => "It is read as Spark reads it.",
            Fate::Dropped if shared.folder.is_some() => "It is set aside under `badRecordsPath`.",
            Fate::Dropped => "It is dropped.",
            Fate::Refused => {
                return Err(Error::bad_data(format_args!(
                    "{}. The option `mode` can keep such records (PERMISSIVE) or drop them (DROPMALFORMED).",
                    problem()?
                )));
            }
        };
        if !shared.quiet && !shared.warned.swap(true, Ordering::Relaxed) {
            let problem = redact(&problem()?);
            tracing::warn!("{problem}. {outcome} Further ones are only counted, in `numMalformedRecords`.");
        }
        if shared.folder.is_some() && flaw.fate != Fate::Tolerated {
            self.set_aside(flaw, origin)?;
        }
        Ok(())
    }

    fn set_aside(&mut self, flaw: &Flaw, origin: &dyn Origin) -> Result<()> {
        let (mut entry, record) = origin.locate();
        entry["reason"] = flaw.cause.as_str().into();
        entry["record"] = String::from_utf8_lossy(record).into();
        if std::str::from_utf8(record).is_err() {
            entry["recordBase64"] = base64::engine::general_purpose::STANDARD.encode(record).into();
        }
        let _ = writeln!(self.held, "{entry}");
        if self.held.len() > MOST_HELD_BYTES { self.store() } else { Ok(()) }
    }

    /// A file is named after its content, so a batch that is read again in the same chunks adds none.
    fn store(&mut self) -> Result<()> {
        let Some(folder) = self.shared.folder.as_ref().filter(|_| !self.held.is_empty()) else {
            return Ok(());
        };
        let name: String =
            Sha256::digest(&self.held)[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        let path = folder.path.clone().join(format!("{name}.json"));
        let stored = self.waiter.wait(folder.store.put(&path, std::mem::take(&mut self.held).into()))?;
        stored.map(drop).map_err(|error| folder.failed("set bad records aside in", &error))
    }

    /// Returns the count since the last call. What was set aside is durable by then, so before the chunk leaves its
    /// reader and its batch can commit.
    pub fn end_chunk(&mut self) -> Result<u64> {
        self.store()?;
        Ok(std::mem::take(&mut self.count))
    }
}
