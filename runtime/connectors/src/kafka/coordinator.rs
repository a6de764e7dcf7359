//! Decides which offsets each batch reads.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use rillway_core::Result;
use rillway_core::source::{Backlog, Chore, Limit, Position, Range, SourceCoordinator};
use tokio::runtime::Handle;

use super::client::{Connection, Consumer};
use super::partition::{EARLIEST, LATEST, Offsets, Partition};
use super::start::{Numbers, STRATEGY};
use super::subscription::Subscription;
use super::{cluster, group};

/// New partitions are rare, so not every refresh looks for them.
const PARTITIONS_KEPT_FOR: Duration = Duration::from_secs(1);

pub struct Coordinator {
    subscription: Arc<Subscription>,
    connection: Arc<Connection<Consumer>>,
    /// With `kafka.group.id`.
    group: Option<Arc<Connection<Consumer>>>,
    last_range: Instant,
    partitions: Vec<Partition>,
    partitions_found: Option<Instant>,
    /// As of the last refresh.
    latest: Offsets,
    /// Where to go on in partitions that are new, or that lost the offset which the query had reached.
    restarts: Offsets,
    /// The position that the last refresh judged. A restart applies only while its partition is still there.
    refreshed_at: Offsets,
}

impl Coordinator {
    pub fn new(subscription: Arc<Subscription>) -> Result<Self> {
        let (settings, runtime) = (&subscription.settings, Handle::current());
        let group =
            settings.committer().map(|config| Connection::open(config, settings, &runtime).map(Arc::new));
        Ok(Self {
            connection: subscription.connect(0, &runtime)?,
            group: group.transpose()?,
            last_range: Instant::now(),
            subscription,
            partitions: Vec::new(),
            partitions_found: None,
            latest: Offsets::new(),
            restarts: Offsets::new(),
            refreshed_at: Offsets::new(),
        })
    }

    async fn find_partitions(&mut self) -> Result<()> {
        if self.partitions_found.is_none_or(|found| found.elapsed() >= PARTITIONS_KEPT_FOR) {
            self.partitions = self.subscription.topics.partitions(&self.connection).await?;
            self.partitions_found = Some(Instant::now());
        }
        Ok(())
    }

    fn check_names_all(&self, given: &Offsets) -> Result<()> {
        let refuse =
            |problem: String| Err(self.subscription.options.refuse(self.subscription.start.option, problem));
        if let Some(absent) = self.partitions.iter().find(|partition| !given.contains_key(partition)) {
            let hint = if self.subscription.start.is_by_time() {
                ""
            } else {
                ": -2 is the earliest offset, -1 the latest"
            };
            return refuse(format!("{absent} is missing. Name every partition{hint}."));
        }
        match given.keys().find(|partition| self.partitions.binary_search(partition).is_err()) {
            Some(surplus) => refuse(format!("there is no {surplus}.")),
            None => Ok(()),
        }
    }

    async fn offsets_at(&self, times: Offsets) -> Result<Offsets> {
        let Subscription { start, options, .. } = &*self.subscription;
        let offsets = cluster::offsets_at(&self.connection, times).await?;
        match offsets.iter().find(|(_, offset)| **offset == LATEST && !start.may_be_latest) {
            Some((partition, _)) => Err(options.refuse(
                start.option,
                format_args!("{partition} has no record since that time. To start at its end, set `{STRATEGY}: latest`."),
            )),
            None => Ok(offsets),
        }
    }

    /// The position, with the partitions that it lacks and without the offsets that are lost.
    fn resumed(&self, position: &Position) -> Result<Offsets> {
        let mut offsets = self.subscription.topics.names.offsets_of(position)?;
        for (partition, restart) in &self.restarts {
            if offsets.get(partition) == self.refreshed_at.get(partition) {
                offsets.insert(partition.clone(), *restart);
            }
        }
        Ok(offsets)
    }

    fn behind(&self, partition: &Partition, next: i64) -> u64 {
        self.latest.get(partition).map_or(0, |latest| (latest - next).max(0) as u64)
    }
}

#[async_trait]
impl SourceCoordinator for Coordinator {
    async fn initial_position(&mut self) -> Result<Position> {
        self.find_partitions().await?;
        let mut offsets = match &self.subscription.start.numbers {
            Numbers::Everywhere(edge) => {
                self.partitions.iter().map(|partition| (partition.clone(), *edge)).collect()
            }
            Numbers::Each(given) => self.check_names_all(given).map(|()| given.clone())?,
        };
        // A record that comes after its partition had none since a time must lie past this.
        let ends = cluster::offsets(&self.connection, &self.partitions, LATEST).await?;
        if self.subscription.start.is_by_time() {
            offsets = self.offsets_at(offsets).await?;
        }
        let earliest = cluster::offsets(&self.connection, &self.partitions, EARLIEST).await?;
        let latest = cluster::offsets(&self.connection, &self.partitions, LATEST).await?;
        for (((partition, offset), earliest), latest) in
            offsets.iter_mut().zip(earliest.into_values()).zip(latest.into_values())
        {
            *offset = match *offset {
                EARLIEST => earliest,
                LATEST => ends.get(partition).copied().unwrap_or(latest),
                // Once recorded, a mistaken offset could not be corrected.
                given if given < earliest || given > latest => {
                    self.subscription.report_loss(partition, given, &(earliest..latest))?;
                    given.min(latest).max(earliest)
                }
                given => given,
            };
        }
        Ok(self.subscription.topics.names.position_of(&offsets))
    }

    async fn refresh(&mut self, position: &Position) -> Result<()> {
        let read = self.subscription.topics.names.offsets_of(position)?;
        self.find_partitions().await?;
        let mut latest = cluster::offsets(&self.connection, &self.partitions, LATEST).await?;
        let is_ahead =
            |latest: &Offsets, partition, next: &i64| *next > latest.get(partition).copied().unwrap_or(0);
        if read.iter().any(|(partition, next)| {
            is_ahead(&latest, partition, next) && !self.restarts.contains_key(partition)
        }) {
            // A broker that has just restarted or lost its lead can give a stale answer.
            tokio::time::sleep(PARTITIONS_KEPT_FOR).await;
            self.find_partitions().await?;
            latest = cluster::offsets(&self.connection, &self.partitions, LATEST).await?;
        }
        // Where deleted offsets are fatal, the readers notice them and save us a request.
        let may_skip = !self.subscription.data_loss.is_fatal;
        let unsure = |partition: &&Partition| {
            read.get(partition).is_none_or(|next| may_skip && latest.get(partition) > Some(next))
        };
        let unsure: Vec<Partition> = self.partitions.iter().filter(unsure).cloned().collect();
        let mut restarts = cluster::offsets(&self.connection, &unsure, EARLIEST).await?;
        restarts.retain(|partition, earliest| read.get(partition).is_none_or(|next| next < earliest));
        for (partition, next) in &read {
            let end = latest.get(partition).copied().unwrap_or(0);
            if *next > end {
                restarts.insert(partition.clone(), end);
            }
            // Under `failOnDataLoss` the first report fails, so this only spares repeated warnings.
            if let Some(restart) = restarts.get(partition).filter(|_| !self.restarts.contains_key(partition))
            {
                self.subscription.report_loss(partition, *next, &(*restart..end))?;
            }
        }
        (self.latest, self.restarts, self.refreshed_at) = (latest, restarts, read);
        Ok(())
    }

    fn next_range(&mut self, position: &Position, limit: Limit) -> Result<Option<Range>> {
        let start = self.resumed(position)?;
        let total: u128 =
            start.iter().map(|(partition, next)| u128::from(self.behind(partition, *next))).sum();
        let start_position = self.subscription.topics.names.position_of(&start);
        // A range with no records still puts a new partition, or the end of a truncated one, on record.
        if total == 0 && start_position == *position {
            return Ok(None);
        }
        if let Some((least, delay)) =
            self.subscription.least_per_trigger.filter(|_| limit == Limit::PerTrigger)
            && total < least.into()
            && self.last_range.elapsed() < delay
        {
            return Ok(None);
        }
        self.last_range = Instant::now();
        let most = self.subscription.most_per_trigger.filter(|_| limit == Limit::PerTrigger);
        let end = start.into_iter().map(|(partition, next)| {
            let behind = self.behind(&partition, next);
            // As in Spark: in proportion to the backlog, and at least one from each partition that has any.
            let share =
                most.map_or(behind, |most| (u128::from(most) * u128::from(behind) / total.max(1)) as u64);
            (partition, next + share.max(1).min(behind) as i64)
        });
        Ok(Some(Range {
            start: start_position,
            end: self.subscription.topics.names.position_of(&end.collect()),
            ..Range::default()
        }))
    }

    fn acknowledge(&mut self, position: &Position) -> Option<Chore> {
        let offsets =
            self.subscription.topics.names.offsets_of(position).ok().filter(|offsets| !offsets.is_empty())?;
        Some(Box::pin(group::commit(self.group.clone()?, offsets)))
    }

    fn tasks(&self) -> Option<usize> {
        (!self.partitions.is_empty()).then(|| self.subscription.tasks_for(self.partitions.len()))
    }

    fn backlog(&self, position: &Position) -> Backlog {
        let read = self.resumed(position).unwrap_or_default();
        let behind: Vec<u64> = read.iter().map(|(partition, next)| self.behind(partition, *next)).collect();
        let (Some(least), Some(most), false) =
            (behind.iter().min(), behind.iter().max(), self.latest.is_empty())
        else {
            return Backlog::default();
        };
        let total: u64 = behind.iter().sum();
        let mut average = String::new();
        rillway_core::text::write_double(&mut average, total as f64 / behind.len() as f64);
        let metrics = [("min", least.to_string()), ("max", most.to_string()), ("avg", average)];
        Backlog {
            latest: Some(self.subscription.topics.names.position_of(&self.latest)),
            records: Some(total),
            bytes: None,
            metrics: metrics
                .into_iter()
                .map(|(kind, value)| (format!("{kind}OffsetsBehindLatest"), value))
                .collect(),
        }
    }
}
