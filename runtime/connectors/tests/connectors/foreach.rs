use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch};
use arrow::datatypes::DataType;
use rillway_core::{CancellationToken, ErrorKind};
use serde_json::json;

use crate::support::*;

/// The chunks share one buffer, and Python would start only at a flush.
#[test]
fn foreach_batch_refuses_a_batch_over_its_limit() {
    let numbers = Int64Array::from_value(0, (1 << 20) / size_of::<i64>());
    let mebibyte = RecordBatch::try_new(schema(&[("n", DataType::Int64)]), vec![Arc::new(numbers)]).unwrap();
    let config = sink_config("foreachBatch", mebibyte.schema(), json!({"python": "sinks:write"}));
    let sink = rillway_connectors::sink(config).unwrap();
    let mut writer = sink.writer(writer_context(false, CancellationToken::new())).unwrap();
    for _ in 0..512 {
        writer.write(0, &mebibyte).unwrap();
    }
    let error = writer.write(0, &mebibyte.slice(0, 1)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BadData);
    assert_says(&error, &["at most 512 MiB", "Use `foreach`"]);
}
