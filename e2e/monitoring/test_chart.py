"""The chart's alerts, monitors and dashboard."""

import json
import re
import subprocess
from pathlib import Path

import yaml

from harness import wait
from harness.prometheus import CHART_FILES
from monitoring.queries import FILES, TICKS

ALERTS = yaml.safe_load((CHART_FILES / "alerts.yaml").read_text())
CASES = Path(__file__).with_name("alerts.yaml")


def render(values):
    command = ["helm", "template", "rillway", CHART_FILES.parent, "--values=-"]
    text = subprocess.check_output(command, input=json.dumps(values), text=True)
    return {(own["kind"], own["metadata"]["name"]): own for own in yaml.safe_load_all(text) if own}


def test_each_alert_fires_when_it_should_and_only_then():
    subprocess.run(["promtool", "test", "rules", CASES], check=True)
    cases = [
        case
        for test in yaml.safe_load(CASES.read_text())["tests"]
        for case in test["alert_rule_test"]
    ]
    fired = {case["alertname"] for case in cases if case.get("exp_alerts")}
    assert fired == {rule["alert"] for rule in ALERTS["groups"][0]["rules"]}


def test_the_alerts_read_metrics_that_a_driver_has(launch):
    launch.add("1.json", '{"value": 1}')
    both = "SELECT value FROM ticks UNION ALL SELECT value FROM files"
    launch.local(sources=[TICKS, FILES | {"name": "files"}], sql=both, sink={"format": "noop"})
    names = set(re.findall(r"rillway_(?!query_)\w+", json.dumps(ALERTS)))
    assert len(names) > 5
    wait.until(f"{names}", lambda: names <= set(re.findall(r"(?m)^\w+", launch.get("/metrics"))))


def test_the_operators_pods_take_labels_annotations_and_a_placement():
    own = {"podLabels": {"team": "a"}, "podAnnotations": {"note": "yes: no\n{{ text }}"}}
    placement = {
        "imagePullSecrets": [{"name": "registry"}],
        "priorityClassName": "high",
        "nodeSelector": {"pool": "true"},
        "tolerations": [{"key": "spot", "operator": "Exists"}],
        "affinity": {"podAntiAffinity": {}},
    }
    deployment = render(own | placement)["Deployment", "rillway-operator"]["spec"]
    metadata, spec = deployment["template"]["metadata"], deployment["template"]["spec"]
    labels = deployment["selector"]["matchLabels"] | own["podLabels"]
    assert labels.items() <= metadata["labels"].items()
    assert metadata["annotations"] == own["podAnnotations"]
    assert {name: spec[name] for name in placement} == placement


def test_monitoring_is_rendered_only_on_demand_and_selects_the_pods():
    plain = render({})
    assert not {"PodMonitor", "PrometheusRule", "ConfigMap"} & {kind for kind, _ in plain}
    on = {"enabled": True, "labels": {"release": "metrics"}}
    objects = render(
        {
            "namespaces": ["payments"],
            "monitoring": {"podMonitor": on, "alerts": on, "dashboard": on},
            "commonEnv": {"OTEL_RESOURCE_ATTRIBUTES": "a=b,c: d"},
        }
    )
    assert objects["PrometheusRule", "rillway-operator"]["spec"] == ALERTS
    dashboard = objects["ConfigMap", "rillway-operator-dashboard"]
    assert dashboard["data"]["rillway.json"] == (CHART_FILES / "dashboard.json").read_text()
    labels = dashboard["metadata"]["labels"]
    assert (labels["grafana_dashboard"], labels["release"]) == ("1", "metrics")
    drivers = objects["PodMonitor", "rillway-operator-drivers"]["spec"]
    assert drivers["namespaceSelector"] == {"matchNames": ["payments"]}

    pod = objects["Deployment", "rillway-operator"]["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    monitor = objects["PodMonitor", "rillway-operator"]["spec"]
    assert monitor["selector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert monitor["podMetricsEndpoints"][0]["port"] == container["ports"][0]["name"]
    assert "--query-env=OTEL_RESOURCE_ATTRIBUTES=a=b,c: d" in container["args"]
    assert {"name": "OTEL_RESOURCE_ATTRIBUTES", "value": "a=b,c: d"} in container["env"]
