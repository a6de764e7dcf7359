"""Runs in matplotlib's environment: plot.py RESULTS PICTURE draws rows per CPU-second."""

import sys
from pathlib import Path
from statistics import geometric_mean

import matplotlib
from matplotlib.figure import Figure

from bench.peers import COLOURS
from bench.throughput.results import Shelf

NAMES = {"rillway": "Rillway", "spark": "Spark 4.3", "flink": "Flink 2.3"}
BAR = 0.27

shelf, picture = Shelf(Path(sys.argv[1])), sys.argv[2]
nexmark = sorted({file.name.partition(".")[0] for file in shelf.folder.glob("q*.json")})
queries = {"filter": "Filter", "window": "Windowed sum", "users": "Sum by a million keys"}
# Each row of a panel is the geometric mean of some cases.
panels = {
    "From JSON files": {label: [name] for name, label in queries.items()}
    | {f"Nexmark, mean of {len(nexmark)}": nexmark},
    "From Kafka": {label: [f"kafka-{name}"] for name, label in queries.items()},
}

figure = Figure(figsize=(9, 3.4), layout="constrained")
bars = {}
for axes, (title, rows) in zip(figure.subplots(1, 2, sharey=True), panels.items(), strict=True):
    for place, cases in enumerate(rows.values()):
        for offset, (engine, name) in enumerate(NAMES.items(), -1):
            results = [result for case in cases if (result := shelf.get(case, engine))]
            if results and len(results) == len(cases):
                rate = geometric_mean(result.per_cpu_second for result in results) / 1e6
                bars[name] = axes.barh(place + offset * BAR, rate, BAR, color=COLOURS[engine])
                axes.bar_label(bars[name], [f"{rate:.{1 if rate >= 1 else 2}f}"], padding=3)
    axes.set_title(title, fontsize="medium", loc="left")
    axes.margins(x=0.12)
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Million rows per CPU-second")
labels = list(next(iter(panels.values())))
axes.set_yticks(range(len(labels)), labels)
axes.invert_yaxis()
axes.legend(bars.values(), bars, loc="lower right", frameon=False)

# The same results give the same bytes, with text that stays text.
matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "throughput"})
figure.savefig(picture, dpi=130, metadata={"Date": None} if picture.endswith(".svg") else None)
