"""The ways in which a query commits."""

from typing import Any

Json = dict[str, Any]

BACK_TO_BACK: Json = {"processingTime": "0 seconds"}
AVAILABLE_NOW: Json = {"availableNow": {}}

# Fields of `spec`.
MICRO_BATCH: Json = {"trigger": BACK_TO_BACK}

# Fields of `spec.checkpoint`.
SYNCHRONOUS: Json = {}
ASYNC_STATE: Json = {"asyncState": {"enabled": True}}
ASYNC_PROGRESS: Json = {"asyncProgress": {"enabled": True}}


def manifest(name: str, spec: Json) -> Json:
    return {
        "apiVersion": "rillway.dev/v1alpha1",
        "kind": "StreamingQuery",
        "metadata": {"name": name},
        "spec": spec,
    }
