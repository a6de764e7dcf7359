"""Runs in matplotlib's environment: plot.py PICTURE RESULT... draws latency by percentile."""

import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from bench import peers
from bench.latency import results
from bench.latency.cases import FLOOR

COLOURS = {FLOOR: "#777777", **peers.COLOURS}
TICKS = (50, 90, 99, 99.9, 99.99)


def one_in(percentile: float) -> float:
    """On a log scale of this, each further nine takes the same width."""
    return 100 / (100 - percentile)


picture, *files = sys.argv[1:]
measured = [results.load(Path(file)) for file in files]
workloads = list(dict.fromkeys(result.case.workload for result in measured))
rates = sorted({result.case.rate for result in measured})

figure = Figure(figsize=(1.5 + 2.9 * len(workloads), 0.8 + 2.9 * len(rates)), layout="constrained")
panels = figure.subplots(len(rates), len(workloads), sharex=True, sharey=True, squeeze=False)
lines = {}
for result in measured:
    case, timing = result.case, result.timing
    panel = panels[rates.index(case.rate), workloads.index(case.workload)]
    panel.set_title(f"{case.workload}, {case.rate:,} a second", fontsize="medium")
    if timing:
        label = f"{case.engine}, fell behind" if timing.fell_behind else case.engine
        [lines[label]] = panel.loglog(
            [one_in(percentile) for percentile, _ in timing.percentiles],
            [ms for _, ms in timing.percentiles],
            color=COLOURS[case.engine],
            linestyle="dashed" if timing.fell_behind else "solid",
        )
for panel in panels.flat:
    panel.set_xticks([one_in(tick) for tick in TICKS], [f"p{tick}" for tick in TICKS])
    panel.set_xticks([], minor=True)
    panel.yaxis.set_major_formatter(FuncFormatter(lambda ms, _: f"{ms:,g}"))
    panel.yaxis.set_minor_formatter(NullFormatter())
    panel.grid(color="#e5e5e5")
figure.supylabel("Milliseconds from Kafka to Kafka", fontsize="medium")
figure.legend(lines.values(), lines, loc="outside lower center", ncols=len(lines), frameon=False)

# The same results give the same bytes, with text that stays text.
matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "latency"})
figure.savefig(picture, dpi=130, metadata={"Date": None})
