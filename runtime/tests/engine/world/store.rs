//! One driver's view of a shared store. A script decides what becomes of each request.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::*;
use parking_lot::Mutex;
use tokio::sync::watch;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Get,
    List,
    Put,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Pass,
    Fail,
    LoseReply,
    /// It lands even if its driver has died by then.
    Delay(Duration),
    /// This request waits for the thaw.
    Stall,
    /// All requests wait for the thaw, and so does this one's reply.
    FreezeAfter,
    FreezeBefore,
}

pub type Script = Box<dyn FnMut(Verb, &str) -> Fate + Send>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Weather {
    Calm,
    Stalled,
    Frozen,
    Thawed,
}

#[derive(Clone)]
pub struct View {
    pub shared: Arc<InMemory>,
    pub weather: watch::Sender<Weather>,
    /// The requests that have taken effect, in order.
    pub done: Arc<Mutex<Vec<(Verb, String)>>>,
    script: Arc<Mutex<Script>>,
}

impl View {
    pub fn new(shared: Arc<InMemory>, script: Script) -> Self {
        Self {
            shared,
            weather: watch::Sender::new(Weather::Calm),
            done: Arc::default(),
            script: Arc::new(Mutex::new(script)),
        }
    }

    async fn until(&self, holds: impl Fn(&Weather) -> bool) {
        self.weather.subscribe().wait_for(holds).await.unwrap();
    }

    async fn hold(&self, weather: Weather) {
        self.weather
            .send_if_modified(|now| *now != Weather::Thawed && std::mem::replace(now, weather) != weather);
        self.until(|now| *now == Weather::Thawed).await;
    }

    async fn send<T: Send + 'static>(
        &self,
        verb: Verb,
        path: &Path,
        request: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.until(|now| *now != Weather::Frozen).await;
        let fate = (self.script.lock())(verb, path.as_ref());
        let (done, path) = (self.done.clone(), path.to_string());
        let request = async move { request.await.inspect(|_| done.lock().push((verb, path))) };
        let timeout = Error::Generic { store: "test", source: "timed out".into() };
        match fate {
            Fate::Pass => request.await,
            Fate::Fail => Err(timeout),
            Fate::LoseReply => request.await.and(Err(timeout)),
            Fate::Delay(time) => {
                let delayed = async move {
                    tokio::time::sleep(time).await;
                    request.await
                };
                tokio::spawn(delayed).await.unwrap_or(Err(timeout))
            }
            Fate::Stall | Fate::FreezeBefore => {
                self.hold(if fate == Fate::Stall { Weather::Stalled } else { Weather::Frozen }).await;
                request.await
            }
            Fate::FreezeAfter => {
                let reply = request.await;
                self.hold(Weather::Frozen).await;
                reply
            }
        }
    }
}

impl std::fmt::Display for View {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("view")
    }
}

impl std::fmt::Debug for View {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{self}")
    }
}

#[async_trait]
impl ObjectStore for View {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let (store, to) = (self.shared.clone(), path.clone());
        self.send(Verb::Put, path, async move { store.put_opts(&to, payload, options).await }).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let (store, from) = (self.shared.clone(), path.clone());
        self.send(Verb::Get, path, async move { store.get_opts(&from, options).await }).await
    }

    fn delete_stream(&self, paths: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let view = self.clone();
        let delete = move |path: Path| {
            let (view, store, gone) = (view.clone(), view.shared.clone(), path.clone());
            async move {
                view.send(Verb::Delete, &path, async move { store.delete(&gone).await.map(|()| gone) }).await
            }
        };
        paths.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (view, store, prefix) = (self.clone(), self.shared.clone(), prefix.cloned().unwrap_or_default());
        let listed =
            async move {
                let folder = prefix.clone();
                view.send(Verb::List, &prefix, async move {
                    store.list(Some(&folder)).try_collect::<Vec<_>>().await
                })
                .await
            };
        stream::once(listed).map_ok(|objects| stream::iter(objects).map(Ok)).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let (store, folder) = (self.shared.clone(), prefix.cloned().unwrap_or_default());
        self.send(Verb::List, &folder.clone(), async move { store.list_with_delimiter(Some(&folder)).await })
            .await
    }

    async fn put_multipart_opts(&self, _: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        panic!("the engine sends each object whole")
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        panic!("the engine never asks a store to copy")
    }
}
