//! What Python code needs of the thread that it is called on. Expressions are evaluated with no context of ours, and a
//! task is a thread, so this is kept for each thread.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::task::Waker;

use arrow::array::RecordBatch;
use rillway_core::notes::Notes;
use rillway_core::user_code::Declarations;
use rillway_core::{CancellationToken, Error, Result};
use serde_json::{Value, json};

use crate::code::{Code, Role, Setting};
use crate::frame::Frame;
use crate::worker::Worker;

struct Task {
    cancel: CancellationToken,
    waker: Waker,
    /// Started when it is first needed.
    shared: Option<Worker>,
    /// The places of the functions that it has loaded.
    loaded: BTreeSet<String>,
    /// Why it can take no more requests.
    fatal: Option<Error>,
}

thread_local! {
    static TASK: RefCell<Option<Task>> = const { RefCell::new(None) };
}

/// While it lives, this thread may run Python code. Dropping it ends the shared worker.
pub struct TaskScope(PhantomData<*const ()>);

impl TaskScope {
    /// `cancel` ends any wait, and `waker` is woken when a processor has something to tell.
    pub fn enter(cancel: CancellationToken, waker: Waker) -> Self {
        TASK.set(Some(Task { cancel, waker, shared: None, loaded: BTreeSet::new(), fatal: None }));
        Self(PhantomData)
    }
}

impl Drop for TaskScope {
    fn drop(&mut self) {
        drop(TASK.take());
    }
}

fn with_task<T>(work: impl FnOnce(&mut Task) -> Result<T>) -> Result<T> {
    TASK.with_borrow_mut(|task| {
        work(task.as_mut().ok_or_else(|| Error::internal("Python was called outside a task"))?)
    })
}

pub(crate) fn start_own_worker(setting: &Setting) -> Result<Worker> {
    with_task(|task| Worker::start(setting, task.cancel.clone(), task.waker.clone()))
}

/// Refuses code that is not there, or cannot play its role. A processor's `init` and `close` run. It blocks.
pub fn inspect(code: &Code, role: Role) -> Result<Option<Declarations>> {
    exchange(code, "inspect", json!(role), None).map(|reply| reply.head.declarations)
}

/// Has the thread's shared worker do something with this code, and waits. `rillway/_worker/requests.py` has the actions.
pub fn request(code: &Code, action: &str, fields: Value, rows: Option<&RecordBatch>) -> Result<()> {
    exchange(code, action, fields, rows).map(drop)
}

/// Calls `load` unless the shared worker has had that for this code.
pub(crate) fn load_once(code: &Code, load: impl FnOnce() -> Result<()>) -> Result<()> {
    if with_task(|task| Ok(task.loaded.contains(&code.place)))? {
        return Ok(());
    }
    load()?;
    with_task(|task| Ok(task.loaded.insert(code.place.clone()))).map(drop)
}

pub(crate) fn exchange(
    code: &Code,
    action: &str,
    fields: Value,
    rows: Option<&RecordBatch>,
) -> Result<Frame> {
    let exchanged = with_task(|task| {
        let worker = match task.shared.take() {
            Some(worker) => worker,
            None => Worker::start(&code.setting, task.cancel.clone(), Waker::noop().clone())?,
        };
        let worker = task.shared.insert(worker);
        // A reply may still be on its way to a request that was given up.
        if let Some(error) = &task.fatal {
            return Err(error.clone());
        }
        let reply =
            worker.send(&code.head(action, fields), &Notes::default(), rows).and_then(|()| worker.receive());
        task.fatal = reply.as_ref().err().filter(|_| worker.is_broken || task.cancel.is_cancelled()).cloned();
        reply
    });
    exchanged.map_err(|error| code.blame(error))
}
