//! A constant takes a shorter way than a column, which the recordings check.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, RecordBatch};
use rillway_core::table::NamedTable;
use rillway_sql::batch;

#[test]
fn a_double_compares_with_a_constant_as_with_a_column() {
    let edges = [f64::NEG_INFINITY, -1.5, -0.0, 0.0, 1.5, f64::INFINITY, f64::NAN, -f64::NAN].map(Some);
    let values = Float64Array::from_iter(edges.into_iter().chain([None]).cycle().take(80)).slice(3, 75);
    for limit in edges.into_iter().chain([None]) {
        let columns: [ArrayRef; 2] =
            [Arc::new(values.clone()), Arc::new(Float64Array::from(vec![limit; 75]))];
        let rows = RecordBatch::try_from_iter_with_nullable(
            ["x", "y"].into_iter().zip(columns).map(|(name, column)| (name, column, true)),
        )
        .unwrap();
        let tables = [NamedTable { name: "t".to_owned(), schema: rows.schema(), rows: Arc::new([rows]) }];
        let constant = limit.map_or("NULL".to_owned(), |limit| format!("'{limit}'"));
        for operator in ["<", "<=", ">", ">=", "=", "<=>"] {
            let sql = format!("SELECT x {operator} CAST({constant} AS DOUBLE), x {operator} y FROM t");
            let results = batch::query(&sql, &tables, chrono_tz::UTC).unwrap();
            assert_eq!(results.column(0), results.column(1), "{sql}");
        }
    }
}
