"""Runs a case on Rillway. Each run is a process, whose start-up is counted."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.data import PageViews
from bench.process import BenchError, Usage
from bench.rillway import Outcome, Rillway
from bench.throughput.answers import Row
from bench.throughput.cases import Case
from bench.throughput.engine import Written, lookup_file
from bench.throughput.inputs import Input
from harness.modes import Json


@dataclass(frozen=True)
class Own:
    program: Path

    @contextmanager
    def start(self, heap: str, folder: Path) -> Iterator["OwnRunner"]:
        yield OwnRunner(Rillway(self.program, folder))


@dataclass(frozen=True)
class OwnRunner:
    rillway: Rillway

    def answer(self, case: Case, given: Input) -> Written:
        printed = self.rillway.scratch / "printed.jsonl"
        self.rillway.run_spec(self.spec(case, given, "console"), printed)
        return partial(_rows, printed)

    def time(self, case: Case, given: Input) -> Usage:
        return self.checked(case, given, self.rillway.run_spec(self.spec(case, given)))

    def checked(self, case: Case, given: Input, outcome: Outcome) -> Usage:
        if (read := sum(outcome.input_rows_by_batch)) != given.rows_read:
            raise BenchError(f"it read {read:,} rows, not {given.rows_read:,}")
        count = case.query.output_rows
        if count and isinstance(given.stream, PageViews):
            expected = count(given.stream.facts(given.batches))
            if outcome.output_rows != expected:
                raise BenchError(f"it wrote {outcome.output_rows:,} rows, not {expected:,}")
        return outcome.usage

    def spec(self, case: Case, given: Input, sink: str = "noop") -> Json:
        decoded = {"valueFormat": "json"}
        sources = {
            name: source | {"options": source["options"] | decoded}
            if source["format"] == "kafka"
            else source
            for name, source in given.sources.items()
        }
        spec = case.query.spec(sources, sink)
        if lookup := case.query.lookup:
            options = {"path": str(lookup_file(case, self.rillway.scratch))}
            table = {"name": lookup.name, "format": "csv", "schema": lookup.schema}
            spec["tables"] = [table | {"options": options}]
        return spec


def _rows(printed: Path) -> Iterator[Row]:
    for batch in printed.read_text().splitlines():
        yield from (tuple(row.values()) for row in json.loads(batch)["rows"])
