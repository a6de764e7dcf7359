"""Each of several sinks gets the rows that it would get alone."""

import json

import pytest

from properties.engine import query
from properties.streams import DELAY, cut, events

# The filters give each branch a watermark of its own.
VIEWS = {
    "plain": {"sql": "SELECT id, n FROM events WHERE n > 0"},
    "rare": {
        "sql": "SELECT window, count(*) AS seen FROM events WHERE id % 40 = 0 OR id < 99 "
        "GROUP BY window(ts, '2 seconds')"
    },
    "sums": {
        "sql": "SELECT k, window, sum(n) AS total FROM events GROUP BY k, window(ts, '2 seconds')"
    },
    "large_sums": {"sql": "SELECT k, total FROM sums WHERE total > 5"},
    "totals": {"sql": "SELECT k, count(*) AS seen FROM events GROUP BY k"},
    "early": {"sql": "SELECT k, ts FROM events WHERE id < 150 OR id % 25 = 0"},
    "firsts": {"dropDuplicates": {"from": "early", "keys": ["k", "ts"]}},
    "sums_of_one": {"sql": "SELECT total FROM sums WHERE k = '1'"},
    "both": {"sql": "SELECT k, ts FROM firsts UNION ALL SELECT k, ts FROM slow"},
    "lagging": {"sql": "SELECT window, count(*) AS seen FROM both GROUP BY window(ts, '1 second')"},
    "also_lagging": {"sql": "SELECT k FROM both"},
    "pairs": {
        "sql": "SELECT a.id AS a, b.id AS b FROM events a LEFT JOIN events b "
        "ON a.k = b.k AND b.ts > a.ts AND b.ts < a.ts + INTERVAL 2 SECONDS"
    },
}
SINKS = {
    "modes": {"plain": "append", "rare": "append", "sums": "update", "totals": "complete"},
    "shared-state": {"sums": "append", "large_sums": "append"},
    "filter-below-shared-state": {"sums": "append", "sums_of_one": "append"},
    "shared-state-and-a-slower-source": {
        "firsts": "append",
        "lagging": "append",
        "also_lagging": "append",
    },
    "operators": {"firsts": "append", "pairs": "append", "rare": "update"},
}


def result(batches, mode):
    rows = batches[-1] if mode == "complete" else [row for batch in batches for row in batch]
    assert rows
    return sorted(map(json.dumps, rows))


@pytest.mark.parametrize("sinks", SINKS)
def test_a_sink_is_not_changed_by_the_others(engine, random, sinks):
    # Many rows are late by one branch's watermark and not by another's.
    sources = {"events": cut(random, events(random, disorder=10 * DELAY))}
    sources["slow"] = cut(random, events(random, disorder=DELAY)[:60])
    views = [{"name": name, **view} for name, view in VIEWS.items()]
    outputs = [
        {"name": view.replace("_", "-"), "from": view, "format": "console", "outputMode": mode}
        for view, mode in SINKS[sinks].items()
    ]
    together = engine.run({"views": views, "sinks": outputs}, sources)
    for sink in outputs:
        mode = sink["outputMode"]
        spec = query(f"SELECT * FROM {sink['from']}", mode, views=views)
        alone = engine.run(spec, sources, stops=together.stops)
        assert result(together.batches(sink["name"]), mode) == result(alone.batches(), mode), sink
