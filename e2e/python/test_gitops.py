"""What a pull request's check can run, with no cluster and no Secrets."""

import json

import jsonschema
import pytest
import yaml

from harness.modes import manifest
from harness.tree import ROOT

SCHEMA = json.loads((ROOT / "crds/streamingquery.schema.json").read_text())


def test_the_json_schema_takes_every_example_and_refuses_a_misspelt_field():
    files = (ROOT / "examples").rglob("*.yaml")
    documents = [one for file in files for one in yaml.safe_load_all(file.read_text())]
    queries = [one for one in documents if one.get("kind") == "StreamingQuery"]
    assert len(queries) > 5
    for query in queries:
        jsonschema.validate(query, SCHEMA)
    with pytest.raises(jsonschema.ValidationError, match="slot"):
        jsonschema.validate(manifest("a", queries[0]["spec"] | {"executor": {"slot": 1}}), SCHEMA)


def test_a_plan_needs_no_secrets_if_it_is_told_so(project):
    options = {"kafka.bootstrap.servers": "$(BROKER)", "subscribe": "a", "maxPartitions": 3}
    spec = {"sources": [{"name": "events", "format": "kafka", "options": options}]}
    project.define("", spec)
    assert "BROKER" in project.run("plan", "query.yaml", status=2).stderr
    plan = project.run("plan", "query.yaml", "--allow-unset", "--output", "json")
    assert json.loads(plan.stdout)["requiredSlots"] == 3

    project.define("", spec, {"sql": "SELECT vlaue FROM events"})
    assert "vlaue" in project.run("plan", "query.yaml", "--allow-unset", status=2).stderr
