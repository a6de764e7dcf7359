"""The documentation's YAML and Python hold."""

import copy
import json
import re
import shutil
import subprocess
import sys

import jsonschema
import pytest
import yaml

from harness.modes import AVAILABLE_NOW, MICRO_BATCH, manifest
from harness.store import NOWHERE
from harness.tree import PAGES, ROOT, blocks
from python.project import REAL_TIME

QUERY_SCHEMA = json.loads((ROOT / "crds/streamingquery.schema.json").read_text())
VALUES_SCHEMA = json.loads((ROOT / "charts/rillway/values.schema.json").read_text())
YAML_BLOCKS = dict(blocks("yaml", "yml"))

HOW_TO_MEND = """This block cannot be checked. Make it one of these:
- a whole StreamingQuery, which other Kubernetes objects may accompany
- fields of `spec`, with no `spec:` above them
- a list of sources, or the `options:` of a file source or a Kafka source
- Helm values, under the first line `# values.yaml`"""

STORE_URL = re.compile(r"(s3a?|gs|abfss?|wasbs?)://")
FILE_FORMATS = {"json", "csv", "parquet", "text"}
GENERATORS = {"rate", "rate-micro-batch"}
SERVERLESS_SINKS = FILE_FORMATS | {"delta", "console", "memory", "noop", "foreach", "foreachBatch"}

# What a fragment may read without declaring it. These are also the columns of an input that leaves
# its schema to a server or to its files.
STREAMS = ["payments", "visits", "events"]
COLUMNS = (
    "id BIGINT, card STRING, amount DOUBLE, ts TIMESTAMP, page STRING, country STRING, day DATE"
)
SASL = {
    "kafka.security.protocol": "SASL_SSL",
    "kafka.sasl.mechanism": "PLAIN",
    "kafka.sasl.username": "a",
}

STAND_INS = {
    "transformWithState": """
class {}(StatefulProcessor):
    def __init__(self, **args): pass
    def init(self, handle): pass
    def handleInputRows(self, key, rows, timerValues): return iter([])
    def handleInitialState(self, key, initialState, timerValues): pass
""",
    "listeners": """
class {}(StreamingQueryListener):
    def onQueryStarted(self, event): pass
    def onQueryProgress(self, event): pass
    def onQueryTerminated(self, event): pass
""",
}
ANY_FUNCTION = "\ndef {}(*values, **args): pass\n"
COLUMN_FUNCTION = "\ndef {}(*columns): return [None] * len(columns[0])\n"


def mappings(value, parent=None):
    """Each mapping within, with the name of the field that holds it."""
    if isinstance(value, dict):
        yield parent, value
        for name, inner in value.items():
            yield from mappings(inner, name)
    elif isinstance(value, list):
        for inner in value:
            yield from mappings(inner, parent)


def inputs(spec):
    return spec.get("sources", []) + spec.get("tables", [])


def sinks(spec):
    return spec.get("sinks", []) + ([spec["sink"]] if "sink" in spec else [])


def as_fields(block):
    """The fields of `spec` that a fragment stands for."""
    if isinstance(block, list) and all(isinstance(one, dict) and "format" in one for one in block):
        return {"sources": block}
    assert isinstance(block, dict), HOW_TO_MEND
    if list(block) == ["options"]:
        source = {"name": "payments", "format": "json", "schema": COLUMNS} | block
        if "path" not in block["options"]:
            topic = {"kafka.bootstrap.servers": "", "subscribe": "payments", "valueFormat": "json"}
            source |= {"format": "kafka", "options": topic | block["options"]}
        return {"sources": [source]}
    # One known field is enough, so that a misspelt neighbour is refused by its name.
    assert block.keys() & QUERY_SCHEMA["properties"]["spec"]["properties"].keys(), HOW_TO_MEND
    return block


def completed(fields):
    spec = {"sink": {"format": "console", "outputMode": "update"}} | fields
    if "sources" not in spec:
        stream = {"format": "json", "schema": COLUMNS, "options": {"path": "events"}}
        stream["watermark"] = {"column": "ts", "delay": "10 seconds"}
        taken = {step.get("name") for step in spec.get("views", []) + spec.get("tables", [])}
        free = [name for name in STREAMS if name not in taken]
        spec["sources"] = [{"name": name} | copy.deepcopy(stream) for name in free]
    last = spec["views"][-1] if spec.get("views") else spec["sources"][0]
    spec.setdefault("sql", f"SELECT * FROM {last.get('name')}")
    for sink in sinks(spec):
        options = sink.setdefault("options", {})
        # Such a block shows one option, and leaves the others to the reader.
        if sink.get("format") == "kafka" and len(options) == 1:
            options |= {"kafka.bootstrap.servers": "", "topic": "a", "valueFormat": "json"}
            if "kafka.sasl.password" in options:
                options |= SASL
    return spec


def needs_a_server(spec, code):
    """A Delta table to read counts too, since only its writer can make one."""
    return (
        any(one["format"] not in FILE_FORMATS | GENERATORS for one in inputs(spec))
        or any(sink["format"] not in SERVERLESS_SINKS for sink in sinks(spec))
        or re.search(r"(?<!file)://", STORE_URL.sub("", json.dumps([spec, code])))
    )


def keep_on_this_machine(spec, folder):
    """Replaces every address and path. The names of options stay, for the program to judge."""
    checkpoint = spec.get("checkpoint", {})
    store_checks = [store_check(checkpoint.get("location"), checkpoint.pop("options", {}))]
    for holder, field in [
        (checkpoint, "location"),
        *((checkpoint.get("restore", {}), field) for field in ["from", "fromSpark"]),
    ]:
        if field in holder:
            holder[field] = f"kept/{field}"

    for index, connector in enumerate(inputs(spec) + sinks(spec)):
        options = connector.setdefault("options", {})
        own = {name: options.pop(name) for name in list(options) if name.startswith("storage.")}
        own = {name.removeprefix("storage."): value for name, value in own.items()}
        store_checks.append(store_check(options.get("path"), own))
        for name, value in options.items():
            options[name] = local_value(connector["format"], name.lower(), value, index)
    for _, args in (pair for pair in mappings(spec) if pair[0] == "args"):
        args |= {name: f"http://{NOWHERE}" for name, value in args.items() if "://" in str(value)}

    for index, one in enumerate(inputs(spec)):
        stand_in_for_input(one, folder / f"kept/{index}/path")
    for index, options in enumerate(filter(None, store_checks)):
        options["path"] += str(index)
        sink = {"name": f"store{index}", "from": spec["sources"][0]["name"], "format": "json"}
        spec.setdefault("sinks", []).append(sink | {"options": options})


def local_value(format, name, value, index):
    if name.endswith(("path", "dir")) or STORE_URL.match(str(value)):
        return f"kept/{index}/{name}"
    if name.endswith("bootstrap.servers"):
        return NOWHERE
    if name == "host":
        return "127.0.0.1"
    if name.endswith(("url", "endpoint")) or "://" in str(value):
        return f"postgres://a@{NOWHERE}/a" if format == "postgres" else f"http://{NOWHERE}"
    return value


def store_check(url, options):
    """A folder takes no store options, so they go to a sink: to plan one sends no request."""
    if not options:
        return None
    cloud = STORE_URL.match(str(url))
    scheme = cloud[1] if cloud else "s3"
    bucket = "a" if scheme.startswith(("s3", "gs")) else "a@a.dfs.localhost"
    address = {"base_url" if scheme == "gs" else "endpoint": f"http://{NOWHERE}"}
    options = options | address | {"allow_http": True}
    named = {f"storage.{name}": value for name, value in options.items()}
    return named | {"path": f"{scheme}://{bucket}/"}


def stand_in_for_input(one, folder):
    """Gives `plan` what it would otherwise ask a server or the files for."""
    format, options = one["format"], one["options"]
    folder.mkdir(parents=True)
    if format in ("kafka", "kinesis"):
        options.setdefault("maxPartitions", 1)
    if format == "kinesis":
        options["endpoint"] = f"http://{NOWHERE}"
    if format in {"json", "csv", "parquet", "delta", "postgres"} or "avro" in options.values():
        one.setdefault("schema", COLUMNS)


def stand_in_for_code(spec, folder):
    """Modules that neither the block nor the examples hold."""
    missing = {}
    for parent, holder in mappings(spec):
        module, _, name = str(holder.get("python", "")).partition(":")
        file = folder / f"{module.replace('.', '/')}.py"
        if name and not (file.exists() and re.search(rf"(def|class) {name}\b", file.read_text())):
            function = ANY_FUNCTION if holder.get("kind", "row") == "row" else COLUMN_FUNCTION
            missing.setdefault(file, []).append(STAND_INS.get(parent, function).format(name))
    for file, parts in missing.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a") as code:
            code.write("\nfrom rillway import *\n" + "".join(parts))


def check_query(project, query, others=(), is_whole=True):
    jsonschema.validate(query, QUERY_SCHEMA)
    spec, file = query["spec"], project.folder / "query.yaml"
    can_run = is_whole and not needs_a_server(spec, others)
    for module in ROOT.glob("examples/python/*.py"):
        shutil.copy(module, project.folder)
    for other in others:
        for name, text in other.get("data", {}).items():
            (project.folder / name).write_text(text)
    stand_in_for_code(spec, project.folder)
    keep_on_this_machine(spec, project.folder)

    # A store's key must be Base64, which the stand-ins of `--allow-unset` are not.
    keys = re.findall(r'key": "\$\((\w+)\)"', json.dumps(spec))
    project.env |= dict.fromkeys(keys, "a2V5")
    file.write_text(json.dumps(query))
    plan = project.run("plan", "query.yaml", "--allow-unset", "--output", "json")
    assert json.loads(plan.stdout)["requiredSlots"] > 0
    if not can_run:
        return

    project.env |= dict.fromkeys(re.findall(r"\$\((\w+)\)", file.read_text()), "unset")
    if any(source["format"] in GENERATORS for source in spec["sources"]):
        is_real_time = "realTime" in spec.get("trigger", {})
        quick = REAL_TIME if is_real_time else MICRO_BATCH
        file.write_text(json.dumps(query | {"spec": spec | quick}))
        with project.running() as run:
            run.await_committed(1)
            run.stop()
    else:
        spec.get("checkpoint", {}).pop("asyncProgress", None)
        file.write_text(json.dumps(query | {"spec": spec | {"trigger": AVAILABLE_NOW}}))
        project.run()


def check_block(project, text):
    documents = [one for one in yaml.safe_load_all(text) if one is not None]
    if text.startswith("# values.yaml"):
        (values,) = documents
        jsonschema.validate(values, VALUES_SCHEMA)
    elif not documents:
        schema = re.fullmatch(r"# yaml-language-server: \$schema=\S*/(\S+)\n", text)
        assert schema, HOW_TO_MEND
        assert (ROOT / "crds" / schema[1]).exists()
    elif all(isinstance(one, dict) and "kind" in one for one in documents):
        queries = [one for one in documents if one["kind"] == "StreamingQuery"]
        assert len(queries) == 1, HOW_TO_MEND
        check_query(project, queries[0], [one for one in documents if one["kind"] == "ConfigMap"])
    else:
        assert len(documents) == 1, HOW_TO_MEND
        check_query(project, manifest("a", completed(as_fields(documents[0]))), is_whole=False)


@pytest.mark.parametrize("text", YAML_BLOCKS.values(), ids=YAML_BLOCKS.keys())
def test_yaml_block(project, text):
    check_block(project, text)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("checkpoint: {asyncStat: {enabled: true}}", "asyncStat"),
        ("checkpoint: {location: 's3://a/b', options: {regoin: a}}", "regoin"),
        ("sink: {format: json, options: {path: 's3://a/b', storage.regoin: a}}", "regoin"),
        ("tables: [{name: t, format: csv, options: {path: t.csv, haeder: true}}]", "haeder"),
        ("sources: [{name: a, format: rate}, {name: b, format: rate, options: {rps: 1}}]", "rps"),
        ("options: {failOnDataLos: false}", "failOnDataLos"),
        ("views: [{name: v, sql: SELECT crad FROM payments}]", "crad"),
        ("# values.yaml\ncheckpointRot: s3://a", "checkpointRot"),
        ("checkpointRoot: s3://a", "cannot be checked"),
        ("{apiVersion: v1, kind: Secret}", "cannot be checked"),
        ("# Only a comment.\n", "cannot be checked"),
    ],
)
def test_a_wrong_block_would_be_noticed(project, text, problem):
    with pytest.raises((AssertionError, jsonschema.ValidationError), match=problem):
        check_block(project, text)


@pytest.mark.parametrize(
    "source",
    [
        {"format": "rate-micro-batch", "options": {"rowsPerBatch": 1}},
        {"format": "text", "options": {"path": "in"}},
    ],
    ids=["rate", "files"],
)
def test_a_whole_query_that_needs_no_server_is_run(project, source):
    spec = {"sources": [{"name": "a"} | source], "sql": "SELECT * FROM a"}
    spec |= {"sink": {"format": "noop"}, "checkpoint": {"location": "here"}}
    check_block(project, json.dumps(manifest("a", spec)))
    assert (project.folder / "kept/location/metadata").exists()


def test_no_yaml_block_is_hidden_by_an_unclosed_fence():
    opened = [re.findall(r"(?:```|~~~) *ya?ml", page.read_text(), re.I) for page in PAGES]
    assert sum(map(len, opened)) == len(YAML_BLOCKS) > 0


def test_the_python_blocks_run(project):
    texts = [text for where, text in blocks("python") if where.startswith("python.md")]
    assert texts
    for text in texts:
        env = project.env | {"PYTHONPATH": f"{ROOT}/runtime/python:{ROOT}/examples/python"}
        subprocess.run([sys.executable, "-B", "-c", text], cwd=project.folder, env=env, check=True)
