//! What a user writes. The doc comments become the text of `kubectl explain`.

use k8s_openapi::api::core::v1::{EnvFromSource, EnvVar};
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::checkpoint::CheckpointSpec;
use crate::files::FilesSpec;
pub use crate::options::OptionMap;
use crate::python::{FunctionSpec, ListenerSpec, TransformSpec};
use crate::resources::ResourcesSpec;
use crate::restart::{RestartSpec, Strategy, UpgradeSpec};
use crate::status::StreamingQueryStatus;
use crate::template::{DRIVER, PodTemplate};
use crate::{KEY_GROUPS, rules};

/// The name of the sink that `spec.sink` declares.
pub const DEFAULT_SINK: &str = "default";
const DEFAULT_SLOTS: u32 = 2;

/// What the query reads, computes and writes, and on what it runs.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "rillway.dev", version = "v1alpha1", kind = "StreamingQuery", shortname = "sq", namespaced)]
#[kube(status = "StreamingQueryStatus", derive = "PartialEq")]
#[kube(doc = "A streaming SQL query that checkpoints its progress and restarts by itself.")]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::spec()))]
pub struct StreamingQuerySpec {
    /// The streams that the query reads.
    #[schemars(length(min = 1, max = 64))]
    pub sources: Vec<SourceSpec>,
    /// Static inputs, for joins and initial state.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub tables: Vec<TableSpec>,
    /// Named steps, in order. Each may read the sources, the tables and the views before it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 128))]
    pub views: Vec<ViewSpec>,
    /// Python functions that SQL can call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 128))]
    pub functions: Vec<FunctionSpec>,
    /// Python classes that hear what the query does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub listeners: Vec<ListenerSpec>,
    /// The result, in Spark SQL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub sql: Option<String>,
    /// Where the result of `sql` goes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sink: Option<SinkSpec>,
    /// More outputs of the same read, beside or instead of `sql` and `sink`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub sinks: Vec<NamedSinkSpec>,
    /// The zone in which times are read, shown and cut into days, such as `Europe/Paris`: `UTC` by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_time_zone: Option<String>,
    /// When the query reads: exactly one of its fields. Micro-batches run back to back by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trigger: Option<TriggerSpec>,
    /// Where progress and state are kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<CheckpointSpec>,
    /// Tasks in each stage after a shuffle, from 1 to 1024: `executor.slots` by default, the machine's cores
    /// for a local run. It may change at any restart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = KEY_GROUPS))]
    pub shuffle_partitions: Option<u32>,
    /// The size and number of executor pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub executor: Option<ExecutorSpec>,
    /// The driver's pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub driver: Option<DriverSpec>,
    /// The image of the driver and the executors. A running query keeps its image when the operator's default
    /// changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub image: Option<String>,
    /// The service account of the driver and the executors.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub service_account_name: Option<String>,
    /// Environment variables of the driver and the executors. An option reads one as `$(NAME)`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub env: Vec<EnvVar>,
    /// Secrets and ConfigMaps whose keys become environment variables of the driver and the executors.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub env_from: Vec<EnvFromSource>,
    /// ConfigMaps and Secrets whose keys become files in the pods' working folder: Python modules, small tables, a CA.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub files: Vec<FilesSpec>,
    /// What follows a failure. The query is started again for ever by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restart: Option<RestartSpec>,
    /// Any new value restarts the query now, also a completed or a failed one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub restart_token: Option<String>,
    /// How an edit replaces the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub upgrade: Option<UpgradeSpec>,
    /// True stops the query at a checkpoint and frees its pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suspend: Option<bool>,
}

/// A stream that the query reads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceSpec {
    /// The name by which SQL reads the stream.
    #[schemars(length(min = 1, max = 128))]
    pub name: String,
    /// The connector: `kafka`, `kinesis`, `json`, `csv`, `parquet`, `text`, `delta`, `socket`, `rate` or
    /// `rate-micro-batch`.
    #[schemars(length(min = 1))]
    pub format: String,
    /// The columns, in Spark DDL: `card STRING, amount DOUBLE`. For files it is inferred if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    /// The connector's options, by Spark's names and in any letter case.
    #[serde(default, skip_serializing_if = "OptionMap::is_empty")]
    pub options: OptionMap,
    /// The stream's event time, and how late its rows may be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watermark: Option<WatermarkSpec>,
}

/// Static rows that the query reads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TableSpec {
    /// The name by which SQL reads the table.
    #[schemars(length(min = 1, max = 128))]
    pub name: String,
    /// The connector: `json`, `csv`, `parquet`, `text`, `delta` or `postgres`.
    #[schemars(length(min = 1))]
    pub format: String,
    /// The columns, in Spark DDL. It is inferred if left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    /// The connector's options, by Spark's names and in any letter case.
    #[serde(default, skip_serializing_if = "OptionMap::is_empty")]
    pub options: OptionMap,
    /// How often the table is read again: never by default. A failed refresh keeps the last copy, and warns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = rules::positive_interval()))]
    pub refresh_interval: Option<String>,
}

/// A named step of the query. It has exactly one of `sql`, `dropDuplicates` and `transformWithState`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::view()))]
pub struct ViewSpec {
    /// The name by which later SQL reads the view. Its state is stored under this name.
    #[schemars(length(min = 1, max = 128))]
    pub name: String,
    /// The view's rows, in Spark SQL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub sql: Option<String>,
    /// The first row of each key of an earlier source or view.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drop_duplicates: Option<DropDuplicatesSpec>,
    /// The rows of a Python processor that keeps state for each key of an earlier source or view.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transform_with_state: Option<TransformSpec>,
    /// Metrics of the view's rows, which each batch's progress reports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observe: Option<ObserveSpec>,
    /// The view's event time, and how late its rows may be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watermark: Option<WatermarkSpec>,
}

/// Keeps the first row of each key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DropDuplicatesSpec {
    /// The source or earlier view.
    #[schemars(length(min = 1))]
    pub from: String,
    /// The columns that make a key: all by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1))]
    pub keys: Option<Vec<String>>,
    /// True forgets a key once the watermark is one delay past its first row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within_watermark: Option<bool>,
}

/// Metrics of a view's rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObserveSpec {
    /// The name under which `observedMetrics` holds them.
    #[schemars(length(min = 1))]
    pub name: String,
    /// Aggregates over each batch, in Spark SQL: `count(*) AS requests`.
    #[schemars(length(min = 1))]
    pub metrics: Vec<String>,
}

/// A further output.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NamedSinkSpec {
    /// The name under which progress and the checkpoint know it. `sink` itself is named `default`.
    #[schemars(length(min = 1, max = 128))]
    pub name: String,
    /// The source or view whose rows it gets.
    #[schemars(length(min = 1))]
    pub from: String,
    #[serde(flatten)]
    pub sink: SinkSpec,
}

/// A stream's event time, and how late its rows may be.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WatermarkSpec {
    /// The TIMESTAMP column that holds the event time.
    #[schemars(length(min = 1))]
    pub column: String,
    /// How far the watermark trails the greatest event time: `10 seconds` or `10s`.
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = rules::interval()))]
    pub delay: String,
}

/// Where a result goes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SinkSpec {
    /// The connector: `kafka`, `parquet`, `json`, `csv`, `text`, `delta`, `postgres`, `http`, `foreach`,
    /// `foreachBatch`, `console`, `memory` or `noop`.
    #[schemars(length(min = 1))]
    pub format: String,
    /// Which rows are written: final ones (`append`, the default), changed ones (`update`) or all (`complete`).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output_mode: Option<OutputMode>,
    /// The connector's options, by Spark's names and in any letter case.
    #[serde(default, skip_serializing_if = "OptionMap::is_empty")]
    pub options: OptionMap,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OutputMode {
    #[default]
    Append,
    Update,
    Complete,
}

/// When the query reads. Set exactly one field.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::trigger()))]
pub struct TriggerSpec {
    /// Starts a micro-batch at this interval: `10 seconds` or `10s`. With `0 seconds`, as soon as there is input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = rules::interval()))]
    pub processing_time: Option<String>,
    /// Reads what is there at the start, in as many batches as the sources' limits ask, then completes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub available_now: Option<Empty>,
    /// Reads what is there at the start in one batch, then completes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub once: Option<Empty>,
    /// Processes each record as it arrives. Every task of every stage needs a slot of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub real_time: Option<RealTimeSpec>,
}

/// A choice with no settings, written `{}`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Empty {}

/// The settings of real-time mode.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RealTimeSpec {
    /// The time between checkpoints, which bounds what a restart replays: `10 seconds` by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64), extend("x-kubernetes-validations" = rules::positive_interval()))]
    pub checkpoint_interval: Option<String>,
}

/// The size and number of executor pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExecutorSpec {
    /// Task slots in each pod: 2 by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = KEY_GROUPS))]
    pub slots: Option<u32>,
    /// The most pods to start. A micro-batch query folds its tasks onto them; a real-time query that needs more
    /// waits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = i32::MAX))]
    pub max_count: Option<u32>,
    /// Of each executor's container. A resource that is not named gets the chart's default for each slot.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourcesSpec>,
    /// A pod's `metadata` and `spec`, merged into each executor's pod. Its container is named `executor`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_template: Option<PodTemplate>,
}

/// The driver's pod.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DriverSpec {
    /// Of the driver's container. A resource that is not named gets the chart's default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<ResourcesSpec>,
    /// A pod's `metadata` and `spec`, merged into the driver's pod. Its container is named `driver`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod_template: Option<PodTemplate>,
}

/// `sink`, or one of `sinks`.
pub struct Output<'a> {
    /// Its path in the manifest.
    pub place: String,
    pub name: &'a str,
    pub rows: Rows<'a>,
    pub sink: &'a SinkSpec,
}

pub enum Rows<'a> {
    Sql(&'a str),
    /// The name of a source or a view.
    From(&'a str),
}

impl StreamingQuerySpec {
    pub fn outputs(&self) -> impl Iterator<Item = Output<'_>> {
        let default = self.sql.as_deref().zip(self.sink.as_ref());
        let default = default.map(|(sql, sink)| Output {
            place: "spec.sink".to_owned(),
            name: DEFAULT_SINK,
            rows: Rows::Sql(sql),
            sink,
        });
        default.into_iter().chain(self.sinks.iter().enumerate().map(
            |(index, NamedSinkSpec { name, from, sink })| Output {
                place: format!("spec.sinks[{index}]"),
                name,
                rows: Rows::From(from),
                sink,
            },
        ))
    }

    /// Each with its path in the manifest and its view's name.
    pub fn transforms(&self) -> impl Iterator<Item = (String, &str, &TransformSpec)> {
        self.views.iter().enumerate().filter_map(|(index, view)| {
            Some((
                format!("spec.views[{index}].transformWithState"),
                &*view.name,
                view.transform_with_state.as_ref()?,
            ))
        })
    }

    /// The names of those in `files`.
    pub fn config_maps(&self) -> impl Iterator<Item = &str> {
        self.files.iter().filter_map(|files| Some(&*files.config_map.as_ref()?.name))
    }

    pub fn executor_slots(&self) -> u32 {
        self.executor.as_ref().and_then(|executor| executor.slots).unwrap_or(DEFAULT_SLOTS)
    }

    pub fn max_executors(&self) -> Option<u32> {
        self.executor.as_ref().and_then(|executor| executor.max_count)
    }

    pub fn executor_resources(&self) -> Option<&ResourcesSpec> {
        self.executor.as_ref().and_then(|executor| executor.resources.as_ref())
    }

    /// The resources and the template of the pods in a role: [`DRIVER`] or [`EXECUTOR`](crate::template::EXECUTOR).
    pub fn pod_settings(&self, role: &str) -> (Option<&ResourcesSpec>, Option<&PodTemplate>) {
        let settings = match role {
            DRIVER => self.driver.as_ref().map(|driver| (&driver.resources, &driver.pod_template)),
            _ => self.executor.as_ref().map(|executor| (&executor.resources, &executor.pod_template)),
        };
        settings.map_or((None, None), |(resources, template)| (resources.as_ref(), template.as_ref()))
    }

    pub fn strategy(&self) -> Strategy {
        self.upgrade.as_ref().and_then(|upgrade| upgrade.strategy).unwrap_or_default()
    }

    pub fn checkpoint_location(&self) -> Option<&str> {
        self.checkpoint.as_ref().and_then(|checkpoint| checkpoint.location.as_deref())
    }
}
