//! A table's log, as the kernel reads it. Every call blocks.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use delta_kernel::commit_range::{CommitRange, DeltaAction};
use delta_kernel::engine::to_json_bytes;
use delta_kernel::history_manager::error::LogHistoryError::TimestampOutOfRange;
use delta_kernel::history_manager::{HistoryCommitType, first_version_after};
use delta_kernel::{Engine, FilteredEngineData, KernelError, KernelResult, Snapshot, SnapshotRef};
use delta_kernel_default_engine::DefaultEngineBuilder;
use delta_kernel_default_engine::executor::TaskExecutor;
use delta_kernel_default_engine::executor::tokio::TokioMultiThreadExecutor;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};
use parking_lot::Mutex;
use rillway_core::options::Options;
use rillway_core::waiter::Waiter;
use rillway_core::{Error, Result};
use rillway_storage::location::{Location, Places};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::options::open_path;
use crate::web::causes;

pub const OPTIONS: &[&str] = &["path", "storage.*"];

/// The kernel's own threads. On ours it would panic when the program ends in the middle of a call.
static EXECUTOR: OnceLock<Result<Arc<TokioMultiThreadExecutor>>> = OnceLock::new();

pub struct Log {
    pub root: Location,
    pub url: Url,
    engine: OnceLock<Arc<dyn Engine>>,
    /// The latest that was seen, from which the next is cheap, and its commit's file.
    known: Mutex<Option<(SnapshotRef, Option<ObjectMeta>)>>,
}

/// A data file. Checkpoints store it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DataFile {
    /// A URI, as a rule from the table's folder.
    pub path: String,
    pub size: u64,
    pub modification_time: i64,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub partition_values: BTreeMap<String, Option<String>>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub deletion_vector: Value,
}

/// What a commit does to the table's rows. One that only rearranges them does nothing.
#[derive(Default)]
pub struct Changes {
    pub added: Vec<DataFile>,
    pub removes: bool,
}

impl Log {
    pub fn new(options: &Options, places: &Places) -> Result<Arc<Self>> {
        let root = open_path(options.require("path")?, options, places)?;
        if root.canonical().contains('%') {
            return Err(options
                .refuse("path", "the Delta kernel would take `%` for an escape. Choose a path without it."));
        }
        let store = root.bucket_url().unwrap_or_else(|| "file:///".to_owned());
        let mut url = Url::parse(&store).map_err(|error| options.refuse("path", error))?;
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(root.path.parts()).push("");
        }
        Ok(Arc::new(Self { root, url, engine: OnceLock::new(), known: Mutex::default() }))
    }

    pub fn engine(&self) -> Result<&Arc<dyn Engine>> {
        let executor = executor()?;
        Ok(self.engine.get_or_init(|| {
            Arc::new(DefaultEngineBuilder::new(self.root.store.clone()).with_task_executor(executor).build())
        }))
    }

    /// Does blocking work from asynchronous code.
    pub async fn off_runtime<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let log = self.clone();
        Waiter::off_runtime(move |_| work(&log)).await
    }

    pub fn failed(&self, doing: &'static str) -> impl Fn(KernelError) -> Error {
        move |error| match plain(error) {
            KernelError::Unsupported(feature) => Error::invalid(format_args!(
                "cannot {doing} the Delta table `{}`: {}. Drop that feature from the table, or use another table.",
                self.root,
                feature.trim_end_matches('.')
            )),
            KernelError::FileNotFound(file) => Error::bad_data(format_args!(
                "cannot {doing} the Delta table `{}`: `{file}` is missing. If `VACUUM` or the log's clean-up has taken it, start over \
                 with `checkpoint.restore`, and keep files for longer.",
                self.root
            )),
            other => Error::unavailable(format_args!(
                "cannot {doing} the Delta table `{}`: {}",
                self.root,
                causes(&other)
            )),
        }
    }

    /// The table is sound, but cannot be read as the query asks.
    pub fn misfit(&self, problem: String) -> Error {
        Error::bad_data(format_args!("cannot read the Delta table `{}`: {problem}", self.root))
    }

    pub fn ends_before(&self, option: &str, latest: u64) -> Error {
        Error::invalid(format_args!(
            "`{option}` is after the last commit of `{}`, which ends at version {latest}. Set an earlier one.",
            self.root
        ))
    }

    /// The kernel takes a local folder that is not there for a mistake.
    pub fn missing_folder(&self) -> Option<PathBuf> {
        let folder = self.url.to_file_path().ok().filter(|_| self.url.scheme() == "file")?;
        folder.try_exists().is_ok_and(|exists| !exists).then_some(folder)
    }

    /// None where there is no table.
    pub fn latest(&self) -> Result<Option<SnapshotRef>> {
        if self.missing_folder().is_some() {
            return Ok(None);
        }
        let (engine, known) = (self.engine()?.as_ref(), self.known.lock().clone());
        // A table that has been made anew has another file for that version.
        let built = match &known {
            Some((known, file)) if *file == self.commit_file(known)? => {
                Snapshot::builder_from(known.clone()).build(engine)
            }
            _ => Snapshot::builder_for(&self.url).build(engine),
        };
        let latest = match built.map_err(plain) {
            Err(KernelError::EmptyLog) => return Ok(None),
            built => built.map_err(self.failed("read"))?,
        };
        if known.is_none_or(|(known, _)| !Arc::ptr_eq(&known, &latest)) {
            let file = self.commit_file(&latest)?;
            *self.known.lock() = Some((latest.clone(), file));
        }
        Ok(Some(latest))
    }

    fn commit_file(&self, snapshot: &Snapshot) -> Result<Option<ObjectMeta>> {
        let name = format!("{:020}.json", snapshot.version());
        let path = Path::from_iter(self.root.path.parts().chain(["_delta_log".into(), name.into()]));
        let store = self.root.store.clone();
        match executor()?.block_on(async move { store.head(&path).await }) {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            file => file.map(Some).map_err(|error| self.root.failed("read", &error)),
        }
    }

    pub fn require_latest(&self) -> Result<SnapshotRef> {
        self.latest()?.ok_or_else(|| {
            Error::unavailable(format_args!(
                "there is no Delta table at `{}`. Create it, or correct the path.",
                self.root
            ))
        })
    }

    pub fn at(&self, version: u64) -> Result<SnapshotRef> {
        Snapshot::builder_for(&self.url)
            .at_version(version)
            .build(self.engine()?.as_ref())
            .map_err(self.failed("read"))
    }

    /// None if the last commit is older.
    pub fn first_version_since(&self, latest: &Snapshot, millis: i64) -> Result<Option<u64>> {
        let found =
            first_version_after(latest, self.engine()?.as_ref(), millis, HistoryCommitType::Published);
        match found.map_err(plain) {
            Ok(commit) => Ok(Some(commit.version)),
            Err(KernelError::LogHistory(error)) if matches!(*error, TimestampOutOfRange { .. }) => Ok(None),
            Err(error) => Err(self.failed("search the history of")(error)),
        }
    }

    /// Oldest first, and in the same order each time.
    pub fn files(&self, snapshot: SnapshotRef) -> Result<Vec<DataFile>> {
        let (engine, failed, mut files) = (self.engine()?.as_ref(), self.failed("read"), Vec::new());
        let scan = snapshot.scan_builder().build().map_err(&failed)?;
        for listed in scan.scan_metadata(engine).map_err(&failed)? {
            for mut row in self.rows(listed.map(|listed| listed.scan_files))? {
                if let Some(values) = row.pointer_mut("/fileConstantValues/partitionValues").map(Value::take)
                {
                    row["partitionValues"] = values;
                }
                files.push(self.parse::<DataFile>(row)?);
            }
        }
        files.sort_unstable_by(|a, b| (a.modification_time, &a.path).cmp(&(b.modification_time, &b.path)));
        Ok(files)
    }

    pub fn changes(&self, versions: std::ops::RangeInclusive<u64>) -> Result<Vec<Changes>> {
        let (engine, failed, mut all) = (self.engine()?, self.failed("read"), Vec::new());
        let range = CommitRange::builder_for(&self.url, *versions.start())
            .with_end_version(*versions.end())
            .build(engine.as_ref());
        let range = range.map_err(|error| match plain(error) {
            KernelError::MissingVersion(_) | KernelError::EmptyLog => {
                failed(KernelError::FileNotFound(format!("version {}", versions.start())))
            }
            other => failed(other),
        })?;
        for commit in
            range.commits(engine.clone(), None, &[DeltaAction::Add, DeltaAction::Remove]).map_err(&failed)?
        {
            let mut changes = Changes::default();
            for actions in commit.and_then(|commit| commit.get_actions(engine.as_ref())).map_err(&failed)? {
                for mut action in self.rows(actions.map(FilteredEngineData::with_all_rows_selected))? {
                    changes.removes |= action["remove"]["dataChange"] == true;
                    if action["add"]["dataChange"] == true {
                        changes.added.push(self.parse(action["add"].take())?);
                    }
                }
            }
            all.push(changes);
        }
        Ok(all)
    }

    /// The id of some application that has written with `txn`, as streams do.
    pub fn any_stream(&self, snapshot: &Snapshot) -> Result<Option<String>> {
        let failed = self.failed("read");
        let schema = delta_kernel::actions::get_commit_schema().project(&["txn"]).map_err(&failed)?;
        for batch in snapshot.log_segment().read_actions(self.engine()?.as_ref(), schema).map_err(&failed)? {
            let rows =
                self.rows(batch.map(|batch| FilteredEngineData::with_all_rows_selected(batch.actions)))?;
            if let Some(id) = rows.iter().find_map(|row| row["txn"]["appId"].as_str()) {
                return Ok(Some(id.to_owned()));
            }
        }
        Ok(None)
    }

    pub fn rows(&self, data: KernelResult<FilteredEngineData>) -> Result<Vec<Value>> {
        let lines = to_json_bytes([data].into_iter()).map_err(self.failed("read"))?;
        serde_json::Deserializer::from_slice(&lines)
            .into_iter()
            .collect::<Result<_, _>>()
            .map_err(Error::internal)
    }

    pub fn parse<T: DeserializeOwned>(&self, action: Value) -> Result<T> {
        serde_json::from_value(action).map_err(|error| {
            Error::bad_data(format_args!("the log of the Delta table `{}` is damaged: {error}", self.root))
        })
    }
}

fn executor() -> Result<Arc<TokioMultiThreadExecutor>> {
    let start =
        || TokioMultiThreadExecutor::new_owned_runtime(Some(2), None).map(Arc::new).map_err(Error::internal);
    EXECUTOR.get_or_init(start).clone()
}

pub fn plain(error: KernelError) -> KernelError {
    if let KernelError::Backtraced { source, .. } = error { plain(*source) } else { error }
}
