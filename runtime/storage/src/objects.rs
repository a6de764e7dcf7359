//! Reads and writes the objects below a location, and tries again when a request fails.

use std::ops::Range;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::Error::{
    Generic, NotFound, NotImplemented, NotSupported, PermissionDenied, Unauthenticated,
};
use object_store::path::Path;
use object_store::{GetOptions, ObjectStoreExt, PutMode};
use rillway_core::{Error, Result};

use crate::location::Location;

const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// Failures that last so long are worth a warning.
const NOTABLE: Duration = Duration::from_secs(1);

/// Each `name` is a path from the location, such as `runs/00000000000000000001`.
impl Location {
    pub async fn fetch(&self, name: &str) -> Result<Option<Bytes>> {
        self.fetch_part(name, None).await.map(|found| found.map(|(bytes, _)| bytes))
    }

    /// Some bytes of an object, and the size of all of it.
    pub async fn fetch_part(&self, name: &str, range: Option<Range<u64>>) -> Result<Option<(Bytes, u64)>> {
        let path = self.path_of(name)?;
        self.retrying(&format!("read {name} from"), || self.get(&path, range.clone())).await
    }

    /// For a name that no other writer uses.
    pub async fn put(&self, name: &str, bytes: Bytes) -> Result<()> {
        let path = self.path_of(name)?;
        self.retrying(&format!("write {name} to"), || self.store.put(&path, bytes.clone().into()))
            .await
            .map(drop)
    }

    /// Creates the object unless it exists, and returns the other bytes that it holds, if any. Clients retry and
    /// replies get lost, so any reply but success is settled by reading back.
    pub async fn create(&self, name: &str, bytes: Bytes) -> Result<Option<Bytes>> {
        let path = self.path_of(name)?;
        let attempt = || async {
            match self.store.put_opts(&path, bytes.clone().into(), PutMode::Create.into()).await {
                Ok(_) => Ok(Some(bytes.clone())),
                Err(NotImplemented { .. } | NotSupported { .. }) => Ok(None),
                Err(error) => self.get(&path, None).await?.map(|(stored, _)| Some(stored)).ok_or(error),
            }
        };
        let stored = self.retrying(&format!("write {name} to"), attempt).await?;
        stored.map(|stored| (stored != bytes).then_some(stored)).ok_or_else(|| self.cannot_fence())
    }

    /// Refuses a store that would let two writers both create one object. `name` exists; sending its own bytes
    /// again does no harm on such a store.
    pub async fn require_exclusive_creation(&self, name: &str) -> Result<()> {
        let (path, bytes) = (self.path_of(name)?, self.fetch(name).await?.ok_or_else(|| self.missing(name))?);
        let is_exclusive = || async {
            match self.store.put_opts(&path, bytes.clone().into(), PutMode::Create.into()).await {
                Err(object_store::Error::AlreadyExists { .. }) => Ok(true),
                Ok(_) | Err(NotImplemented { .. } | NotSupported { .. }) => Ok(false),
                Err(error) => Err(error),
            }
        };
        if self.retrying("write to", is_exclusive).await? { Ok(()) } else { Err(self.cannot_fence()) }
    }

    /// All that is below a folder, in no order: each object's path from there, and when it was written.
    pub async fn list(&self, folder: &str) -> Result<Vec<(String, i64)>> {
        let path = self.path_of(folder)?;
        let objects: Vec<_> = self.retrying("list", || self.store.list(Some(&path)).try_collect()).await?;
        let described = objects.into_iter().filter_map(|object| {
            let name = object.location.as_ref().strip_prefix(path.as_ref())?.strip_prefix('/')?;
            Some((name.to_owned(), object.last_modified.timestamp_millis()))
        });
        Ok(described.collect())
    }

    pub async fn is_empty(&self, folder: &str) -> Result<bool> {
        let path = self.path_of(folder)?;
        let first = || async { self.store.list(Some(&path)).try_next().await };
        Ok(self.retrying("list", first).await?.is_none())
    }

    /// Those that are gone already are passed over.
    pub async fn delete(&self, names: &[String]) -> Result<()> {
        let paths = names.iter().map(|name| self.path_of(name)).collect::<Result<Vec<_>>>()?;
        let attempt = || async {
            let mut replies = self.store.delete_stream(stream::iter(paths.clone()).map(Ok).boxed());
            while let Some(reply) = replies.next().await {
                if !matches!(reply, Err(NotFound { .. })) {
                    reply?;
                }
            }
            Ok(())
        };
        self.retrying("delete from", attempt).await
    }

    pub fn missing(&self, name: &str) -> Error {
        Error::damaged(format!("{self}/{name} is missing. Put it back, or use another checkpoint location."))
    }

    fn cannot_fence(&self) -> Error {
        Error::invalid(format!(
            "{self} cannot create an object only if it is absent, so two drivers could both commit. Use a store that \
             honours `If-None-Match: *`."
        ))
    }

    fn path_of(&self, name: &str) -> Result<Path> {
        Path::parse(format!("{}/{name}", self.path).trim_start_matches('/'))
            .map_err(|error| Error::bad_data(format!("{self} cannot hold an object named `{name}`: {error}")))
    }

    async fn get(
        &self,
        path: &Path,
        range: Option<Range<u64>>,
    ) -> object_store::Result<Option<(Bytes, u64)>> {
        match self.store.get_opts(path, GetOptions::default().with_range(range.clone())).await {
            Ok(reply) => {
                let size = reply.meta.size;
                Ok(Some((reply.bytes().await?, size)))
            }
            Err(NotFound { .. }) => Ok(None),
            // A range past the end is refused like any other request, and a retry would not help.
            Err(error) => match range {
                Some(range) => match self.store.head(path).await?.size {
                    size if size <= range.start => Ok(Some((Bytes::new(), size))),
                    _ => Err(error),
                },
                None => Err(error),
            },
        }
    }

    async fn retrying<T, F>(&self, doing: &str, attempt: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let error = match attempt().await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let is_final = matches!(
                error,
                PermissionDenied { .. } | Unauthenticated { .. } | Generic { store: "LocalFileSystem", .. }
            );
            if is_final || started.elapsed() + pause > self.patience {
                return Err(self.failed(doing, &error));
            }
            if started.elapsed() >= NOTABLE {
                tracing::warn!("{}. Trying again.", self.failed(doing, &error));
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}
