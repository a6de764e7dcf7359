"""A real Prometheus, and the queries of the chart's dashboard."""

import json
import urllib.error
import urllib.parse
from pathlib import Path

from harness import store, wait
from harness.modes import Json
from harness.server import Server
from harness.tree import ROOT

CHART_FILES = ROOT / "charts/rillway/files"


class Prometheus(Server):
    """It scrapes its targets twice a second."""

    def __init__(
        self, folder: Path, targets: list[str], *flags: str, program: str = "prometheus"
    ) -> None:
        address, settings = store.free_address(), folder / "prometheus.json"
        scrapes = [{"job_name": "rillway", "static_configs": [{"targets": targets}]}]
        every = {"scrape_interval": "500ms", "scrape_timeout": "500ms"}
        settings.write_text(json.dumps({"global": every, "scrape_configs": scrapes}))
        command = [
            program,
            f"--config.file={settings}",
            f"--storage.tsdb.path={folder / 'prometheus'}",
            f"--web.listen-address={address}",
            *flags,
        ]
        super().__init__(command, address, folder / "prometheus.log")

    def series(self, expression: str) -> list[Json]:
        """Those whose value is a number now."""
        url = f"http://{self.address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        try:
            found = json.loads(store.get(url))["data"]["result"]
        except urllib.error.HTTPError as error:
            # It is starting.
            if error.code == 503:
                return []
            raise AssertionError(f"{expression}: {error.read().decode()}") from error
        return [series for series in found if series["value"][1] != "NaN"]

    def wait_for(self, expression: str) -> list[Json]:
        return wait.until(f"data for {expression}", lambda: self.series(expression))


def dashboard_queries(namespace: str, query: str) -> list[str]:
    """With the variables that Grafana would put in. One that lists values becomes its selector."""
    dashboard = json.loads((CHART_FILES / "dashboard.json").read_text())
    found = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            found.append(variable["query"].removeprefix("label_values(").rpartition(",")[0])
    for name, value in ("$namespace", namespace), ("$query", query), ("$__rate_interval", "1m"):
        found = [expression.replace(name, value) for expression in found]
    return found
