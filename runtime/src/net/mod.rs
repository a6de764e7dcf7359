//! Arrow Flight between a query's processes. There is one call, `DoExchange`, which opens an executor's
//! control stream to its driver, a shuffle link, or a driver's watch on the one before it. Each needs the query's token.

pub mod client;
pub mod server;
mod threads;
pub mod wire;

pub use threads::runtime;

use std::sync::Arc;
use std::time::Duration;

use rillway_core::{Error, Result};
use rillway_crds::driver::TOKEN_VARIABLE;
use tonic::metadata::{AsciiMetadataValue, MetadataMap};

const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(5);
/// A peer that answers no ping for this long is lost, though its connection is open.
const KEEPALIVE_TIMEOUT: Duration = Duration::from_secs(15);
/// The shuffle's own credits bound what is in flight, so HTTP/2's windows only need to stay out of the way.
const WINDOW_BYTES: u32 = 64 << 20;
const MOST_MESSAGE_BYTES: usize = i32::MAX as usize;

const TOKEN_HEADER: &str = "rillway-token";
const RUN_HEADER: &str = "rillway-shuffle-run";
const SUCCESSION_HEADER: &str = "rillway-succession";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Control,
    Shuffle { run: u64 },
    Succession,
}

impl Purpose {
    fn write(self, headers: &mut MetadataMap) {
        match self {
            Self::Control => None,
            Self::Shuffle { run } => headers.insert(RUN_HEADER, run.into()),
            Self::Succession => headers.insert(SUCCESSION_HEADER, 1.into()),
        };
    }

    fn read(headers: &MetadataMap) -> Option<Self> {
        if headers.contains_key(SUCCESSION_HEADER) {
            return Some(Self::Succession);
        }
        headers
            .get(RUN_HEADER)
            .map_or(Some(Self::Control), |run| Some(Self::Shuffle { run: run.to_str().ok()?.parse().ok()? }))
    }
}

/// The secret that a query's processes share. A process that has no peers has none.
#[derive(Clone, Default)]
pub struct Token(Option<Arc<AsciiMetadataValue>>);

impl Token {
    pub fn from_environment() -> Result<Self> {
        let token = std::env::var(TOKEN_VARIABLE)
            .ok()
            .filter(|token| !token.is_empty() && token.is_ascii())
            .and_then(|token| token.parse().ok());
        token.map(|token| Self(Some(Arc::new(token)))).ok_or_else(|| {
            Error::invalid(format!(
                "set {TOKEN_VARIABLE} to the same secret, in printable ASCII, for a driver and its executors."
            ))
        })
    }

    fn write(&self, headers: &mut MetadataMap) {
        if let Some(token) = &self.0 {
            headers.insert(TOKEN_HEADER, AsciiMetadataValue::clone(token));
        }
    }

    fn admits(&self, headers: &MetadataMap) -> bool {
        headers.get(TOKEN_HEADER).is_some_and(|theirs| self.is(theirs.as_bytes()))
    }

    /// Takes the same time wherever the first wrong byte is.
    pub fn is(&self, theirs: &[u8]) -> bool {
        let Some(ours) = self.0.as_ref().map(|ours| ours.as_bytes()) else { return false };
        ours.len() == theirs.len()
            && ours.iter().zip(theirs).fold(0, |difference, (a, b)| difference | (a ^ b)) == 0
    }
}
