"""Receives OTLP, over HTTP or gRPC, and decodes it with the protocol's own classes."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import grpc
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from harness import web

# Each signal's request, its gRPC service, and the fields that lead to its items.
SIGNALS = {
    "traces": (ExportTraceServiceRequest, "trace.v1.TraceService", "spans", "spans"),
    "metrics": (ExportMetricsServiceRequest, "metrics.v1.MetricsService", "metrics", "metrics"),
    "logs": (ExportLogsServiceRequest, "logs.v1.LogsService", "logs", "log_records"),
}
OFTEN = {
    "OTEL_BSP_SCHEDULE_DELAY": "100",
    "OTEL_BLRP_SCHEDULE_DELAY": "100",
    "OTEL_METRIC_EXPORT_INTERVAL": "200",
}


def attributes(message):
    values = ((pair.key, pair.value) for pair in message.attributes)
    return {key: getattr(value, value.WhichOneof("value")) for key, value in values}


@dataclass
class Item:
    resource: dict
    message: object


class Collector:
    def __init__(self):
        self.items = {signal: [] for signal in SIGNALS}
        self.headers = []

    def take(self, signal, body, headers):
        request, _, plural, field = SIGNALS[signal]
        self.headers.append({name.lower(): value for name, value in headers})
        for process in getattr(request.FromString(body), f"resource_{plural}"):
            for scope in getattr(process, f"scope_{plural}"):
                resource = attributes(process.resource)
                self.items[signal] += [Item(resource, item) for item in getattr(scope, field)]
        return b""

    def traces(self):
        traces = {}
        for span in list(self.items["traces"]):
            traces.setdefault(span.message.trace_id, []).append(span)
        return list(traces.values())

    @contextmanager
    def over_http(self, host="127.0.0.1"):
        def serve(request):
            body = (
                gzip.decompress(request.body)
                if request.headers["Content-Encoding"]
                else request.body
            )
            self.take(request.path.removeprefix("/v1/"), body, request.headers.items())
            request.reply(200)

        with web.serving(serve, host=host) as url:
            yield {"OTEL_EXPORTER_OTLP_ENDPOINT": url}

    @contextmanager
    def over_grpc(self):
        server = grpc.server(ThreadPoolExecutor(2))
        for signal, (_, service, *_) in SIGNALS.items():
            export = grpc.unary_unary_rpc_method_handler(
                lambda body, call, signal=signal: self.take(
                    signal, body, call.invocation_metadata()
                )
            )
            name = f"opentelemetry.proto.collector.{service}"
            server.add_generic_rpc_handlers(
                [grpc.method_handlers_generic_handler(name, {"Export": export})]
            )
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            yield {
                "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}",
                "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
            }
        finally:
            server.stop(None)
