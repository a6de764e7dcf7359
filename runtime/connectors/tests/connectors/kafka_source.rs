//! Against librdkafka's mock cluster, on loopback.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::datatypes::DataType;
use rdkafka::ClientConfig;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rillway_core::source::{Chunk, Offset, Position, Range, Read, ReaderContext, Source, SourceReader};
use rillway_core::{ErrorKind, Result};
use serde_json::{Value, json};

use crate::support::*;

pub struct Kafka {
    producer: BaseProducer,
    pub cluster: MockCluster<'static, DefaultProducerContext>,
}

impl Kafka {
    pub fn new(topics: &[(&str, i32)]) -> Self {
        let cluster = MockCluster::new(2).unwrap();
        topics.iter().for_each(|(topic, partitions)| cluster.create_topic(topic, *partitions, 1).unwrap());
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", cluster.bootstrap_servers()).set("enable.idempotence", "true");
        // Records that are sent together make one batch, and so are fetched together.
        config.set("linger.ms", "200");
        Self { producer: config.create().unwrap(), cluster }
    }

    fn send(&self, topic: &str, partition: i32, values: impl IntoIterator<Item = Option<String>>) {
        for value in values {
            let record = BaseRecord::<str, String>::to(topic).partition(partition).key("k").timestamp(1500);
            self.producer.send(BaseRecord { payload: value.as_ref(), ..record }).unwrap();
        }
        self.producer.flush(DEADLINE).unwrap();
    }

    fn send_ids(&self, topic: &str, partition: i32, ids: std::ops::Range<i64>) {
        self.send(topic, partition, ids.map(|id| Some(json!({"id": id}).to_string())));
    }

    pub fn options(&self, more: Value) -> Value {
        merged(json!({"kafka.bootstrap.servers": self.cluster.bootstrap_servers()}), more)
    }

    fn source(&self, more: Value) -> Arc<dyn Source> {
        let options =
            merged(json!({"subscribe": "a", "valueFormat": "json", "startingOffsets": "earliest"}), more);
        source("kafka", Some(schema(&[("id", DataType::Int64)])), self.options(options)).unwrap()
    }

    pub fn go_away(&self) {
        (1..=2).for_each(|broker| self.cluster.broker_down(broker).unwrap());
    }
}

fn at(offsets: &[(&str, i64)]) -> Position {
    offsets.iter().map(|(split, next)| ((*split).to_owned(), Offset::at(*next))).collect()
}

fn range(start: i64, end: i64) -> Range {
    Range { start: at(&[("a:0", start)]), end: at(&[("a:0", end)]), ..Range::default() }
}

fn follow_rows(reader: &mut dyn SourceReader, rows: usize) -> Result<Vec<Chunk>> {
    let (started, mut chunks) = (Instant::now(), Vec::<Chunk>::new());
    while chunks.iter().map(|chunk| chunk.batch.num_rows()).sum::<usize>() < rows {
        assert!(started.elapsed() < DEADLINE);
        if let Read::Chunk(chunk) = reader.read(Duration::from_secs(1))? {
            chunks.push(chunk);
        }
    }
    Ok(chunks)
}

#[test]
fn ranges_read_each_record_once_across_a_restart() {
    let kafka = Kafka::new(&[("a", 3), ("b", 1)]);
    kafka.send_ids("a", 0, 0..90);
    kafka.send_ids("a", 2, 90..99);
    kafka.send_ids("b", 0, 99..100);
    let source = kafka.source(json!({"subscribe": "b, a", "maxOffsetsPerTrigger": 10}));
    assert_eq!(block_on(source.tasks(1)).unwrap(), 4);
    let mut run = Run::start(&source, 5);
    run.refresh().unwrap();
    let backlog = run.coordinator.backlog(&run.position);
    assert_eq!((backlog.records, backlog.metrics["avgOffsetsBehindLatest"].as_str()), (Some(100), "25.0"));
    let first = run.plan().unwrap();
    assert_eq!(source.render(&first.end), json!({"a": {"0": 9, "1": 0, "2": 1}, "b": {"0": 1}}));
    let shares: Vec<Vec<i64>> =
        run.read(&first).unwrap().iter().map(|chunks| numbers(chunks, "id")).collect();
    assert_eq!(shares, [(0..9).collect(), vec![], vec![90], vec![99], vec![]]);
    // A range can be read again.
    assert_eq!(numbers(&run.read(&first).unwrap()[0], "id"), shares[0]);

    run.restart(&source, 2);
    let mut read = [shares.concat(), run.drain_numbers("id").concat()].concat();
    kafka.send_ids("a", 1, 100..105);
    read.extend(run.drain_numbers("id").concat());
    assert_eq!(sorted(read), (0..105).collect::<Vec<_>>());
    assert!(run.drain().unwrap().is_empty());
}

#[test]
fn records_past_a_range_wait_for_the_next_without_another_fetch() {
    let kafka = Kafka::new(&[("a", 1)]);
    kafka.send_ids("a", 0, 0..10);
    let mut run = Run::start(&kafka.source(json!({})), 1);
    assert_eq!(numbers(&run.read(&range(0, 3)).unwrap()[0], "id"), [0, 1, 2]);
    kafka.go_away();
    assert_eq!(numbers(&run.read(&range(3, 10)).unwrap()[0], "id"), [3, 4, 5, 6, 7, 8, 9]);
}

#[test]
fn starting_offsets_and_new_partitions() {
    let kafka = Kafka::new(&[("a", 3)]);
    (0..3).for_each(|partition| kafka.send_ids("a", partition, 0..5));
    let start = |offsets: &str| {
        let mut coordinator =
            block_on(kafka.source(json!({"startingOffsets": offsets})).coordinator(Vec::new()))?;
        block_on(coordinator.initial_position())
    };
    assert_eq!(start("LATEST").unwrap(), at(&[("a:0", 5), ("a:1", 5), ("a:2", 5)]));
    assert_eq!(start(r#"{"a":{"0":-2,"1":-1,"2":3}}"#).unwrap(), at(&[("a:0", 0), ("a:1", 5), ("a:2", 3)]));
    assert_says(
        &start(r#"{"a":{"0":1}}"#).unwrap_err(),
        &["startingOffsets", "partition 1 of topic `a` is missing"],
    );
    assert_says(&start(r#"{"a":{"0":0,"1":0,"2":6}}"#).unwrap_err(), &["ends at offset 5"]);

    let mut run = Run::start(&kafka.source(json!({})), 2);
    run.position = at(&[("a:0", 5), ("a:1", 5)]);
    assert_eq!(run.drain_numbers("id"), [[0, 1, 2, 3, 4]]);
}

#[test]
fn following_gives_chunks_of_one_split_and_keeps_its_share_as_splits_appear() {
    let kafka = Kafka::new(&[("a", 3), ("b", 1)]);
    kafka.send_ids("a", 0, 0..3);
    let source = kafka.source(json!({"subscribe": "a,b"}));
    let context = reader_context(source.as_ref(), 0, 2);
    let cancel = context.cancel.clone();
    let mut reader = source.reader(context).unwrap();
    reader.follow(&at(&[("a:0", 1), ("b:0", 0)])).unwrap();
    assert_eq!(numbers(&follow_rows(reader.as_mut(), 2).unwrap(), "id"), [1, 2]);
    assert!(matches!(reader.read(Duration::from_millis(10)).unwrap(), Read::Nothing));

    reader.follow(&at(&[("a:0", 1), ("a:1", 0), ("a:2", 0), ("b:0", 0)])).unwrap();
    kafka.send_ids("a", 0, 3..4);
    kafka.send_ids("a", 1, 4..5);
    let chunks = follow_rows(reader.as_mut(), 2).unwrap();
    assert_eq!(sorted(chunks.into_iter().map(|chunk| chunk.split.unwrap()).collect()), ["a:0", "a:1"]);
    assert_eq!(reader.position(), at(&[("a:0", 4), ("a:1", 1)]));
    cancel.cancel();
    assert_eq!(reader.read(DEADLINE).unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn values_are_decoded_with_their_metadata() {
    let kafka = Kafka::new(&[("a", 1)]);
    let sent =
        [Some("{\"id\":0}"), None, Some("[{\"id\":2},{\"id\":3}]"), Some("{\"id\":"), Some("[]"), Some("")];
    kafka.send("a", 0, sent.map(|value| value.map(str::to_owned)));
    let chunks = Run::start(&kafka.source(json!({"mode": "permissive"})), 1).drain().unwrap().remove(0);
    let rows = values(&chunks);
    let pairs: Vec<_> =
        rows.iter().map(|row| (row["id"].as_i64(), row["_metadata"]["offset"].as_i64().unwrap())).collect();
    assert_eq!(pairs, [(Some(0), 0), (None, 1), (Some(2), 2), (Some(3), 2), (None, 3), (None, 5)]);
    assert_eq!(chunks.iter().map(|chunk| chunk.malformed).sum::<u64>(), 2);
    let tombstone = &rows[1]["_metadata"];
    assert_eq!(
        (&tombstone["key"], &tombstone["value"], &tombstone["topic"]),
        (&json!("aw=="), &Value::Null, &json!("a"))
    );

    let source = kafka.source(json!({}));
    assert!(rillway_core::types::is_hidden(source.schema().field(1)));
    let error = Run::start(&source, 1).drain().unwrap_err();
    assert_says(&error, &["offset 3 of partition 0 of topic `a`", "PERMISSIVE"]);
    for columns in [vec![], vec![0], vec![1]] {
        let context = ReaderContext { columns: columns.clone(), ..reader_context(source.as_ref(), 0, 1) };
        let chunks = read_range(source.reader(context).unwrap().as_mut(), &range(0, 3)).unwrap();
        assert_eq!((values(&chunks).len(), chunks[0].batch.num_columns()), (4, columns.len()));
    }
}

#[test]
fn deleted_offsets_fail_the_query_or_are_skipped() {
    let kafka = Kafka::new(&[("a", 1)]);
    // The mock keeps 5 MiB of a partition.
    kafka.send("a", 0, (0..12).map(|id| Some(json!({"id": id, "pad": "x".repeat(800_000)}).to_string())));
    let error = Run::start(&kafka.source(json!({})), 1).read(&range(0, 12)).unwrap_err();
    assert_says(&error, &["offsets 0 to", "partition 0 of topic `a`", "failOnDataLoss"]);

    let mut run = Run::start(&kafka.source(json!({"failOnDataLoss": false})), 1);
    let kept: Vec<i64> = (run.position["a:0"].next..12).collect();
    assert!(run.read(&range(0, 1)).unwrap()[0].is_empty());
    assert_eq!(numbers(&run.read(&range(1, 12)).unwrap()[0], "id"), kept);
    run.position = at(&[("a:0", 0)]);
    assert_eq!(run.drain_numbers("id"), [kept]);
}

#[test]
fn a_truncated_partition_fails_the_query_or_is_followed_from_its_end() {
    let kafka = Kafka::new(&[("a", 1)]);
    kafka.send_ids("a", 0, 0..2);
    let mut run = Run::start(&kafka.source(json!({})), 1);
    assert_says(&run.read(&range(0, 5)).unwrap_err(), &["ends at offset 2", "failOnDataLoss"]);
    run.position = at(&[("a:0", 5)]);
    assert_says(&run.refresh().unwrap_err(), &["ends at offset 2"]);

    run.restart(&kafka.source(json!({"failOnDataLoss": false})), 1);
    assert!(run.read(&range(4, 5)).unwrap()[0].is_empty());
    assert!(run.drain_numbers("id").concat().is_empty());
    kafka.send_ids("a", 0, 2..4);
    assert_eq!(run.drain_numbers("id"), [[2, 3]]);
}

#[test]
fn a_short_outage_costs_no_record_and_a_long_one_is_named() {
    let kafka = Kafka::new(&[("a", 1)]);
    kafka.send_ids("a", 0, 0..1);
    let source = kafka.source(json!({}));
    let mut reader = source.reader(reader_context(source.as_ref(), 0, 1)).unwrap();
    reader.follow(&at(&[("a:0", 0)])).unwrap();
    follow_rows(reader.as_mut(), 1).unwrap();
    kafka.go_away();
    assert!(matches!(reader.read(Duration::from_millis(300)).unwrap(), Read::Nothing));
    (1..=2).for_each(|broker| kafka.cluster.broker_up(broker).unwrap());
    kafka.send_ids("a", 0, 1..2);
    assert_eq!(numbers(&follow_rows(reader.as_mut(), 1).unwrap(), "id"), [1]);

    kafka.go_away();
    let planning = std::thread::spawn(move || block_on(source.tasks(1)).unwrap_err());
    for error in [follow_rows(reader.as_mut(), 1).unwrap_err(), planning.join().unwrap()] {
        assert_eq!(error.kind(), ErrorKind::Unavailable);
        assert_says(&error, &[&kafka.cluster.bootstrap_servers(), "topic `a`", "Last error"]);
    }
}

#[test]
fn a_missing_topic_is_named() {
    let kafka = Kafka::new(&[]);
    let error = block_on(kafka.source(json!({})).tasks(1)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert_says(&error, &["topic `a`", "does not exist"]);
    assert_eq!(block_on(kafka.source(json!({"maxPartitions": 8})).tasks(1)).unwrap(), 8);
}

#[test]
fn bad_records_are_set_aside_with_their_offsets() {
    let (kafka, bad) = (Kafka::new(&[("a", 1)]), tempfile::tempdir().unwrap());
    kafka.send("a", 0, ["{\"id\":1}", "oops", "{\"id\":3}"].map(|value| Some(value.to_owned())));
    let mut run = Run::start(&kafka.source(json!({"badRecordsPath": bad.path()})), 1);
    assert_eq!(run.drain_numbers("id"), [[1, 3]]);
    let reason = "it is not JSON: a value was expected";
    assert_eq!(
        crate::datasets::set_aside(bad.path()),
        [json!({"topic": "a", "partition": 0, "offset": 1, "reason": reason, "record": "oops"})]
    );
}
