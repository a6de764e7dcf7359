"""What Prometheus and the live page learn of a query on the cluster."""

import json

from harness import chart, store, wait
from harness.prometheus import Prometheus, dashboard_queries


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
