use arrow::datatypes::DataType::*;
use rillway_core::{Error, ErrorKind, types};
use serde_json::json;

use crate::support::*;

#[track_caller]
fn assert_refused(error: Option<Error>, place: &str, advice: &str) {
    let error = error.unwrap_or_else(|| panic!("{place} was accepted"));
    assert_eq!(error.kind(), ErrorKind::InvalidQuery);
    assert_says(&error, &[&format!("{place}: "), advice]);
}

#[test]
fn sources_refuse_what_they_would_not_honour() {
    let id = || Some(schema(&[("id", Int32)]));
    assert_refused(source("kafak", None, json!({})).err(), "spec.sources[0].format", "`kafka`");
    for (format, schema, advice) in [
        ("json", None, "needs a schema"),
        ("json", Some(schema(&[("m", types::map(Int32, Int32))])), "keys must be STRING"),
        ("json", Some(schema(&[("_corrupt_record", Int32)])), "must be STRING"),
    ] {
        assert_refused(source(format, schema, json!({"path": "in"})).err(), "spec.sources[0].schema", advice);
    }
    assert_refused(source("rate", id(), json!({})).err(), "spec.sources[0].schema", "fixed columns");
    assert_refused(
        source("rate", None, json!({"rowsPerSecond": 0})).err(),
        "options.rowsPerSecond",
        "from 1",
    );
    for (name, value, advice) in [
        ("maxFilePerTrigger", "1", "`maxFilesPerTrigger`"),
        ("locale", "de", "does not support"),
        ("encoding", "UTF-7", "not a supported encoding"),
        ("basePath", "elsewhere", "above it"),
        ("cleanSource", "delet", "`delete`"),
        ("mode", "permisive", "`PERMISSIVE`"),
        ("timeZone", "Europe/Pariss", "`Europe/Paris`"),
        ("maxBytesPerTrigger", "1x", "not a size"),
        ("path", "in/[a", "not a pattern"),
        ("path", "ftp://in", "not supported"),
        ("storage.region", "x", "local folder"),
    ] {
        let error = source("json", id(), merged(json!({"path": "in"}), json!({name: value}))).err();
        assert_refused(error, &format!("spec.sources[0].options.{name}"), advice);
    }
    let kafka = || json!({"kafka.bootstrap.servers": "127.0.0.1:1", "subscribe": "a"});
    assert_refused(source("kafka", id(), kafka()).err(), "spec.sources[0].schema", "valueFormat");
    assert_refused(
        source("kafka", None, json!({"subscribe": "a"})).err(),
        "options.kafka.bootstrap.servers",
        "required",
    );
    for (name, value, advice) in [
        ("kafka.security.protocl", "ssl", "`kafka.security.protocol`"),
        ("kafka.security.protocol", "tls", "Invalid value"),
        ("kafka.auto.offset.reset", "earliest", "startingOffsets"),
        ("kafka.acks", "all", "only a sink"),
        ("subscribe", "a b", "not a topic's name"),
        ("minPartitions", "2", "minPartitions"),
        ("startingOffsets", "earlist", "`earliest`"),
        ("startingOffsets", r#"{"b":{"0":1}}"#, "does not read partition 0 of topic `b`"),
        ("valueFormat", "avr", "`avro`"),
        ("mode", "FAILFAST", "valueFormat"),
    ] {
        let error = source("kafka", None, merged(kafka(), json!({name: value}))).err();
        assert_refused(error, &format!("spec.sources[0].options.{name}"), advice);
    }
}

#[test]
fn sinks_refuse_wrong_options_and_columns() {
    let refusal = |format, fields: &[_], options| {
        rillway_connectors::sink(sink_config(format, schema(fields), options)).err()
    };
    assert_refused(refusal("consol", &[], json!({})), "spec.sink.format", "`console`");
    assert_refused(refusal("console", &[], json!({"numRow": 1})), "options.numRow", "`numRows`");
    assert_refused(refusal("noop", &[], json!({"path": "x"})), "options.path", "unknown option");
    for (fields, options, place, advice) in [
        (vec![("card", Utf8)], json!({"topic": "t"}), "spec.sink", "no column `value`"),
        (vec![("value", Int32)], json!({"topic": "t"}), "spec.sink", "STRING or BINARY, not INT"),
        (vec![("value", Utf8), ("partition", Int64)], json!({"topic": "t"}), "spec.sink", "INT, not BIGINT"),
        (vec![("value", Utf8), ("VALUE", Utf8)], json!({"topic": "t"}), "spec.sink", "two columns"),
        (vec![("value", Utf8)], json!({}), "options.topic", "column `topic`"),
        (vec![("value", Utf8)], json!({"topic": "t", "keyFormat": "json"}), "options.keyColumn", "keyFormat"),
        (
            vec![("card", Utf8)],
            json!({"topic": "t", "valueFormat": "json", "keyColumn": "cart"}),
            "options.keyColumn",
            "`card`",
        ),
    ] {
        let options = merged(json!({"kafka.bootstrap.servers": "127.0.0.1:1"}), options);
        assert_refused(refusal("kafka", &fields, options), place, advice);
    }
}
