"""The outcome of each case on each engine, kept so that one engine can be measured again alone."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from bench.process import Usage


@dataclass(frozen=True)
class Result:
    case: str
    engine: str
    rows: int
    usage: Usage
    # What its output on the short input is compared by. A limit has none.
    answer: str = ""

    @property
    def per_cpu_second(self) -> float:
        return self.rows / self.usage.cpu_seconds

    @property
    def per_second(self) -> float:
        return self.rows / self.usage.wall_seconds


@dataclass(frozen=True)
class Shelf:
    folder: Path

    def file(self, case: str, engine: str, suffix: str = "json") -> Path:
        self.folder.mkdir(parents=True, exist_ok=True)
        return self.folder / f"{case}.{engine}.{suffix}"

    def put(self, result: Result) -> None:
        self.file(result.case, result.engine).write_text(json.dumps(asdict(result)))

    def get(self, case: str, engine: str) -> Result | None:
        if not (file := self.file(case, engine)).exists():
            return None
        fields = json.loads(file.read_text())
        return Result(**fields | {"usage": Usage(**fields["usage"])})
