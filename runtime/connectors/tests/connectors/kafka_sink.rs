//! Against librdkafka's mock cluster, on loopback.

use arrow::array::RecordBatch;
use arrow::datatypes::DataType::*;
use base64::Engine;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use rillway_core::sink::SinkWriter;
use rillway_core::{CancellationToken, ErrorKind, types};
use serde_json::{Value, json};

use crate::kafka_source::Kafka;
use crate::support::*;

fn writer(
    kafka: &Kafka,
    rows: &RecordBatch,
    options: Value,
    cancel: CancellationToken,
) -> Box<dyn SinkWriter> {
    let sink = rillway_connectors::sink(sink_config("kafka", rows.schema(), kafka.options(options))).unwrap();
    block_on(sink.check()).unwrap();
    sink.writer(crate::support::writer_context(true, cancel)).unwrap()
}

/// Writes the rows, and reads back what the brokers have once `flush` has returned.
fn written(kafka: &Kafka, rows: &RecordBatch, options: Value, topics: &str) -> Vec<Value> {
    let mut writer = writer(kafka, rows, options, CancellationToken::new());
    writer.write(0, rows).unwrap();
    writer.flush(0).unwrap();
    drop(writer);
    let options = json!({"subscribe": topics, "startingOffsets": "earliest", "includeHeaders": true});
    let chunks =
        Run::start(&source("kafka", None, kafka.options(options)).unwrap(), 1).drain().unwrap().remove(0);
    let mut records = values(&chunks);
    records.sort_by_key(|record| (record["topic"].to_string(), record["partition"].as_i64()));
    records
}

fn text(bytes: &Value) -> Option<String> {
    Some(
        String::from_utf8(base64::engine::general_purpose::STANDARD.decode(bytes.as_str()?).unwrap())
            .unwrap(),
    )
}

fn cards(count: usize) -> RecordBatch {
    let lines: String = (0..count).map(|total| format!("{{\"card\":21,\"total\":{total}}}\n")).collect();
    batch(&schema(&[("card", Int32), ("total", Float64)]), &lines)
}

#[test]
fn rows_become_json_in_order_under_javas_partitioning_through_a_small_queue() {
    let kafka = Kafka::new(&[("t", 7)]);
    kafka
        .cluster
        .request_errors(RDKafkaApiKey::Produce, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS]);
    let options = json!({"topic": "t", "valueFormat": "json", "keyColumn": "CARD", "kafka.queue.buffering.max.messages": 10});
    let records = written(&kafka, &cards(200), options, "t");
    assert_eq!(
        records.iter().map(|record| text(&record["value"]).unwrap()).collect::<Vec<_>>(),
        json_rows(&cards(200))
    );
    // Java's murmur2 of "21" is -973932308.
    let partition = (-973_932_308i32 & i32::MAX) % 7;
    assert!(
        records
            .iter()
            .all(|record| text(&record["key"]).unwrap() == "21" && record["partition"] == partition)
    );
}

#[test]
fn sparks_columns_say_where_a_record_goes() {
    let kafka = Kafka::new(&[("a", 2), ("b", 1)]);
    let headers = types::array(structure(&[("key", Utf8), ("value", Binary)]));
    let schema = schema(&[
        ("topic", Utf8),
        ("partition", Int32),
        ("Key", Binary),
        ("value", Utf8),
        ("headers", headers),
    ]);
    let lines = r#"{"topic":"a","partition":1,"Key":"aGk=","headers":[{"key":"h","value":"aGk="},{"key":"none"}]}
        {"topic":"b","value":""}"#;
    let records = written(&kafka, &batch(&schema, lines), json!({"kafka.acks": 1}), "a,b");
    let parts = |record: &Value| {
        (record["partition"].clone(), text(&record["key"]), text(&record["value"]), record["headers"].clone())
    };
    assert_eq!(
        parts(&records[0]),
        (json!(1), Some("hi".to_owned()), None, json!([{"key": "h", "value": "aGk="}, {"key": "none"}]))
    );
    assert_eq!(parts(&records[1]), (json!(0), None, Some(String::new()), Value::Null));

    let huge = json!({"topic": "a", "value": "x".repeat(2_000_000)}).to_string();
    for (line, advice) in [
        ("{}", "null `topic`"),
        (r#"{"topic":"a b"}"#, "not a topic's name"),
        (r#"{"topic":"a","partition":9}"#, "lacks the partition"),
        (r#"{"topic":"a","headers":[{}]}"#, "null key"),
        (&huge, "too large"),
    ] {
        let rows = batch(&schema, line);
        let mut writer = writer(&kafka, &rows, json!({}), CancellationToken::new());
        assert_says(&writer.write(0, &rows).and_then(|()| writer.flush(0)).unwrap_err(), &[advice]);
    }
}

#[test]
fn a_refused_or_stuck_record_fails_the_flush_and_a_cancelled_one_ends() {
    let (kafka, rows, cancel) = (Kafka::new(&[("t", 1)]), cards(1), CancellationToken::new());
    let options =
        |timeout: u32| json!({"topic": "t", "valueFormat": "json", "kafka.message.timeout.ms": timeout});
    let mut refused = writer(&kafka, &rows, options(100_000), CancellationToken::new());
    let mut stuck = writer(&kafka, &rows, options(300), CancellationToken::new());
    let mut cancelled = writer(&kafka, &rows, options(1_000_000), cancel.clone());

    kafka.cluster.request_errors(
        RDKafkaApiKey::Produce,
        &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED],
    );
    assert_says(
        &refused.write(0, &rows).and_then(|()| refused.flush(0)).unwrap_err(),
        &["topic `t`", "uthorization"],
    );

    kafka.go_away();
    let error = stuck.write(0, &rows).and_then(|()| stuck.flush(0)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert_says(&error, &[&kafka.cluster.bootstrap_servers(), "topic `t`", "not acknowledged"]);

    cancelled.write(0, &rows).unwrap();
    cancel.cancel();
    assert_eq!(cancelled.flush(0).unwrap_err().kind(), ErrorKind::Cancelled);
}
