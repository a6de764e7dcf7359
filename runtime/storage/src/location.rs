//! Turns a URL or a path into a place in an object store.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use rillway_core::options::Options;
use rillway_core::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::cloud::Cloud;

/// How long failed requests are sent again: before a run, when an unreachable store should soon be named in the
/// status, and during one, when giving up costs a restore. The restart policy does the long waiting.
const SHORT_PATIENCE: Duration = Duration::from_millis(500);
const LONG_PATIENCE: Duration = Duration::from_secs(60);

/// What the paths and URLs of a manifest are resolved against.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Places {
    /// Where relative paths start.
    pub folder: std::path::PathBuf,
    /// A program that embeds the engine may give it one store for all buckets.
    #[serde(skip)]
    pub store: Option<Arc<dyn ObjectStore>>,
}

impl Places {
    pub fn in_folder(folder: impl Into<std::path::PathBuf>) -> Self {
        Self { folder: folder.into(), store: None }
    }
}

/// A folder in a store. Opening one does no I/O.
#[derive(Clone)]
pub struct Location {
    pub store: Arc<dyn ObjectStore>,
    pub path: Path,
    url: String,
    pub(crate) patience: Duration,
}

impl Location {
    pub fn new(store: Arc<dyn ObjectStore>, path: Path, url: impl Into<String>) -> Self {
        Self { store, path, url: url.into(), patience: SHORT_PATIENCE }
    }

    #[must_use]
    pub fn patient(&self) -> Self {
        Self { patience: LONG_PATIENCE, ..self.clone() }
    }

    #[must_use]
    pub fn impatient(&self) -> Self {
        Self { patience: SHORT_PATIENCE, ..self.clone() }
    }

    pub fn is_on_disk(&self) -> bool {
        self.url.starts_with('/')
    }

    /// The same for each spelling of one location.
    pub fn canonical(&self) -> String {
        rillway_crds::checkpoint::canonical_location(&self.url)
    }

    /// The canonical URL of its bucket, like `s3://bucket`. A local folder has none.
    pub fn bucket_url(&self) -> Option<String> {
        let url = self.canonical();
        (!url.starts_with('/')).then(|| Vec::from_iter(url.split('/').take(3)).join("/"))
    }

    /// `options` are the store's.
    pub fn open(url: &str, options: &Options, places: &Places) -> Result<Self> {
        match url.split_once("://") {
            Some((scheme, rest)) if let Some(cloud) = Cloud::of(scheme) => {
                Self::in_cloud(url, rest, cloud, options, places)
            }
            Some(("file", _)) => {
                let path = url::Url::parse(url).ok().and_then(|url| url.to_file_path().ok());
                let path = path.ok_or_else(|| {
                    Error::invalid(format!("`{url}` names no local path. Write it like `file:///data/in`."))
                })?;
                Self::on_disk(&path, options)
            }
            Some((scheme, _)) => Err(Error::invalid(format!(
                "`{scheme}://` is not supported. Use `s3://`, `gs://`, `abfss://`, `wasbs://`, `file://` or a path."
            ))),
            None if url.starts_with(['~'])
                || url.split_once(':').is_some_and(|(scheme, _)| Cloud::of(scheme).is_some()) =>
            {
                Err(Error::invalid(format!(
                    "`{url}` would be a folder of that very name. Write `s3://bucket/folder`, or the path in full."
                )))
            }
            None => Self::on_disk(&places.folder.join(url), options),
        }
    }

    fn in_cloud(url: &str, rest: &str, cloud: Cloud, options: &Options, places: &Places) -> Result<Self> {
        let (authority, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let bucket = cloud.bucket(authority).ok_or_else(|| {
            Error::invalid(format!("`{url}` names no bucket. Write it like `{}`.", cloud.example()))
        })?;
        let path =
            Path::parse(prefix).map_err(|error| Error::invalid(format!("cannot use `{url}`: {error}")))?;
        let store = places.store.clone().map_or_else(|| bucket.open(url, options), Ok)?;
        Ok(Self::new(store, path, url.trim_end_matches('/')))
    }

    fn on_disk(path: &std::path::Path, options: &Options) -> Result<Self> {
        if let Some((name, _)) = options.iter().next() {
            return Err(options.refuse(name, "a local folder takes no store options."));
        }
        let unusable =
            |error: &dyn fmt::Display| Error::invalid(format!("cannot use `{}`: {error}", path.display()));
        let absolute = without_dots(&std::path::absolute(path).map_err(|error| unusable(&error))?);
        let path = Path::from_absolute_path(&absolute).map_err(|error| unusable(&error))?;
        Ok(Self::new(Arc::new(LocalFileSystem::new().with_fsync(true)), path, absolute.to_string_lossy()))
    }

    /// An error that names this location and the root cause.
    pub fn failed(&self, doing: &str, error: &object_store::Error) -> Error {
        let mut message = format!("cannot {doing} {self}: {error}");
        let mut cause = std::error::Error::source(error);
        while let Some(inner) = cause {
            if !message.contains(&inner.to_string()) {
                message = format!("{message}: {inner}");
            }
            cause = inner.source();
        }
        Error::unavailable(message)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.url)
    }
}

/// Object paths may not hold `..`, and the folder may not exist yet, so it cannot be canonicalised whole.
fn without_dots(path: &std::path::Path) -> std::path::PathBuf {
    let mut plain = std::path::PathBuf::new();
    for part in path.components() {
        if part == std::path::Component::ParentDir {
            plain = plain.canonicalize().unwrap_or(plain);
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}
