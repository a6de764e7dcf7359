//! Names streams and shards, and places in a shard. Checkpoints store these names.

use std::collections::BTreeMap;
use std::fmt;

use rillway_core::source::Offset;
use rillway_core::{Error, Result};

/// The entry of a position that is no shard: the time before which no shard is read, not even a later one.
pub const SINCE: &str = "since";

#[derive(Clone)]
pub struct Stream {
    pub name: String,
    pub arn: Option<String>,
    /// Its name, or a digest of one that came from `$(NAME)`.
    pub label: String,
}

impl Stream {
    pub fn split(&self, shard: &str) -> String {
        format!("{}/{shard}", self.label)
    }

    /// A request names it in one way or the other.
    pub fn name_unless_arn(&self) -> Option<String> {
        self.arn.is_none().then(|| self.name.clone())
    }
}

#[derive(Clone)]
pub struct Shard {
    pub stream: Stream,
    pub id: String,
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "`{}` of stream `{}`", self.id, self.stream.name)
    }
}

/// By split.
pub type Lineage = BTreeMap<String, Listed>;

pub struct Listed {
    pub parents: Vec<String>,
    pub is_open: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Bookmark {
    /// The first record that arrived at or after so many milliseconds. 0 is the oldest that is kept.
    From(i64),
    /// A sequence number.
    After(String),
    /// The shard is closed, and has been read whole.
    End,
}

impl Bookmark {
    pub fn of(offset: &Offset) -> Result<Self> {
        let text = offset.bookmark.as_deref().unwrap_or_default();
        match text.split_once(' ') {
            None if text == "end" => Ok(Self::End),
            Some(("after", number)) => Ok(Self::After(number.to_owned())),
            Some(("from", millis)) if let Ok(millis) = millis.parse() => Ok(Self::From(millis)),
            _ => Err(Error::damaged(format_args!("`{text}` is not a place in a shard of Kinesis"))),
        }
    }

    pub fn at(&self, read_to: i64) -> Offset {
        let text = match self {
            Self::From(millis) => format!("from {millis}"),
            Self::After(number) => format!("after {number}"),
            Self::End => "end".to_owned(),
        };
        Offset { next: read_to, bookmark: Some(text) }
    }
}

pub fn has_ended(offset: &Offset) -> bool {
    Bookmark::of(offset) == Ok(Bookmark::End)
}

pub fn now_ms() -> i64 {
    chrono::Utc::now().timestamp_millis()
}
