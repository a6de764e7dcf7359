//! Loads a query's static tables, once for all of a process's tasks in a run, and keeps them fresh.

use std::sync::Arc;

use rillway_core::table::Tables;
use rillway_core::{CancellationToken, Result};
use rillway_crds::validate::refresh_interval;

use crate::query::Query;

/// Refreshing goes on until `cancel`.
pub async fn load(query: &Arc<Query>, cancel: &CancellationToken) -> Result<Tables> {
    let mut rows = Vec::new();
    for table in &query.tables {
        rows.push(table.load().await?);
    }
    let tables = Tables::new(rows.into());
    for (index, spec) in query.spec().tables.iter().enumerate() {
        let Some(interval) = refresh_interval(index, spec)? else { continue };
        let (query, tables) = (query.clone(), tables.clone());
        tokio::spawn(cancel.clone().run_until_cancelled_owned(async move {
            loop {
                tokio::time::sleep(interval).await;
                match query.tables[index].connector.load().await {
                    Ok(rows) => tables.replace(index, rows.into()),
                    Err(error) => tracing::warn!(
                        "table `{}` keeps its last rows, since reading it again failed: {error}",
                        query.tables[index].name
                    ),
                }
            }
        }));
    }
    Ok(tables)
}
