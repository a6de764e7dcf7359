//! Lets a thread outside the runtime wait for a future.

use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use crate::source::ReaderContext;
use crate::{CancellationToken, Error, Result};

#[derive(Clone)]
pub struct Waiter {
    pub runtime: Handle,
    pub cancel: CancellationToken,
}

impl Waiter {
    pub fn of(context: &ReaderContext) -> Self {
        Self { runtime: context.runtime.clone(), cancel: context.cancel.clone() }
    }

    pub fn wait<T>(&self, future: impl Future<Output = T>) -> Result<T> {
        self.runtime.block_on(self.cancel.run_until_cancelled(future)).ok_or_else(Error::cancelled)
    }

    /// Fails once it is cancelled: for long work that never waits.
    pub fn check(&self) -> Result<()> {
        if self.cancel.is_cancelled() { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// Runs a future in the background, until it ends or this is cancelled.
    pub fn spawn<T: Send + 'static>(
        &self,
        future: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<Option<T>> {
        self.runtime.spawn(self.cancel.clone().run_until_cancelled_owned(future))
    }

    /// Does blocking work on a thread of its own. Dropping the future cancels the work's waits.
    pub async fn off_runtime<T: Send + 'static>(
        work: impl FnOnce(Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let waiter = Self { runtime: Handle::current(), cancel: CancellationToken::new() };
        let _guard = waiter.cancel.clone().drop_guard();
        tokio::task::spawn_blocking(move || work(waiter)).await.map_err(Error::internal)?
    }
}

/// The outcome of work that [`Waiter::spawn`] started.
pub async fn joined<T>(work: JoinHandle<Option<Result<T>>>) -> Result<T> {
    work.await.map_err(Error::internal)?.ok_or_else(Error::cancelled)?
}
