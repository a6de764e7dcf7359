use std::time::{Duration, SystemTime};

use rillway_telemetry::line::{Format, Level, Line};
use rillway_telemetry::signal::Signal;

fn exported(variables: &[(&str, &str)]) -> [Result<bool, String>; 3] {
    let variable =
        |name: &str| variables.iter().find(|(own, _)| *own == name).map(|(_, value)| value.to_string());
    [Signal::Logs, Signal::Metrics, Signal::Traces].map(|signal| signal.is_exported(&variable))
}

#[test]
fn a_signal_is_exported_only_where_a_variable_asks_for_it() {
    let all = ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1");
    for (variables, expected) in [
        (vec![], [false, false, false]),
        (vec![all], [true, true, true]),
        (vec![all, ("OTEL_SDK_DISABLED", "TRUE")], [false, false, false]),
        (
            vec![all, ("OTEL_LOGS_EXPORTER", "none"), ("OTEL_METRICS_EXPORTER", "prometheus")],
            [false, false, true],
        ),
        (vec![("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", all.1)], [false, true, false]),
        (vec![("OTEL_TRACES_EXPORTER", "console, otlp")], [false, false, true]),
    ] {
        assert_eq!(exported(&variables), expected.map(Ok), "{variables:?}");
    }
    let refused = "OTEL_TRACES_EXPORTER is `zipkin`. Set it to `otlp` or `none`.";
    assert_eq!(exported(&[("OTEL_TRACES_EXPORTER", "zipkin")])[2], Err(refused.to_owned()));
    let protocols =
        [all, ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"), ("OTEL_EXPORTER_OTLP_LOGS_PROTOCOL", "grpc")];
    let refused = "OTEL_EXPORTER_OTLP_PROTOCOL is `http/json`. Set it to `http/protobuf` or `grpc`.";
    assert_eq!(exported(&protocols)[..2], [Ok(true), Err(refused.to_owned())]);
}

#[test]
fn a_line_keeps_its_text_as_text() {
    let line = Line {
        time: SystemTime::UNIX_EPOCH + Duration::from_millis(1500),
        level: Level::WARN,
        message: "bad \"row\" \x1b[2J\r".to_owned(),
        fields: vec![("query", "a b".to_owned()), ("run", "3".to_owned())],
    };
    assert_eq!(
        line.render(Format::Text),
        "1970-01-01T00:00:01.500Z  WARN query=\"a b\" run=3 bad \"row\" \\u{1b}[2J\\r\n"
    );
    let json: serde_json::Value = serde_json::from_str(&line.render(Format::Json)).unwrap();
    let time = "1970-01-01T00:00:01.500Z";
    assert_eq!(
        json,
        serde_json::json!({"time": time, "level": "WARN", "message": line.message, "query": "a b", "run": "3"})
    );
}
