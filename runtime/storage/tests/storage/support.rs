use std::sync::{Arc, LazyLock};

use object_store::memory::InMemory;
use rillway_core::waiter::Waiter;
use rillway_core::{CancellationToken, Result};
use rillway_storage::contents::Contents;
use rillway_storage::location::Location;
use rillway_storage::replay::replay;
use tokio::runtime::Runtime;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub fn waiter() -> Waiter {
    Waiter { runtime: RUNTIME.handle().clone(), cancel: CancellationToken::new() }
}

pub fn in_memory() -> Location {
    Location::new(Arc::new(InMemory::new()), "q".into(), "memory://q")
}

/// The live keys with their values.
pub fn read(location: &Location, contents: &Contents) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
    let mut entries = Vec::new();
    replay(location, contents, (&waiter(), 1 << 20), |_, change| {
        entries.extend(change.value.map(|value| (change.key.to_vec(), value.to_vec())));
        Ok(())
    })?;
    entries.sort();
    Ok(entries)
}
