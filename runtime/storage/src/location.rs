//! Turns a URL or a path into a place in an object store.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{BackoffConfig, ObjectStore, RetryConfig};
use rillway_core::options::Options;
use rillway_core::{Error, Result};
use serde::{Deserialize, Serialize};

const S3_OPTIONS: [&str; 13] = [
    "access_key_id",
    "secret_access_key",
    "session_token",
    "region",
    "endpoint",
    "allow_http",
    "virtual_hosted_style_request",
    "skip_signature",
    "request_payer",
    "server_side_encryption",
    "sse_kms_key_id",
    "timeout",
    "connect_timeout",
];

/// How long failed requests are sent again: before a run, when an unreachable store should soon be named in the
/// status, and during one, when giving up costs a restore. The restart policy does the long waiting.
const SHORT_PATIENCE: Duration = Duration::from_millis(500);
const LONG_PATIENCE: Duration = Duration::from_secs(60);

/// The client's own, within each of those requests.
const RETRIES: RetryConfig = RetryConfig {
    backoff: BackoffConfig {
        init_backoff: Duration::from_millis(100),
        max_backoff: Duration::from_secs(2),
        base: 2.0,
    },
    max_retries: 6,
    retry_timeout: Duration::from_secs(15),
};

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

    /// The same for each spelling of one location.
    pub fn canonical(&self) -> String {
        self.url.replacen("s3a://", "s3://", 1).trim_end_matches('/').to_owned()
    }

    /// `options` are the store's.
    pub fn open(url: &str, options: &Options, places: &Places) -> Result<Self> {
        match url.split_once("://") {
            Some(("s3" | "s3a", rest)) => Self::on_s3(url, rest, options, places),
            Some(("file", _)) => {
                let path = url::Url::parse(url).ok().and_then(|url| url.to_file_path().ok());
                let path = path.ok_or_else(|| {
                    Error::invalid(format!("`{url}` names no local path. Write it like `file:///data/in`."))
                })?;
                Self::on_disk(&path, options)
            }
            Some((scheme, _)) => Err(Error::invalid(format!(
                "`{scheme}://` is not supported. Use `s3://`, `s3a://`, `file://` or a path."
            ))),
            None if url.starts_with(['~']) || url.starts_with("s3:") || url.starts_with("s3a:") => {
                Err(Error::invalid(format!(
                    "`{url}` would be a folder of that very name. Write `s3://bucket/folder`, or the path in full."
                )))
            }
            None => Self::on_disk(&places.folder.join(url), options),
        }
    }

    fn on_s3(url: &str, rest: &str, options: &Options, places: &Places) -> Result<Self> {
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        if bucket.is_empty() || !bucket.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
            return Err(Error::invalid(format!(
                "`{url}` names no bucket. Write it like `s3://bucket/folder`."
            )));
        }
        let path =
            Path::parse(prefix).map_err(|error| Error::invalid(format!("cannot use `{url}`: {error}")))?;
        if let Some(store) = &places.store {
            return Ok(Self::new(store.clone(), path, url.trim_end_matches('/')));
        }
        let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(RETRIES);
        for (name, value) in options.iter() {
            let lower = name.to_lowercase();
            let key: AmazonS3ConfigKey =
                lower.parse().or_else(|_| format!("aws_{lower}").parse()).map_err(|_| {
                    options.refuse(
                        name,
                        format_args!("unknown option. {}", rillway_crds::suggest::hint(name, S3_OPTIONS)),
                    )
                })?;
            builder = builder.with_config(key, value);
        }
        check_endpoint(&builder)?;
        check_header_values(&builder)?;
        let store =
            builder.build().map_err(|error| Error::invalid(format!("cannot use `{url}`: {error}")))?;
        Ok(Self::new(Arc::new(store), path, url.trim_end_matches('/')))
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

/// The client would accept a bad endpoint here and fail obscurely at its first request.
fn check_endpoint(builder: &AmazonS3Builder) -> Result<()> {
    let Some(endpoint) = builder.get_config_value(&AmazonS3ConfigKey::Endpoint) else { return Ok(()) };
    let allow_http =
        builder.get_config_value(&AmazonS3ConfigKey::Client(object_store::ClientConfigKey::AllowHttp));
    let allows_http = allow_http
        .is_some_and(|text| ["1", "true", "on", "yes", "y"].contains(&text.to_lowercase().as_str()));
    match url::Url::parse(&endpoint).as_ref().map(url::Url::scheme) {
        Ok("https") if endpoint == endpoint.trim() => Ok(()),
        Ok("http") if endpoint == endpoint.trim() && allows_http => Ok(()),
        Ok("http") if !allows_http => Err(Error::invalid(format!(
            "the S3 endpoint `{endpoint}` is plain HTTP. Set the store's option `allow_http` or the variable `AWS_ALLOW_HTTP` to true."
        ))),
        _ => Err(Error::invalid(format!(
            "the S3 endpoint `{endpoint}` is not a URL. Write it like `https://host:9000`."
        ))),
    }
}

/// The client panics on these at its first request. A Secret that was made with `echo` ends in a newline.
fn check_header_values(builder: &AmazonS3Builder) -> Result<()> {
    use AmazonS3ConfigKey::{AccessKeyId, DefaultRegion, Region, SecretAccessKey, Token};
    let is_unusable = |key: &AmazonS3ConfigKey| {
        builder.get_config_value(key).is_some_and(|value| !value.chars().all(|c| c.is_ascii_graphic()))
    };
    match [AccessKeyId, SecretAccessKey, Token, Region, DefaultRegion].iter().find(|key| is_unusable(key)) {
        Some(key) => Err(Error::invalid(format!(
            "{} (or the store's option of that name) holds a space, a line break or a character that is not ASCII. Remove it.",
            key.as_ref().to_uppercase()
        ))),
        None => Ok(()),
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
