//! How a driver takes a checkpoint: who may, and from what it goes on.

use chrono::Utc;
use rillway_core::{Error, Result};
use rillway_crds::KEY_GROUPS;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::contents::DATA;
use crate::control::{self, Creation};
use crate::location::Location;
use crate::log::{self, LOG, Log};
use crate::record::Record;
use crate::runs::{self, Fence, Owner, RUNS, RunObject};

const METADATA: &str = "metadata";

/// A name of each kind that a checkpoint's folder holds.
pub fn typical_names() -> [String; 5] {
    let data = |suffix: &str| format!("{DATA}/1/{}.{suffix}", Uuid::nil().simple());
    [
        METADATA.to_owned(),
        control::numbered(RUNS, 1),
        control::numbered(LOG, 1),
        data("changelog"),
        data("rows"),
    ]
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    query_id: Uuid,
    key_groups: usize,
}

/// One driver's hold on a checkpoint. It writes nothing until [`begin_run`](Self::begin_run).
pub struct Checkpoint {
    location: Location,
    owner: Owner,
    /// The id of the manifest's restore. Until that is applied, it lets another query's checkpoint be taken.
    restore: Option<String>,
    driver: Uuid,
    /// The last run that this driver created.
    run: Option<u64>,
}

/// What a checkpoint holds, if there is one.
#[derive(Debug, Default, PartialEq)]
pub struct Inspected {
    pub query_id: Option<Uuid>,
    pub head: Option<Record>,
}

/// What a new run starts from.
pub struct Recovered {
    pub query_id: Uuid,
    pub head: Option<Record>,
    pub log: Log,
}

/// Reads a checkpoint, whoever owns it. It disturbs no running driver.
pub async fn inspect(location: &Location) -> Result<Inspected> {
    let query_id = read_metadata(location).await?.map(|metadata| metadata.query_id);
    Ok(Inspected { query_id, head: log::head(location).await?.map(|(_, record)| record) })
}

impl Checkpoint {
    pub fn new(location: Location, owner: Owner, restore: Option<String>) -> Self {
        Self { location, owner, restore, driver: Uuid::new_v4(), run: None }
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Also checks that this owner may take the checkpoint.
    pub async fn inspect(&self) -> Result<Inspected> {
        let inspected = inspect(&self.location).await?;
        if self.run.is_none() {
            self.admit().await?;
        }
        Ok(inspected)
    }

    /// Creates a run, which fences every earlier one, and reads the record to go on from.
    ///
    /// A driver's first run follows whichever is the last. Each further one must follow its own, so that a
    /// driver that was replaced can never take the checkpoint back.
    pub async fn begin_run(&mut self) -> Result<Recovered> {
        let last_record = self.require_whole_log().await?;
        let query_id = self.establish(last_record.is_some()).await?;
        let run = self.create_run(last_record).await?;
        let (number, head) = log::head(&self.location).await?.unzip();
        let fence = Fence { location: self.location.patient(), ..self.fence_of(run) };
        fence.check().await?;
        Ok(Recovered { query_id, head, log: Log { fence, next: number.map_or(0, |number| number + 1) } })
    }

    /// That of this driver's last run.
    pub fn fence(&self) -> Option<Fence> {
        self.run.map(|run| self.fence_of(run))
    }

    fn fence_of(&self, run: u64) -> Fence {
        Fence { location: self.location.clone(), run, uid: self.owner.uid.clone() }
    }

    /// Returns the number of the last record. Each listing is of something that is written after those that are
    /// listed next, so a driver at work beside this one cannot make a whole checkpoint look damaged.
    async fn require_whole_log(&self) -> Result<Option<u64>> {
        let has_data = !self.location.is_empty(DATA).await?;
        let seen = runs::last(&self.location).await?.and_then(|(_, run)| run.head);
        let last = control::last_number(&self.location, LOG).await?;
        if let Some(lost) = seen.or(has_data.then_some(0)).filter(|seen| Some(*seen) > last) {
            return Err(self.location.missing(&control::numbered(LOG, lost)));
        }
        if last.is_some() && self.location.is_empty(RUNS).await? {
            return Err(self.location.missing(RUNS));
        }
        Ok(last)
    }

    /// Creates the checkpoint if there is none, and returns the query's id.
    async fn establish(&self, has_log: bool) -> Result<Uuid> {
        let mut metadata = read_metadata(&self.location).await?;
        if metadata.is_none() && !has_log {
            let new = Metadata { query_id: Uuid::new_v4(), key_groups: KEY_GROUPS };
            control::create(&self.location, METADATA, &new).await?;
            metadata = read_metadata(&self.location).await?;
        }
        let metadata = metadata.ok_or_else(|| self.location.missing(METADATA))?;
        self.location.require_exclusive_creation(METADATA).await?;
        Ok(metadata.query_id)
    }

    async fn create_run(&mut self, head: Option<u64>) -> Result<u64> {
        loop {
            let number = match self.run {
                Some(own) => own + 1,
                None => {
                    let (last, namespace) = self.admit().await?;
                    // A local run knows no namespace, and must not make the checkpoint forget its own.
                    self.owner.namespace = self.owner.namespace.take().or(namespace);
                    last + 1
                }
            };
            let object = RunObject { owner: self.owner.clone(), driver: self.driver, time: Utc::now(), head };
            if control::create(&self.location, &control::numbered(RUNS, number), &object).await?
                == Creation::Won
            {
                self.run = Some(number);
                return Ok(number);
            }
            let holder = runs::read(&self.location, number).await?;
            if holder.driver == self.driver {
                self.run = Some(number);
            } else if let Some(fence) = self.fence() {
                return Err(fence.closed_by(&holder));
            }
        }
    }

    /// Returns the number of the last run, or zero, and its namespace, if this owner may follow it.
    async fn admit(&self) -> Result<(u64, Option<String>)> {
        let Self { location, owner: ours, .. } = self;
        let Some((number, RunObject { owner: theirs, .. })) = runs::last(location).await? else {
            return Ok((0, None));
        };
        if !ours.is_same_query(&theirs) && !self.has_restore_to_apply().await? {
            return Err(Error::invalid(format!(
                "{location} belongs to the query `{theirs}`, not to `{ours}`. Give each query a location of its own, \
                 or say with a new `checkpoint.restore` how this one takes it over."
            )));
        }
        if let Some((our_generation, their_generation)) = ours.outdated_by(&theirs) {
            return Err(Error::invalid(format!(
                "generation {their_generation} of `{ours}` has run on {location}, so generation {our_generation} may not. Run the latest manifest."
            )));
        }
        Ok((number, theirs.namespace))
    }

    async fn has_restore_to_apply(&self) -> Result<bool> {
        let Some(id) = &self.restore else { return Ok(false) };
        Ok(log::head(&self.location).await?.is_none_or(|(_, head)| !head.restores.contains(id)))
    }
}

async fn read_metadata(location: &Location) -> Result<Option<Metadata>> {
    match control::read::<Metadata>(location, METADATA).await? {
        Some(Metadata { key_groups, .. }) if key_groups != KEY_GROUPS => Err(Error::invalid(format!(
            "{location} has {key_groups} key groups, and this Rillway needs {KEY_GROUPS}."
        ))),
        metadata => Ok(metadata),
    }
}
