"""The short form of `make soak`'s kills."""

from harness import node
from soak import plan
from soak.kills import soak

SEED = 3
KILLS = 7


def test_parquet_sinks_hold_each_row_once_after_kills(tmp_path):
    starts = list(plan.starts(SEED, KILLS))
    assert {start.mode for start in starts} == set(plan.MODES)
    assert {kill.victim for start in starts for kill in start.kills} == {
        "run",
        "driver",
        "executor",
    }
    soak(node.PROGRAMS / "rillway", tmp_path, SEED, KILLS)
