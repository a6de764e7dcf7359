//! Restores one operator's state for one task.

use std::cell::RefCell;
use std::rc::Rc;

use rillway_core::operator::{OperatorFactory, RestoredState, StateDescriptor};
use rillway_core::{Error, Result};
use rillway_storage::budget::LARGE_FILE_BYTES;
use rillway_storage::journal::Journal;
use rillway_storage::task_store::TaskStore;

use super::TaskContext;
use crate::conversion::conversion;

/// Rows wait while a changelog is put together, which for this size takes about half a millisecond.
const REAL_TIME_SLICE_BYTES: usize = 1 << 20;
/// A disk charges nothing for a request, and with shorter slices it starts to write while the task still logs.
const ON_DISK_SLICE_BYTES: usize = LARGE_FILE_BYTES;

/// The task's end of a state: the operator logs to it through its store, and the task seals it at barriers.
pub struct Logbook {
    pub id: String,
    pub journal: Rc<RefCell<Journal>>,
    /// From a barrier that saves until the operator has logged all that it owed.
    pub awaits_seal: bool,
}

pub fn restore(
    context: &TaskContext,
    factory: &dyn OperatorFactory,
    StateDescriptor { id, schema, .. }: &StateDescriptor,
) -> Result<(RestoredState, Logbook)> {
    let undeployed = || Error::internal(format!("the state `{id}` was not deployed as it was planned"));
    let record = context.deployment.state.get(id).ok_or_else(undeployed)?;
    let conversion =
        (record.schema != *schema).then(|| conversion(factory, &record.schema).ok_or_else(undeployed));
    let (groups, budget) = (context.key_groups(), &context.budget);
    let location = context.query.require_checkpoint()?.patient();
    let most_slice_bytes = match (context.query.trigger.is_real_time(), location.is_on_disk()) {
        (true, _) => REAL_TIME_SLICE_BYTES,
        (false, true) => ON_DISK_SLICE_BYTES,
        (false, false) => usize::MAX,
    };
    let journal = Journal::new(
        context.deployment.run,
        groups,
        budget.slice().min(most_slice_bytes),
        context.uploader.clone(),
    );
    let journal = Rc::new(RefCell::new(journal));
    let mut store = TaskStore::new(journal.clone(), budget.clone());
    let entries =
        store.restore(&location, &record.contents.of(groups), conversion.transpose()?, &context.waiter)?;
    let restored = RestoredState {
        store: Box::new(store),
        entries,
        watermark: record.watermark,
        groups,
        is_new: record.is_new,
    };
    Ok((restored, Logbook { id: id.clone(), journal, awaits_seal: false }))
}
