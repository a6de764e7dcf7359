"""What Linux says of a process, by its folder in /proc."""

import os
from contextlib import suppress
from pathlib import Path


def cpu_seconds(entry: Path, with_ended_children: bool = False) -> float:
    fields = (entry / "stat").read_text().rpartition(")")[2].split()
    ticks = fields[11 : 15 if with_ended_children else 13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def memory_bytes(entry: Path, field: str) -> int:
    return int((entry / "status").read_text().partition(f"{field}:")[2].split()[0]) * 1024


def family(pid: int) -> list[Path]:
    """The folders in /proc of a process and of all its descendants."""
    entry, found = Path(f"/proc/{pid}"), []
    # The process may end meanwhile, and so may each of its threads.
    with suppress(OSError):
        for thread in (entry / "task").iterdir():
            with suppress(OSError):
                found += (thread / "children").read_text().split()
    return [entry, *(member for child in found for member in family(int(child)))]


def family_cpu_seconds(pid: int) -> float:
    """A descendant that ended with nobody waiting is missed."""
    seconds = 0.0
    for entry in family(pid):
        # A short-lived child may have ended.
        with suppress(OSError):
            seconds += cpu_seconds(entry, with_ended_children=True)
    return seconds
