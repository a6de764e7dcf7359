use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::DataType::*;
use parking_lot::Mutex;
use rillway_connectors::console::Console;
use rillway_connectors::{ConsoleStyle, SinkConfig};
use rillway_core::sink::{Sink, WriterContext};
use rillway_core::{CancellationToken, types};
use serde_json::{Value, json};

use crate::support::*;

fn rows() -> RecordBatch {
    let schema =
        schema(&[("a", Int32), ("s", Utf8), ("b", Binary), ("m", types::map(Utf8, types::array(Float64)))]);
    batch(
        &schema,
        "{\"a\":1,\"s\":\"世界\\n\\u001babcdefghijklmnop\",\"b\":\"aGk=\",\"m\":{\"k\":[1,null]}}\n{\"a\":2}",
    )
}

fn context(real_time: bool) -> WriterContext {
    crate::support::writer_context(real_time, CancellationToken::new())
}

/// A batch of two chunks, then an empty one.
fn printed(console_style: ConsoleStyle, real_time: bool, options: Value) -> String {
    let (rows, output) = (rows(), Arc::new(Mutex::new(Vec::new())));
    let config = SinkConfig { console_style, ..sink_config("console", rows.schema(), options) };
    let mut writer = Console::new(config, output.clone()).unwrap().writer(context(real_time)).unwrap();
    for chunk in [rows.slice(0, 1), rows.slice(1, 0), rows.slice(1, 1)] {
        writer.write(0, &chunk).unwrap();
    }
    writer.flush(0).unwrap();
    writer.flush(1).unwrap();
    String::from_utf8(output.lock().clone()).unwrap()
}

#[test]
fn tables_have_sparks_layout() {
    let expected = r"-------------------------------------------
Batch: 0
-------------------------------------------
+---+----------------------+-------+------------------+
|  a|                     s|      b|                 m|
+---+----------------------+-------+------------------+
|  1|世界\n\u{1b}abcdefg...|[68 69]|{k -> [1.0, NULL]}|
|  2|                  NULL|   NULL|              NULL|
+---+----------------------+-------+------------------+

-------------------------------------------
Batch: 1
-------------------------------------------
+---+---+---+---+
|  a|  s|  b|  m|
+---+---+---+---+
+---+---+---+---+

";
    assert_eq!(printed(ConsoleStyle::Table, false, json!({})), expected);
    let whole = printed(ConsoleStyle::Table, false, json!({"numRows": 1, "truncate": false}));
    assert!(whole.contains(r"|1  |世界\n\u{1b}abcdefghijklmnop|") && !whole.contains("|2 "), "{whole}");
    assert_eq!(whole.matches("+\nonly showing top 1 row\n").count(), 1);
}

#[test]
fn json_has_a_line_for_each_batch_or_in_real_time_each_chunk() {
    let [first, second] = json_rows(&rows()).try_into().unwrap();
    let line = |batch: u32, rows: &str| format!("{{\"batchId\":{batch},\"rows\":[{rows}]}}\n");
    assert_eq!(
        printed(ConsoleStyle::Json, false, json!({"numRows": 1})),
        line(0, &format!("{first},{second}")) + &line(1, "")
    );
    assert_eq!(printed(ConsoleStyle::Json, true, json!({})), line(0, &first) + &line(0, &second));
}

#[test]
fn a_closed_output_is_an_error() {
    let (reader, pipe) = std::io::pipe().unwrap();
    drop(reader);
    let console =
        Console::new(sink_config("console", rows().schema(), json!({})), Arc::new(Mutex::new(pipe))).unwrap();
    assert_says(&console.writer(context(false)).unwrap().flush(0).unwrap_err(), &["standard output"]);
}
