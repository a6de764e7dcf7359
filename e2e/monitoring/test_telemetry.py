import json
import os
import re
import socket
from datetime import UTC, datetime

import pytest

from harness import wait
from harness.prometheus import Prometheus, dashboard_queries
from monitoring.collector import OFTEN, Collector, attributes
from monitoring.queries import FILES

REAL_TIME = {
    "trigger": {"realTime": {"checkpointInterval": "250 milliseconds"}},
    "sink": {"format": "noop", "outputMode": "update"},
    "shufflePartitions": 1,
}
ASYNC = {"location": "checkpoint", "asyncProgress": {"enabled": True, "interval": "500ms"}}
TO_END = {
    "sources": [FILES],
    "sink": {"format": "console", "outputMode": "complete"},
    "trigger": {"availableNow": {}},
}


def collect(launch, protocol="http"):
    collector = Collector()
    launch.env |= launch.running.enter_context(getattr(collector, f"over_{protocol}")())
    return collector


@pytest.mark.parametrize(
    ("protocol", "changes", "root", "names"),
    [
        ("http", {}, "batch", {"read ticks", "aggregate", "save", "commit", "look", "plan"}),
        ("grpc", REAL_TIME, "batch", {"read ticks", "aggregate", "save", "commit"}),
        ("http", {"checkpoint": ASYNC}, "checkpoint", {"save", "commit"}),
    ],
)
def test_one_trace_spans_the_driver_and_its_executors(launch, protocol, changes, root, names):
    collector = collect(launch, protocol)
    launch.env |= OFTEN | {"OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"}
    launch.on_executors(**changes)

    def is_whole(trace):
        processes = {span.resource["service.instance.id"] for span in trace}
        return len(processes) == 3 and {span.message.name for span in trace} >= names | {root}

    trace = wait.until("a whole trace", lambda: next(filter(is_whole, collector.traces()), None))
    (top,) = (span for span in trace if not span.message.parent_span_id)
    assert (top.message.name, top.resource["service.name"]) == (root, "rillway-driver")
    for span in trace:
        own = span.message
        assert span is top or own.parent_span_id == top.message.span_id
        assert own.start_time_unix_nano <= own.end_time_unix_nano <= top.message.end_time_unix_nano
        assert attributes(own).items() >= {("query", "counts"), ("run", "1")}
        assert span.resource["service.name"] == "rillway-driver" or "task" in attributes(own)

    def metrics():
        return {
            (own.resource["service.name"], own.message.name) for own in collector.items["metrics"]
        }

    wanted = {
        ("rillway-driver", "rillway.stage.busy"),
        ("rillway-executor", "rillway.save.duration"),
    }
    wait.until("the metrics of both", lambda: wanted <= metrics())


def test_logs_carry_query_run_and_task_and_no_secret_and_leave_before_the_end(launch):
    collector = collect(launch)
    launch.env |= {
        "RILLWAY_LOG_FORMAT": "json",
        "FOLDER": 'hush"hush',
        "OTEL_SERVICE_NAME": "named",
        "OTEL_RESOURCE_ATTRIBUTES": "team=payments",
        "OTEL_EXPORTER_OTLP_HEADERS": "api-key=abc",
        "OTEL_TRACES_SAMPLER": "always_off",
    }
    launch.add("1.json", '{"value": 1}', "{broken")
    (launch.folder / 'hush"hush').symlink_to("in")
    launch.define(**TO_END | {"sources": [FILES | {"options": {"path": "$(FOLDER)"}}]})
    lines = [json.loads(line) for line in launch.to_end("run", "query.yaml").stderr.splitlines()]

    (warning,) = (line for line in lines if "$(FOLDER)" in line["message"])
    assert (warning["level"], warning["query"], warning["run"]) == ("WARN", "counts", "1")
    assert warning["task"].startswith("0.")
    logs = collector.items["logs"]
    assert [own.message.body.string_value for own in logs] == [line["message"] for line in lines]
    assert attributes(logs[lines.index(warning)].message)["task"] == warning["task"]
    assert logs[0].resource.items() >= {("service.name", "named"), ("team", "payments")}
    assert {headers["api-key"] for headers in collector.headers} == {"abc"}
    assert "hush" not in repr(collector.items) + repr(lines)
    assert collector.items["metrics"] and not collector.items["traces"]


def test_a_failure_is_the_last_line_of_the_log_and_marks_its_trace(launch):
    collector = collect(launch)
    launch.env["RILLWAY_LOG_FORMAT"] = "json"
    launch.add("1.json", "{broken")
    strict = FILES | {"options": {"path": "in", "mode": "FAILFAST"}}
    launch.define(**TO_END | {"sources": [strict]})
    last = json.loads(launch.to_end("run", "query.yaml", status=1).stderr.splitlines()[-1])
    assert last["level"] == "ERROR" and "1.json" in last["message"]
    assert collector.items["logs"][-1].message.body.string_value == last["message"]
    (batch,) = (span.message for span in collector.items["traces"] if span.message.name == "batch")
    assert batch.status.message == last["message"]


@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
@pytest.mark.parametrize("listens", [True, False], ids=["silent", "absent"])
def test_a_dead_collector_holds_nothing_up(launch, protocol, listens):
    for number in range(30):
        launch.add(f"{number}.json", '{"value": 1}')
    one_by_one = FILES | {"options": {"path": "in", "maxFilesPerTrigger": 1}}
    launch.define(**TO_END | {"sources": [one_by_one]})
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if listens:
            dead.listen()
        launch.env |= dict.fromkeys(OFTEN, "1") | {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{dead.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
            # A query that waited for one export would outlast the test's patience.
            "OTEL_EXPORTER_OTLP_TIMEOUT": "3600000",
            "OTEL_BSP_MAX_QUEUE_SIZE": "8",
        }
        done = launch.to_end("run", "query.yaml", "--output=json")
    assert json.loads(done.stdout.splitlines()[-1])["rows"] == [{"key": 1, "n": 30}]
    assert done.stderr.count("telemetry is being dropped") == 1


def test_a_wrong_setting_is_named_and_stops_nothing(launch):
    launch.env |= {"OTEL_TRACES_EXPORTER": "zipkin", "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": "a b"}
    launch.define(**TO_END)
    log = launch.to_end("run", "query.yaml").stderr
    assert "traces are not exported: OTEL_TRACES_EXPORTER is `zipkin`" in log
    assert "logs are not exported" in log


@pytest.mark.parametrize(
    ("wanted", "levels", "is_named"),
    [
        ("", {"INFO", "WARN"}, False),
        ("warning", {"INFO", "WARN"}, True),
        ("rillway=loud", {"INFO", "WARN"}, True),
        ("kube=debug", {"WARN"}, False),
        ("warn, rillway=info,", {"INFO", "WARN"}, False),
        ("off", set(), False),
    ],
)
def test_only_a_filter_that_says_so_silences_warnings(launch, wanted, levels, is_named):
    launch.env |= {"RILLWAY_LOG": wanted, "RILLWAY_LOG_FORMAT": "json"}
    launch.add("1.json", "{broken")
    launch.define(**TO_END)
    log = launch.to_end("run", "query.yaml").stderr
    assert {json.loads(line)["level"] for line in log.splitlines()} == levels
    assert (f"RILLWAY_LOG is `{wanted}`" in log) == is_named


def test_the_watermarks_delay_grows_while_no_input_comes(launch):
    launch.add("1.json", '{"value": 1, "time": "2020-01-01T00:00:00Z"}')
    watermark = {"column": "time", "delay": "1 second"}
    source = FILES | {"schema": "value BIGINT, time TIMESTAMP", "watermark": watermark}
    sql = "SELECT count(*) FROM ticks GROUP BY window(time, '1 minute')"
    launch.local(sources=[source], sql=sql, sink={"format": "noop"})

    def gauge(name="rillway_watermark_delay_seconds"):
        found = re.search(rf"^{name}.* (.+)$", launch.get("/metrics"), re.M)
        return found and float(found[1])

    def plotted():
        quiet = (own for own in launch.overview()["samples"] if not own["batches"])
        return {own["watermarkDelayMs"] for own in quiet}

    first = wait.until("a delay", gauge)
    wait.until("two quiet samples that differ", lambda: len(plotted() - {None}) > 1)
    assert gauge() > first + 1
    assert gauge("rillway_watermark_seconds") == datetime(2020, 1, 1, tzinfo=UTC).timestamp() - 1


def drivers_queries():
    """The cluster's tests have the operator's too."""
    queries = dashboard_queries("local", "counts")
    return [
        own for own in queries if "rillway_operator" not in own and "(rillway_query_" not in own
    ]


def test_prometheus_scrapes_all_that_the_dashboard_asks_of_a_driver(launch, tmp_path):
    launch.local(**REAL_TIME)
    with Prometheus(tmp_path, [launch.address]) as prometheus:
        for query in drivers_queries():
            prometheus.wait_for(query)
        (rate,) = prometheus.wait_for(
            "rate(rillway_stage_rows_total{stage='read ticks'}[5s]) > 100"
        )
        assert rate["metric"].items() >= {("query", "counts"), ("stage_id", "0")}


@pytest.mark.otlp
def test_prometheus_receives_the_same_over_otlp(launch, tmp_path):
    program = os.environ["RILLWAY_OTLP_PROMETHEUS"]
    with Prometheus(tmp_path, [], "--web.enable-otlp-receiver", program=program) as prometheus:
        endpoint = f"http://{prometheus.address}/api/v1/otlp/v1/metrics"
        launch.env |= OFTEN | {"OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": endpoint}
        launch.on_executors(**REAL_TIME)
        for query in drivers_queries():
            prometheus.wait_for(query)
        prometheus.wait_for(
            "count(rillway_save_duration_seconds_count{job='rillway-executor'}) == 2"
        )
        scraped = {line.partition("{")[0] for line in launch.get("/metrics").splitlines()}
        for name in (name for name in scraped if name.startswith("rillway_")):
            prometheus.wait_for(name)


@pytest.mark.parametrize("interval", ["0s", "250ms"])
def test_the_lag_counts_what_arrived_during_a_batch_that_outlasted_its_trigger(launch, interval):
    launch.add("1.json", '{"value": 1}')
    (launch.folder / "slow.py").write_text(
        "import shutil, time\n"
        "def write(rows, batch_id):\n"
        "    shutil.copy('in/1.json', f'in/after-{batch_id}.json')\n"
        "    time.sleep(0.3)\n"
    )
    sink = {"format": "foreachBatch", "options": {"python": "slow:write"}}
    launch.local(
        sources=[FILES], sql="SELECT * FROM ticks", sink=sink, trigger={"processingTime": interval}
    )
    first, *_ = wait.until("a sample", lambda: launch.overview()["samples"])
    assert first["lagBytes"] == len('{"value": 1}\n')


def test_a_driver_that_logs_nothing_still_waits_for_executors(launch):
    launch.env["RILLWAY_LOG"] = "off"
    launch.define()
    launch.start("driver", launch.address, "driver", "query.yaml", "--listen", launch.address)
    phases = {"WaitingForSlots", "Running"}
    (phase,) = wait.until("a plan", lambda: phases & {launch.overview()["status"]["phase"]})
    assert phase == "WaitingForSlots"
