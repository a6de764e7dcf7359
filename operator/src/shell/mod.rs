//! Watches the cluster, and carries out what `decide` says.

mod cluster;
mod config_maps;
pub mod drivers;
pub mod leader;
mod metrics;
mod pass;
mod scope;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::{Controller, WatchStreamExt, controller, predicates, watcher};
use kube::{Client, ResourceExt};
use tracing::{debug, warn};

use self::config_maps::ConfigMaps;
use self::drivers::Drivers;
use self::metrics::{Metrics, Outcome};
use self::pass::Context;
use self::scope::Scope;
use crate::query::Query;
use crate::{Config, names};

const QUERIES_AT_ONCE: u16 = 64;
const LONGEST_PASS: Duration = Duration::from_secs(60);
const AFTER_CONFLICT: Duration = Duration::from_millis(100);
const AFTER_ERROR: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Kubernetes(#[from] kube::Error),
    #[error("the API server did not answer in time")]
    TimedOut,
}

impl Error {
    fn is_conflict(&self) -> bool {
        matches!(self, Self::Kubernetes(kube::Error::Api(status)) if status.is_conflict() || status.is_not_found())
    }
}

/// Serves these namespaces, or all if there are none. It never returns, and may be dropped at any time.
pub async fn run(client: Client, namespaces: &[String], drivers: Drivers, config: Config) {
    let mut namespaces: Vec<_> = namespaces.iter().cloned().map(Some).collect();
    namespaces.sort();
    namespaces.dedup();
    namespaces.extend(namespaces.is_empty().then_some(None));
    let (stores, writers): (Vec<_>, Vec<_>) = namespaces.iter().map(|_| reflector::store()).unzip();
    let metrics = Metrics::new(&stores);
    let controllers = namespaces.into_iter().zip(writers).map(|(namespace, writer)| {
        serve(
            Scope { client: client.clone(), namespace },
            writer,
            stores.clone(),
            drivers.clone(),
            config.clone(),
            metrics.clone(),
        )
    });
    futures::future::join_all(controllers).await;
}

async fn serve(
    scope: Scope,
    writer: Writer<Query>,
    all_stores: Vec<Store<Query>>,
    drivers: Drivers,
    config: Config,
    metrics: Metrics,
) {
    let cached_queries = writer.as_reader();
    // Only a new generation counts as an event, or each status write would ask the driver for the next one.
    let queries = watcher(scope.api::<Query>(), watcher::Config::default())
        .default_backoff()
        .reflect(writer)
        .applied_objects()
        .predicate_filter(predicates::generation, Default::default());
    let (cached_pods, writer) = reflector::store();
    let pods = watcher(scope.api::<Pod>(), watcher::Config::default().labels(names::ROLE_LABEL))
        .default_backoff()
        .modify(|pod| (pod.spec, pod.metadata.annotations, pod.metadata.managed_fields) = (None, None, None))
        .reflect(writer)
        .touched_objects();

    let (config_maps, changed_maps) = ConfigMaps::watch(&scope);
    let all_queries = cached_queries.clone();
    let concerned = move |entry| {
        let queries = all_queries.state().into_iter().filter(|query| config_maps::concerns(&entry, query));
        queries.map(|query| ObjectRef::from_obj(&*query)).collect::<Vec<_>>()
    };

    Controller::for_stream(queries, cached_queries)
        .owns_stream(pods)
        .watches_stream(changed_maps, concerned)
        .with_config(controller::Config::default().concurrency(QUERIES_AT_ONCE))
        .run(
            reconcile,
            after_error,
            Arc::new(Context {
                client: scope.client,
                config,
                drivers,
                cached_queries: all_stores,
                cached_pods,
                config_maps,
                metrics,
            }),
        )
        .for_each(async |result| match result {
            Err(controller::Error::QueueError(error)) => {
                warn!("cannot watch queries, pods and ConfigMaps: {error}")
            }
            Err(error) => debug!("{error}"),
            Ok(_) => {}
        })
        .await;
}

async fn reconcile(query: Arc<Query>, context: Arc<Context>) -> Result<controller::Action, Error> {
    let started = Instant::now();
    let passing = async {
        Ok(tokio::time::timeout(LONGEST_PASS, context.pass(&query)).await.map_err(|_| Error::TimedOut)??)
    };
    let look_again: Result<Duration, Error> = passing.await;
    let outcome = match &look_again {
        Ok(_) => Outcome::Done,
        Err(error) if error.is_conflict() => Outcome::Conflict,
        Err(_) => Outcome::Error,
    };
    context.metrics.record(outcome, started.elapsed());
    look_again.map(controller::Action::requeue)
}

fn after_error(query: Arc<Query>, error: &Error, _: Arc<Context>) -> controller::Action {
    if error.is_conflict() {
        return controller::Action::requeue(AFTER_CONFLICT);
    }
    warn!(namespace = query.namespace(), query = query.name_any(), "{error}");
    controller::Action::requeue(AFTER_ERROR)
}
