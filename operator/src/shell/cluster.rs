//! The requests to the API server for one query.

use k8s_openapi::api::core::v1::{self as core, ConfigMap, Pod, Secret};
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::{Api, Client, Error, Resource, ResourceExt, Result};
use rillway_crds::status::StreamingQueryStatus;
use serde_json::json;
use tracing::warn;

use super::config_maps::copies_among;
use crate::decide::{Action, Rejection};
use crate::events::Notice;
use crate::pod::{Cause, QueryPod};
use crate::query::Query;
use crate::{names, objects};

const MANAGER: &str = "rillway-operator";
const HURRIED_SECONDS: u32 = 3;

pub struct Objects {
    pub query: Query,
    pub pods: Vec<QueryPod>,
    /// The names of its copies of ConfigMaps.
    pub copies: Vec<String>,
}

pub struct Cluster {
    queries: Api<Query>,
    pods: Api<Pod>,
    secrets: Api<Secret>,
    config_maps: Api<ConfigMap>,
    events: Api<Event>,
    /// The kubelet still writes this older kind.
    pod_events: Api<core::Event>,
}

impl Cluster {
    pub fn new(client: &Client, query: &Query) -> Self {
        let namespace = query.namespace().unwrap_or_default();
        Self {
            queries: Api::namespaced(client.clone(), &namespace),
            pods: Api::namespaced(client.clone(), &namespace),
            secrets: Api::namespaced(client.clone(), &namespace),
            config_maps: Api::namespaced(client.clone(), &namespace),
            events: Api::namespaced(client.clone(), &namespace),
            pod_events: Api::namespaced(client.clone(), &namespace),
        }
    }

    /// As they are now.
    pub async fn read(&self, cached: &Query, has_copies: bool) -> Result<Objects> {
        let query = self.queries.get(&cached.name_any()).await?;
        let selector = format!("{}={}", names::QUERY_LABEL, names::label_value(&query));
        let own = ListParams::default().labels(&selector);
        let pods = self.pods.list(&own).await?;
        let has_files = query.spec.as_ref().is_ok_and(|spec| !spec.files.is_empty());
        let copies = match has_files || has_copies {
            true => copies_among(self.config_maps.list_metadata(&own).await?.iter(), &query),
            false => Vec::new(),
        };
        let pods = pods.iter().filter_map(|pod| QueryPod::of(&query, pod)).collect();
        Ok(Objects { query, pods, copies })
    }

    /// Gives the first creation of each attempt that the API server turned down.
    pub async fn perform(&self, query: &Query, actions: &[Action]) -> Result<Vec<Rejection>> {
        let mut rejections = Vec::<Rejection>::new();
        for action in actions {
            let (attempt, creates) =
                (action.attempt(), !matches!(action, Action::Delete { .. } | Action::DeleteCopy(_)));
            if rejections.iter().any(|rejection| rejection.attempt == attempt) {
                continue;
            }
            match self.perform_one(query, action).await {
                // The server is busy, or a ConfigMap has just gone. Neither is a refusal.
                Err(Error::Api(status)) if matches!(status.code, 404 | 429) => {
                    return Err(Error::Api(status));
                }
                Err(Error::Api(status)) if creates => rejections.push(Rejection {
                    attempt,
                    is_final: status.is_invalid(),
                    message: status.message,
                }),
                // A webhook, say. The next pass tries again, and the status must not freeze meanwhile.
                Err(Error::Api(status)) if !status.is_conflict() => {
                    warn!(query = query.name_any(), "a deletion was turned down: {}", status.message)
                }
                other => other?,
            }
        }
        Ok(rejections)
    }

    async fn perform_one(&self, query: &Query, action: &Action) -> Result<()> {
        match action {
            Action::Delete { name, uid, is_hurried } => {
                self.delete(name, uid, is_hurried.then_some(HURRIED_SECONDS)).await
            }
            Action::DeleteCopy(name) => {
                unless_gone(self.config_maps.delete(name, &DeleteParams::default()).await)
            }
            Action::Copy(name) => {
                let copy = objects::copy(query, self.config_maps.get(name).await?);
                unless_there(self.config_maps.create(&PostParams::default(), &copy).await)
            }
            Action::EnsureToken(_) => self.ensure_token(query).await,
            Action::Create(_, pod) => unless_there(self.pods.create(&PostParams::default(), pod).await),
        }
    }

    /// Fails with a conflict if the query has changed since it was read.
    pub async fn write_status(&self, query: &Query, status: &StreamingQueryStatus) -> Result<Query> {
        let object = json!({
            "apiVersion": Query::api_version(&()),
            "kind": Query::kind(&()),
            "metadata": {"name": query.name_any(), "resourceVersion": query.resource_version()},
            "status": status,
        });
        self.queries.patch_status(&query.name_any(), &apply(), &Patch::Apply(object)).await
    }

    pub async fn publish(&self, query: &Query, notice: Notice) -> Result<()> {
        let event = Event {
            metadata: ObjectMeta {
                generate_name: Some(format!("{}-", names::label_value(query))),
                ..Default::default()
            },
            event_time: Some(MicroTime(Timestamp::now())),
            type_: Some(if notice.is_warning { "Warning" } else { "Normal" }.to_owned()),
            action: Some("Reconcile".to_owned()),
            reason: Some(notice.reason),
            note: Some(notice.note),
            regarding: Some(query.object_ref(&())),
            reporting_controller: Some(MANAGER.to_owned()),
            reporting_instance: Some(MANAGER.to_owned()),
            ..Default::default()
        };
        self.events.create(&PostParams::default(), &event).await.map(drop)
    }

    /// The latest last.
    pub async fn warnings_about(&self, pod: &QueryPod) -> Result<Vec<Cause>> {
        let its_warnings =
            ListParams::default().fields(&format!("involvedObject.uid={},type=Warning", pod.uid));
        let mut events = self.pod_events.list(&its_warnings).await?.items;
        events.sort_by_key(|event| event.last_timestamp.clone());
        Ok(events
            .into_iter()
            .filter_map(|event| Some(Cause { reason: event.reason?, message: event.message? }))
            .collect())
    }

    async fn delete(&self, name: &str, uid: &str, grace_period_seconds: Option<u32>) -> Result<()> {
        let preconditions = Some(Preconditions { uid: Some(uid.to_owned()), resource_version: None });
        unless_gone(
            self.pods
                .delete(name, &DeleteParams { preconditions, grace_period_seconds, ..Default::default() })
                .await,
        )
    }

    /// A plain creation: it keeps the token that is there, and needs no right to read or change Secrets.
    async fn ensure_token(&self, query: &Query) -> Result<()> {
        unless_there(
            self.secrets.create(&PostParams::default(), &objects::token_secret(query, rand::random())).await,
        )
    }
}

fn unless_gone<T>(deleted: Result<T>) -> Result<()> {
    match deleted {
        Err(Error::Api(status)) if status.is_not_found() => Ok(()),
        other => other.map(drop),
    }
}

fn unless_there<T>(created: Result<T>) -> Result<()> {
    match created {
        Err(Error::Api(status)) if status.is_already_exists() => Ok(()),
        other => other.map(drop),
    }
}

fn apply() -> PatchParams {
    PatchParams::apply(MANAGER).force()
}
