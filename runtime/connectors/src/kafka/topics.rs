//! Which partitions a `kafka` source reads: `subscribe`, `subscribePattern` or `assign`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use regex::Regex;
use rillway_core::Result;
use rillway_core::options::Options;

use super::client::{Connection, Consumer};
use super::cluster;
use super::partition::{Partition, SplitNames, check_topic};
use crate::options::list;

pub const OPTIONS: &[&str] = &["subscribe", "subscribePattern", "assign"];

pub struct Topics {
    choice: Choice,
    /// These two are made of the option as it was written.
    pub description: String,
    pub identity: String,
    pub names: SplitNames,
}

enum Choice {
    Named(Vec<String>),
    Pattern(Regex),
    /// In order.
    Assigned(Vec<Partition>),
}

impl Topics {
    pub fn new(options: &Options) -> Result<Self> {
        let mut given = OPTIONS.iter().filter(|name| options.get(name).is_some());
        let option = match (given.next(), given.next()) {
            (Some(option), None) => *option,
            (Some(first), Some(second)) => {
                return Err(options.refuse(second, format_args!("`{first}` is set too. Keep one.")));
            }
            (None, _) => {
                return Err(options.refuse(
                    "subscribe",
                    "this option is required, or else `subscribePattern` or `assign`.",
                ));
            }
        };
        let (text, written) = (options.require(option)?, options.as_written(option).unwrap_or_default());
        let refuse = |problem| options.refuse(option, problem);
        let (choice, description, identity, shown) = match option {
            "subscribe" => {
                let shown = list(written);
                (
                    Choice::Named(list(text)),
                    format!("Subscribe[{}]", shown.join(", ")),
                    shown.join(","),
                    shown,
                )
            }
            "assign" => {
                let shown = assigned(written)
                    .unwrap_or_default()
                    .into_iter()
                    .map(|partition| partition.topic)
                    .collect();
                let identity: String = written.split_whitespace().collect();
                (
                    Choice::Assigned(assigned(text).map_err(refuse)?),
                    format!("Assign[{identity}]"),
                    identity,
                    shown,
                )
            }
            _ => {
                let pattern = Regex::new(text).and_then(|_| Regex::new(&format!("^(?:{text})$")));
                let pattern =
                    pattern.map_err(|error| refuse(format!("it is no regular expression: {error}")))?;
                (
                    Choice::Pattern(pattern),
                    format!("SubscribePattern[{written}]"),
                    format!("/{}/", options.identity_of_path(option)),
                    Vec::new(),
                )
            }
        };
        let named = choice.named();
        if named.is_empty() && !matches!(choice, Choice::Pattern(_)) {
            return Err(refuse("it names no topic.".to_owned()));
        }
        named.iter().try_for_each(|topic| check_topic(topic)).map_err(refuse)?;
        Ok(Self { names: SplitNames::new(&named, &shown), choice, description, identity })
    }

    /// Empty for a pattern.
    pub fn named(&self) -> Vec<String> {
        self.choice.named()
    }

    pub fn includes(&self, partition: &Partition) -> bool {
        match &self.choice {
            Choice::Named(topics) => topics.contains(&partition.topic),
            // Kafka's own topics start so.
            Choice::Pattern(pattern) => {
                pattern.is_match(&partition.topic) && !partition.topic.starts_with("__")
            }
            Choice::Assigned(partitions) => partitions.binary_search(partition).is_ok(),
        }
    }

    /// Those that exist now, in order. A topic or a partition that is named must.
    pub async fn partitions(&self, connection: &Arc<Connection<Consumer>>) -> Result<Vec<Partition>> {
        let mut found = match &self.choice {
            Choice::Pattern(_) => cluster::all_partitions(connection).await?,
            _ => cluster::partitions(connection, &self.named()).await?,
        };
        found.retain(|partition| self.includes(partition));
        if let Choice::Assigned(assigned) = &self.choice
            && let Some(missing) = assigned.iter().find(|partition| found.binary_search(partition).is_err())
        {
            return Err(
                connection.unavailable(format_args!("find {missing}"), "it does not exist. Correct `assign`")
            );
        }
        Ok(found)
    }
}

impl Choice {
    fn named(&self) -> Vec<String> {
        let mut topics = match self {
            Self::Named(topics) => topics.clone(),
            Self::Pattern(_) => Vec::new(),
            Self::Assigned(partitions) => {
                partitions.iter().map(|partition| partition.topic.clone()).collect()
            }
        };
        topics.dedup();
        topics
    }
}

fn assigned(text: &str) -> Result<Vec<Partition>, String> {
    let given: BTreeMap<String, BTreeSet<u16>> = serde_json::from_str(text)
        .map_err(|error| format!(r#"{error}. Write it like `{{"topic": [0, 1]}}`."#))?;
    let of_topic = |(topic, numbers): (String, BTreeSet<u16>)| {
        numbers.into_iter().map(move |number| Partition { topic: topic.clone(), number: number.into() })
    };
    Ok(given.into_iter().flat_map(of_topic).collect())
}
