"""The examples that need no server, and that every example has a test that runs it."""

import ast
import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from harness import web
from harness.tree import ROOT
from python.project import rows_in

EXAMPLES = ROOT / "examples/python"


def test_count(project):
    sql = "SELECT page, max(visits) AS visits FROM counts GROUP BY page ORDER BY page"
    done = project.run("run", EXAMPLES / "count.yaml", "--output", "json", "--then-sql", sql)
    assert rows_in(done.stdout) == [("/", 3), ("/contact", 1), ("/prices", 1)]


def test_score(project):
    asked = []

    def score(request):
        asked.append(page := json.loads(request.body)["page"])
        request.reply(200, {"score": len(page)}, content_type="application/json")

    with web.serving(score) as url:
        project.env["SCORER_URL"] = f"{url}/score"
        done = project.run("run", EXAMPLES / "score.yaml", "--output", "json")
    assert sorted(rows_in(done.stdout)) == [("/", 1)] * 3 + [("/contact", 8), ("/prices", 7)]
    assert sorted(asked) == ["/", "/contact", "/prices"]
    assert "Unclosed" not in done.stderr


def test_fraud(project):
    wanted = {("fraud", 900), ("cleared", 0.1)}
    with project.running(file=EXAMPLES / "fraud.yaml") as run:
        run.until("both verdicts", lambda: wanted <= {row[1:] for row in run.rows()})
        run.stop()


def test_demo(project):
    with project.running(file=ROOT / "examples/demo.yaml") as run:
        run.until("every city", lambda: len({row[1] for row in run.rows()}) >= 4)
        run.stop()
    assert {row[1] for row in run.rows()} == {"Lagos", "Osaka", "Lima", "Oslo"}
    for _, _, rides, takings, mean_fare, top_fare in run.rows():
        assert takings / rides == pytest.approx(mean_fare, abs=0.01)
        assert 4 <= mean_fare <= top_fare < 51


# For each test under e2e, the examples that it runs.
RUNS = {
    "python/test_examples.py::test_demo": ["demo.yaml"],
    "python/test_examples.py::test_count": ["python/count.yaml"],
    "python/test_examples.py::test_fraud": ["python/fraud.yaml"],
    "python/test_examples.py::test_score": ["python/score.yaml"],
    "connectors/test_examples.py::test_avro_to_delta": ["connectors/avro-to-delta.yaml"],
    "connectors/test_examples.py::test_debezium": ["connectors/debezium.yaml"],
    "connectors/test_examples.py::test_kinesis_to_http": ["connectors/kinesis-to-http.yaml"],
    "tests/test_examples.py::test_the_three_examples_feed_each_other": [
        "card-totals.yaml",
        "payments.yaml",
        "print-totals.yaml",
    ],
    "tests/test_gitops.py::test_the_kustomize_example_runs_never_drifts_and_follows_its_code": [
        "gitops/kustomize/base/query.yaml"
    ],
    "tests/test_python.py::test_a_processor_from_a_config_map_survives_kills_and_edits": [
        "python/on-cluster.yaml"
    ],
}


def test_every_example_is_run_by_a_test():
    folder = ROOT / "examples"
    examples = {
        str(file.relative_to(folder))
        for file in folder.rglob("*")
        if file.suffix in (".yaml", ".yml", ".json")
        and re.search(r"""^kind: ["']?StreamingQuery|"kind": *"Stre""", file.read_text(), re.M)
    }
    listed = {example for names in RUNS.values() for example in names}
    assert examples == listed, "Write a test that runs each example, and name it in RUNS."
    for test, names in RUNS.items():
        file, function = test.split("::")
        module = ast.parse((ROOT / "e2e" / file).read_text())
        code = [ast.unparse(node) for node in module.body if getattr(node, "name", "") == function]
        assert code, f"There is no {test}."
        for name in names:
            assert re.search(rf"['/]{Path(name).stem}(\.\w+)?'", code[0]), f"{test} lacks {name}."


def test_the_flux_examples_values_and_paths_exist():
    _, release, queries = yaml.safe_load_all((ROOT / "examples/gitops/flux.yaml").read_text())
    schema = json.loads((ROOT / "charts/rillway/values.schema.json").read_text())
    jsonschema.validate(release["spec"]["values"], schema)
    assert (ROOT / release["spec"]["chart"]["spec"]["chart"] / "Chart.yaml").exists()
    assert (ROOT / queries["spec"]["path"] / "kustomization.yaml").exists()
