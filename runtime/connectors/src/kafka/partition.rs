//! Names a topic's partition, also as a split of a position.

use std::collections::BTreeMap;
use std::fmt;

use rillway_core::redact::digest;
use rillway_core::source::{Offset, Position};
use rillway_core::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Partition {
    pub topic: String,
    pub number: i32,
}

pub type Offsets = BTreeMap<Partition, i64>;

/// What `startingOffsets` writes for a partition's edges. Kafka takes them for times too.
pub const EARLIEST: i64 = -2;
pub const LATEST: i64 = -1;

impl fmt::Display for Partition {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "partition {} of topic `{}`", self.number, self.topic)
    }
}

/// Names splits `topic:number`, as checkpoints store them. No topic has a colon or a `#` in its own name.
pub struct SplitNames {
    /// Topics that came from `$(NAME)`, each with the digest that stands for it.
    hidden: Vec<(String, String)>,
}

impl SplitNames {
    /// `written` are the topics as the manifest has them.
    pub fn new(topics: &[String], written: &[String]) -> Self {
        let hidden = topics.iter().filter(|topic| !written.contains(topic));
        Self { hidden: hidden.map(|topic| (topic.clone(), digest(topic))).collect() }
    }

    pub fn split(&self, partition: &Partition) -> String {
        let hidden = self.hidden.iter().find(|(topic, _)| *topic == partition.topic);
        format!("{}:{}", hidden.map_or(&partition.topic, |(_, digest)| digest), partition.number)
    }

    pub fn offsets_of(&self, position: &Position) -> Result<Offsets> {
        let parse = |(split, next): (&String, &Offset)| {
            let parts = split.rsplit_once(':').and_then(|(name, number)| Some((name, number.parse().ok()?)));
            let (name, number) = parts.filter(|_| next.next >= 0).ok_or_else(|| {
                Error::damaged(format_args!("`{split}` at {} is not a position in Kafka", next.next))
            })?;
            match self.hidden.iter().find(|(_, digest)| digest == name) {
                Some((topic, _)) => Ok((Partition { topic: topic.clone(), number }, next.next)),
                None if name.starts_with('#') => Err(Error::invalid(
                    "a variable in `subscribe` no longer names the topic that the checkpoint has read. Give it its \
                     old value, or start afresh in a new checkpoint location.",
                )),
                None => Ok((Partition { topic: name.to_owned(), number }, next.next)),
            }
        };
        position.iter().map(parse).collect()
    }

    pub fn position_of(&self, offsets: &Offsets) -> Position {
        offsets.iter().map(|(partition, next)| (self.split(partition), Offset::at(*next))).collect()
    }
}

/// The error is a sentence for the user.
pub fn check_topic(name: &str) -> Result<(), String> {
    let legal = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'-'));
    if legal && (1..=249).contains(&name.len()) && name != "." && name != ".." {
        return Ok(());
    }
    Err(format!(
        "`{}` is not a topic's name. Use 1 to 249 letters, digits, `.`, `_` and `-`.",
        name.escape_debug()
    ))
}
