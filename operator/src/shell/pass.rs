//! One pass over one query: observe, decide, act, write the status. It goes on at once from what it has written ahead.

use std::time::{Duration, SystemTime};

use futures::FutureExt;
use futures::future::join_all;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::runtime::reflector::Store;
use kube::{Client, ResourceExt};
use rillway_crds::driver::API_PORT;
use rillway_crds::status::{Attempt, StreamingQueryStatus};
use rillway_telemetry::Span;
use tracing::{info, warn};

use super::cluster::{Cluster, Objects};
use super::config_maps::ConfigMaps;
use super::drivers::Drivers;
use super::metrics::Metrics;
use crate::decide::{Decision, Observed, are_rivals, decide};
use crate::pod::QueryPod;
use crate::query::Query;
use crate::{Config, events};

/// Pods whose Events one pass reads.
const MOST_EXPLAINED: usize = 4;

const AFTER_LOST_FIELDS: Duration = Duration::from_secs(10);

pub struct Context {
    pub client: Client,
    pub config: Config,
    pub drivers: Drivers,
    /// Of every namespace that is watched.
    pub cached_queries: Vec<Store<Query>>,
    pub cached_pods: Store<Pod>,
    pub config_maps: ConfigMaps,
    pub metrics: Metrics,
}

impl Context {
    /// Says when to look again.
    pub async fn pass(&self, cached: &Query) -> kube::Result<Duration> {
        let started = SystemTime::now();
        let cluster = &Cluster::new(&self.client, cached);
        let has_all_pods = matches!(self.cached_pods.wait_until_ready().now_or_never(), Some(Ok(())));
        let pods = self.cached_pods.state().iter().filter_map(|pod| QueryPod::of(cached, pod)).collect();
        let objects = Objects { query: cached.clone(), pods, copies: self.config_maps.cached_copies(cached) };
        let (mut objects, mut is_fresh) = (explained(cluster, objects).await?, false);
        loop {
            let mut seen = self.observe(objects).await?;
            let mut decision = decide(&seen, &self.config);
            // If its first status can be written, no pod of its own can exist. So a fleet lists no pods.
            is_fresh |= has_all_pods && is_new(&seen) && decision.actions.is_empty();
            if !is_fresh && needs_fresh_facts(&seen, &decision) {
                let fresh = cluster.read(cached, !seen.copies.is_empty()).await?;
                (objects, is_fresh) = (explained(cluster, fresh).await?, true);
                continue;
            }
            let has_acted = !decision.actions.is_empty();
            // Most passes only copy progress, and would drown these.
            let span = if has_acted { trace(cached, started, &decision) } else { Span::default() };
            let performed = cluster.perform(&seen.query, &decision.actions).await;
            seen.rejections = performed.inspect_err(|error| span.fail(error))?;
            if !seen.rejections.is_empty() {
                decision = decide(&seen, &self.config);
            }
            if decision.status == seen.query.status {
                return Ok(decision.look_again);
            }
            let query = cluster.write_status(&seen.query, &decision.status).await?;
            announce(cluster, &seen.query, &decision.status).await;
            if !query.status.attempts().eq(decision.status.attempts()) {
                warn!(
                    namespace = cached.namespace(),
                    query = cached.name_any(),
                    "its status lost fields: apply this release's CRD"
                );
                return Ok(AFTER_LOST_FIELDS);
            }
            if has_acted || !decision.look_again.is_zero() {
                return Ok(decision.look_again);
            }
            objects = Objects { query, pods: seen.pods, copies: seen.copies };
        }
    }

    async fn observe(&self, Objects { query, pods, copies }: Objects) -> kube::Result<Observed> {
        let mut seen = Observed {
            config_maps: self.config_maps.named_by(&query).await?,
            query,
            pods,
            copies,
            answers: Default::default(),
            rejections: Vec::new(),
            has_rivals: false,
            now: now(),
        };
        let ask = async |(attempt, ip)| (attempt, self.drivers.ask((ip, API_PORT).into()).await);
        seen.answers =
            join_all(seen.drivers_to_ask().map(ask).collect::<Vec<_>>()).await.into_iter().collect();
        seen.has_rivals = !seen.answers.is_empty() && self.has_rivals(&seen.query);
        seen.now = now();
        Ok(seen)
    }

    fn has_rivals(&self, query: &Query) -> bool {
        let waits = query.status.attempt.as_ref().is_some_and(|attempt| attempt.waiting_since.is_some());
        waits
            && self.cached_queries.iter().any(|store| store.find(|other| are_rivals(query, other)).is_some())
    }
}

fn trace(query: &Query, started: SystemTime, decision: &Decision) -> Span {
    let span = Span::root("reconcile", started);
    span.label("namespace", &query.namespace().unwrap_or_default());
    span.label("query", &query.name_any());
    span.count("actions", decision.actions.len() as u64);
    span
}

async fn announce(cluster: &Cluster, query: &Query, written: &StreamingQueryStatus) {
    for notice in events::between(&query.status, written) {
        info!(
            namespace = query.namespace(),
            query = query.name_any(),
            reason = notice.reason,
            "{}",
            notice.note
        );
        if let Err(error) = cluster.publish(query, notice).await {
            warn!(namespace = query.namespace(), query = query.name_any(), "cannot record an Event: {error}");
        }
    }
}

async fn explained(cluster: &Cluster, mut objects: Objects) -> kube::Result<Objects> {
    // The cache has no order, and a message that names the first blocked pod must not flap.
    objects.pods.sort_by(|a, b| a.name.cmp(&b.name));
    let unexplained = objects.pods.iter_mut().filter(|pod| pod.is_unexplained(now()));
    for pod in unexplained.take(MOST_EXPLAINED).collect::<Vec<_>>() {
        let warnings = cluster.warnings_about(pod).await?;
        pod.explain(warnings);
    }
    Ok(objects)
}

fn is_new(seen: &Observed) -> bool {
    seen.query.status.observed_generation < 0 && seen.pods.is_empty()
}

/// The caches may lag. They are good enough to report progress and to note that a driver exists, since a stale status
/// cannot be written. They are not good enough to miss or to touch a pod.
fn needs_fresh_facts(seen: &Observed, decision: &Decision) -> bool {
    let (old, new) = (&seen.query.status, &decision.status);
    let unseen = |attempt: &Attempt| Attempt { driver_seen: false, ..attempt.clone() };
    !decision.actions.is_empty() || !old.attempts().map(unseen).eq(new.attempts().map(unseen))
}

/// In whole milliseconds, so that a time reads back from the status as it was written.
fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}
