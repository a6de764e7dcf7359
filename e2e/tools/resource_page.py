"""Writes docs/resource.md from the CRD. `scripts/generate` runs it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).parents[2]
CRD = ROOT / "crds/streamingqueries.yaml"
PAGE = ROOT / "docs/resource.md"

Schema = dict[str, Any]

INTRODUCTION = """\
# The resource

Every field of a `StreamingQuery` (`{version}`), as `kubectl explain sq` gives them.
[The manifest](manifest.md) has an example, and the rules that span fields.
`scripts/generate` writes this page from the CRD."""

KUBERNETES_TYPES = {
    "spec.env": "EnvVar",
    "spec.envFrom": "EnvFromSource",
    "status.conditions": "Condition",
}
# Their fields are no part of the contract.
OPERATORS_OWN = ["status.attempt", "status.successor", "status.fallback", "status.written"]
FURTHER_READING = {
    "spec.checkpoint.asyncProgress": "checkpoints.md#modes",
    "spec.checkpoint.asyncState": "checkpoints.md#modes",
    "spec.checkpoint.options": "connectors.md#stores",
    "spec.checkpoint.restore": "checkpoints.md#retention-and-restoring",
    "spec.driver.podTemplate": "kubernetes.md#pods",
    "spec.executor.podTemplate": "kubernetes.md#pods",
    "spec.executor.resources.limits": "checkpoints.md#state-larger-than-memory",
    "spec.files": "kubernetes.md#files",
    "spec.functions": "python.md#functions",
    "spec.listeners": "python.md#listeners",
    "spec.restart": "kubernetes.md#restarts",
    "spec.sink.format": "connectors.md",
    "spec.sinks": "manifest.md#several-sinks",
    "spec.sources.format": "connectors.md",
    "spec.sql": "sql.md",
    "spec.tables.format": "connectors.md",
    "spec.trigger.realTime": "real-time.md",
    "spec.upgrade": "kubernetes.md#edits-suspension-and-deletion",
    "spec.views.transformWithState": "python.md#processors",
    "status.conditions": "kubernetes.md#status",
    "status.lastFailure": "operations.md#why-did-it-restart",
    "status.phase": "kubernetes.md#status",
}
LARGEST_INT32 = 2**31 - 1


@dataclass(frozen=True)
class Field:
    path: str
    schema: Schema
    is_required: bool = False

    def members(self) -> list["Field"]:
        """Those of the field, or of its items. Required ones come first."""
        if self.path in KUBERNETES_TYPES or self.path in OPERATORS_OWN:
            return []
        holder = self.schema.get("items", self.schema)
        fields = [
            Field(f"{self.path}.{name}", schema, name in holder.get("required", []))
            for name, schema in holder.get("properties", {}).items()
        ]
        return sorted(fields, key=place)

    def descendants(self) -> Iterator["Field"]:
        for member in self.members():
            yield member
            yield from member.descendants()


def place(field: Field) -> tuple[int, bool, str]:
    own = OPERATORS_OWN.index(field.path) if field.path in OPERATORS_OWN else -1
    return own, not field.is_required, field.path


def type_of(path: str, schema: Schema) -> str:
    rules = [rule["message"] for rule in schema.get("x-kubernetes-validations", [])]
    if any("not an interval" in rule for rule in rules):
        return "[interval](manifest.md#intervals)"
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    match schema["type"]:
        case "array":
            items = type_of(path, schema["items"])
            most = f"up to {schema['maxItems']} " if "maxItems" in schema else ""
            return f"list of {most}{items}s"
        case "object" if path in KUBERNETES_TYPES:
            return f"Kubernetes `{KUBERNETES_TYPES[path]}`"
        case "integer" if schema.get("maximum", LARGEST_INT32) < LARGEST_INT32:
            return f"integer, {schema['minimum']:,} to {schema['maximum']:,}"
        case "integer" if schema.get("minimum"):
            return f"integer, from {schema['minimum']:,}"
        case "string" if "maxLength" in schema:
            return f"string of up to {schema['maxLength']:,} characters"
        case other:
            return str(other)


def row(field: Field, within: Field, has_section: bool) -> str:
    name = f"`{field.path.removeprefix(within.path + '.')}`"
    if has_section:
        name = f"[{name}](#{field.path.replace('.', '').lower()})"
    kind = type_of(field.path, field.schema)
    if field.is_required and field.path.startswith("spec."):
        kind += ", required"
    meaning = " ".join(field.schema["description"].split()).replace("|", "\\|")
    if field.path in FURTHER_READING:
        meaning += f" [More]({FURTHER_READING[field.path]})."
    return f"| {name} | {kind} | {meaning} |"


def table(rows: list[str]) -> str:
    return "\n".join(["| Field | Type | Meaning |", "| --- | --- | --- |", *rows])


def blocks(part: Field) -> Iterator[str]:
    """A table of the fields of `spec` or `status`, and one for each that has fields itself."""
    yield f"## `{part.path}`"
    yield table([row(field, part, bool(field.members())) for field in part.members()])
    for field in filter(Field.members, part.members()):
        yield f"### `{field.path}`"
        if "items" in field.schema:
            yield field.schema["items"]["description"]
        yield table([row(inner, field, False) for inner in field.descendants()])


def render() -> str:
    crd = yaml.safe_load(CRD.read_text())["spec"]
    (version,) = crd["versions"]
    schemas = version["schema"]["openAPIV3Schema"]["properties"]
    parts = [Field(name, schemas[name]) for name in ("spec", "status")]
    paths = {field.path for part in parts for field in part.descendants()}
    if gone := {*KUBERNETES_TYPES, *OPERATORS_OWN, *FURTHER_READING} - paths:
        raise SystemExit(f"{__file__} names fields that the CRD lacks: {', '.join(sorted(gone))}")
    introduction = INTRODUCTION.format(version=f"{crd['group']}/{version['name']}")
    return "\n\n".join([introduction, *(text for part in parts for text in blocks(part))]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())
