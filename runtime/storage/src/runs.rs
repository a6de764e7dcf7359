//! Runs: one object for each start or rollback, which fences all earlier ones and says who owns the checkpoint.

use chrono::{DateTime, Utc};
use rillway_core::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::control;
use crate::location::Location;

pub(crate) const RUNS: &str = "runs";

/// The resource for which a driver runs. A local run may know only the name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub namespace: Option<String>,
    pub name: String,
    pub uid: Option<String>,
    pub generation: Option<i64>,
}

#[derive(Serialize, Deserialize)]
pub struct RunObject {
    pub owner: Owner,
    /// Tells a driver its own run from a rival's, when the reply to creating it never came.
    pub driver: Uuid,
    pub time: DateTime<Utc>,
    /// The last record that there was. A log that ends earlier has lost some.
    pub head: Option<u64>,
}

pub(crate) async fn read(location: &Location, number: u64) -> Result<RunObject> {
    let name = control::numbered(RUNS, number);
    control::read(location, &name).await?.ok_or_else(|| location.missing(&name))
}

pub async fn last(location: &Location) -> Result<Option<(u64, RunObject)>> {
    let Some(number) = control::last_number(location, RUNS).await? else { return Ok(None) };
    Ok(Some((number, read(location, number).await?)))
}

/// Tells whether a run still holds its checkpoint.
#[derive(Clone)]
pub struct Fence {
    pub(crate) location: Location,
    pub(crate) run: u64,
    pub(crate) uid: Option<String>,
}

impl Fence {
    /// Fails if there is a later run. Runs are consecutive and never deleted, so one lookup tells.
    pub async fn check(&self) -> Result<()> {
        match control::read(&self.location, &control::numbered(RUNS, self.run + 1)).await? {
            Some(later) => Err(self.closed_by(&later)),
            None => Ok(()),
        }
    }

    pub(crate) fn closed_by(&self, later: &RunObject) -> Error {
        let (kind, who) = match later.owner.uid == self.uid {
            true => (ErrorKind::Fenced, "another driver of"),
            false => (ErrorKind::Displaced, "another copy of the query"),
        };
        let (location, number) = (&self.location, self.run + 1);
        Error::new(
            kind,
            format!("{who} `{}` took {location} with run {number}. Only one may run at a time.", later.owner),
        )
    }
}

/// Fails unless this process sees the run that its driver created. A folder that the two do not share would
/// otherwise swallow state without a word.
pub async fn require_visible(location: &Location, run: u64) -> Result<()> {
    match location.fetch(&control::numbered(RUNS, run)).await? {
        Some(_) => Ok(()),
        None => Err(Error::invalid(format!(
            "an executor cannot see the driver's checkpoint at {location}. Use an object store, or a folder that all share."
        ))),
    }
}

impl Owner {
    pub(crate) fn is_same_query(&self, other: &Self) -> bool {
        let namespaces = self.namespace.as_ref().zip(other.namespace.as_ref());
        self.name == other.name && namespaces.is_none_or(|(ours, theirs)| ours == theirs)
    }

    /// The two generations, if the other is a later one of this very resource.
    pub(crate) fn outdated_by(&self, other: &Self) -> Option<(i64, i64)> {
        let generations = self.generation.zip(other.generation);
        generations.filter(|(ours, theirs)| self.uid.is_some() && self.uid == other.uid && ours < theirs)
    }
}

impl std::fmt::Display for Owner {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(formatter, "{namespace}/{}", self.name),
            None => formatter.write_str(&self.name),
        }
    }
}
