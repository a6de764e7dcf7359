//! What a source does when records are gone before it has read them.

use rillway_core::options::Options;
use rillway_core::redact::redact;
use rillway_core::{Error, Result};

#[derive(Clone, Copy)]
pub struct DataLoss {
    pub is_fatal: bool,
}

impl DataLoss {
    pub fn new(options: &Options) -> Result<Self> {
        Ok(Self { is_fatal: options.boolean("failOnDataLoss")?.unwrap_or(true) })
    }

    /// Fails, or only warns if `failOnDataLoss` is off.
    pub fn report(self, loss: &str) -> Result<()> {
        if self.is_fatal {
            return Err(Error::bad_data(format_args!(
                "{loss}. To go on without those records, set the option `failOnDataLoss` to false."
            )));
        }
        tracing::warn!("{}. The query goes on, since `failOnDataLoss` is false.", redact(loss));
        Ok(())
    }
}
