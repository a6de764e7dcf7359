"""What Prometheus, a collector and the live page learn of a query on the cluster."""

import json

from harness import chart, node, store, wait
from harness.prometheus import Prometheus, dashboard_queries
from monitoring.collector import OFTEN, Collector, attributes


def address(pod, port):
    return f"{pod.resource['status']['podIP']}:{port}"


def test_from_this_host_the_dashboard_has_data_and_the_page_explains_a_restart(
    small, payments, tmp_path
):
    small.spec["trigger"] = {"realTime": {"checkpointInterval": "500 milliseconds"}}
    small.spec["shufflePartitions"] = 1
    small.spec["executor"] = {"slots": 5}
    small.start()
    (first,) = small.running_pods("driver")
    first.kill()
    small.wait_until_replaced(first, 1)
    (driver,) = small.running_pods("driver")
    overview = json.loads(store.get(f"http://{address(driver, 4040)}/v1/overview"))
    (failure,) = (notice["message"] for notice in overview["notices"] if notice["isFailure"])
    assert small.status().failure["message"] in failure
    assert overview["needsToken"]

    targets = [address(driver, 4040), *(address(pod, 8080) for pod in chart.NAMESPACE.pods())]
    own = f'{{namespace="{small.namespace.name}", query="{small.name}"}}'
    with Prometheus(tmp_path, targets) as prometheus:
        with payments.arriving():
            for query in dashboard_queries(small.namespace.name, small.name):
                prometheus.wait_for(query)
        prometheus.wait_for(f"rillway_query_restarts_total{own} == 1")
        (state,) = prometheus.wait_for(f"rillway_query_state{own}")
        assert state["metric"].items() >= {("phase", "Running"), ("condition", "Ready")}

        small.delete()
        series = f'{{__name__=~"rillway_query_.*", {own[1:]}'
        wait.until("the query's series to go", lambda: not prometheus.series(series))


def test_the_charts_variables_send_every_pods_telemetry_to_a_collector(small, payments, operator):
    collector = Collector()

    def own(items):
        place = {("namespace", small.namespace.name), ("query", small.name)}
        return [item for item in list(items) if attributes(item.message).items() >= place]

    def services(items):
        return {item.resource["service.name"] for item in items}

    def metrics():
        return {item.message.name for item in list(collector.items["metrics"])}

    with collector.over_http(node.IP) as variables:
        operator.upgrade({"commonEnv": variables | OFTEN})
        small.start()
        pods = {"rillway-driver", "rillway-executor"}
        with payments.arriving():
            wait.until(
                "a trace across pods",
                lambda: any(services(own(trace)) == pods for trace in collector.traces()),
            )
        passes = wait.until(
            "a pass of the operator",
            lambda: [s for s in own(collector.items["traces"]) if s.message.name == "reconcile"],
        )
        assert services(passes) == {"rillway-operator"}
        assert all(attributes(span.message)["actions"] > 0 for span in passes)
        wait.until(
            "the logs of the operator and the driver",
            lambda: (
                services(own(collector.items["logs"])) >= {"rillway-operator", "rillway-driver"}
            ),
        )
        wanted = {"rillway.operator.reconciles", "rillway.stage.busy", "rillway.save.duration"}
        wait.until("the metrics of all three", lambda: metrics() >= wanted)
