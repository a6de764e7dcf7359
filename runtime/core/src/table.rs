//! Static tables: what a connector implements to be one, and their rows in a running process.

use std::sync::{Arc, PoisonError, RwLock};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;

use crate::Result;

/// A checked configuration; making one does no I/O.
#[async_trait]
pub trait Table: Send + Sync {
    fn schema(&self) -> SchemaRef;

    /// Reads all rows, with all columns, as they are now.
    async fn load(&self) -> Result<Vec<RecordBatch>>;
}

pub type TableRows = Arc<[RecordBatch]>;

/// Computes a static query's rows from the tables.
pub type StaticRows = dyn Fn(&Tables) -> Result<RecordBatch> + Send + Sync;

pub struct NamedTable {
    pub name: String,
    pub schema: SchemaRef,
    pub rows: TableRows,
}

/// The rows of a query's tables, by index, shared by all the tasks of a process.
#[derive(Clone, Default)]
pub struct Tables(Arc<RwLock<Arc<[TableRows]>>>);

impl Tables {
    pub fn new(tables: Arc<[TableRows]>) -> Self {
        Self(Arc::new(RwLock::new(tables)))
    }

    /// It is the same allocation until a table is replaced.
    pub fn snapshot(&self) -> Arc<[TableRows]> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn replace(&self, index: usize, rows: TableRows) {
        let mut tables = self.0.write().unwrap_or_else(PoisonError::into_inner);
        Arc::make_mut(&mut tables)[index] = rows;
    }
}
