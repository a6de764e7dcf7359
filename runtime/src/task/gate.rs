//! What must hold before rows may leave through a sink.

use std::sync::Arc;

use rillway_core::waiter::Waiter;
use rillway_core::{Error, Result};
use tokio::sync::watch;

use super::{TaskContext, Vigil};

pub struct Gate {
    vigil: Arc<Vigil>,
    recorded: watch::Receiver<u64>,
    waiter: Waiter,
}

impl Gate {
    pub fn of(context: &TaskContext) -> Self {
        Self {
            vigil: context.vigil.clone(),
            recorded: context.recorded.clone(),
            waiter: context.waiter.clone(),
        }
    }

    /// Waits until the batch's plan is durable, so that a restart would write the same rows under the same id.
    pub fn pass(&mut self, batch_id: u64) -> Result<()> {
        if *self.recorded.borrow() <= batch_id {
            self.waiter
                .wait(self.recorded.wait_for(|next| *next > batch_id))?
                .map_err(|_| Error::cancelled())?;
        }
        self.vigil.check()
    }
}
