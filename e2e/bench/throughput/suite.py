"""Measures the chosen cases on the chosen engines, and judges them beside the kept results."""

import argparse
import os
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from bench.peers import PEERS
from bench.process import MIB, BenchError, output_of
from bench.throughput import cores, limits, nexmark, targets
from bench.throughput.cases import CASES, FILES, KAFKA, NEXMARK, Case
from bench.throughput.engine import Engine
from bench.throughput.flink import Flink
from bench.throughput.inputs import Inputs
from bench.throughput.measure import Trial
from bench.throughput.results import Result, Shelf
from bench.throughput.rillway import Own
from bench.throughput.spark import Spark
from bench.verdict import report
from harness import broker

GROUPS = [FILES, KAFKA, NEXMARK]
NAMES = [*GROUPS, *(case.name for case in CASES), "decoder", "cores"]
_COLUMNS = "{:<14}{:<15}{:>16}{:>15}{:>10}{:>13}{:>9}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("throughput")
    group.add_argument("--report", action="store_true", help="measure nothing; use kept results")
    group.add_argument("--plot", type=Path, help="draw the chart here, and not in the cache")
    for name in "decoder", "kafka-jars", "spark", "spark-jars", "flink", "flink-jars", "plotter":
        group.add_argument(f"--{name}", type=Path, required=True, help="where it is installed")


def needs(args: argparse.Namespace) -> list[str]:
    if args.report:
        return ["plotter"]
    kafka = ["kafka"] if any(case.group == KAFKA for case in _cases(args)) else []
    decoder = ["decoder"] if _includes(args, "decoder") else []
    return [
        *(_engines(args) if _cases(args) else ["rillway"]),
        "probe",
        *decoder,
        *kafka,
        "plotter",
    ]


def check(args: argparse.Namespace, cache: Path) -> bool:
    """Print the figures and a line for each target, and return whether all were met."""
    shelf, kept = Shelf(cache / "results"), []
    with tempfile.TemporaryDirectory(prefix="throughput-", dir=cache) as name:
        scratch, inputs = Path(name), Inputs(args.probe.resolve(), cache)
        if _cases(args):
            heads = "case", "engine", "rows per CPU-s", "rows per s", "peak MiB", "rows", "seconds"
            print(f"On {len(os.sched_getaffinity(0))} cores\n{_COLUMNS.format(*heads)}")
        for group in GROUPS:
            if cases := [case for case in _cases(args) if case.group == group]:
                kept.append(_group(cases, args, inputs, shelf, scratch))
        kept.append(report("target", targets.verdicts(_cases(args), shelf, not args.engine)))
        if _includes(args, "decoder"):
            kept.append(report("decoder", limits.decoder(args.decoder.resolve())))
        if _includes(args, "cores"):
            verdicts = cores.verdicts(args.rillway.resolve(), inputs, scratch, args.runs)
            kept.append(report("cores", verdicts))
    if _cases(args):
        picture = args.plot or shelf.folder / "throughput.svg"
        output_of(args.plotter / "bin/python", "-m", "bench.throughput.plot", shelf.folder, picture)
        print(f"The chart is {picture}")
    return all(kept)


def _cases(args: argparse.Namespace) -> list[Case]:
    return [case for case in CASES if args.workload in (None, case.group, case.name)]


def _engines(args: argparse.Namespace) -> list[str]:
    return [args.engine] if args.engine else ["rillway", *PEERS]


def _includes(args: argparse.Namespace, workload: str) -> bool:
    """Of those that are about Rillway alone."""
    return args.workload in (None, workload) and args.engine not in PEERS and not args.report


def _group(
    cases: list[Case], args: argparse.Namespace, inputs: Inputs, shelf: Shelf, scratch: Path
) -> bool:
    group, ran = cases[0].group, []
    with ExitStack() as servers:
        if group == KAFKA and not args.report:
            inputs.broker = servers.enter_context(
                broker.running(scratch, args.kafka_jars, ["-Xmx1g"])
            )
        for name in _engines(args):
            if args.report:
                for case in cases:
                    _print(shelf.get(case.name, name))
            else:
                ran.append(_measure(cases, name, args, inputs, shelf, scratch))
        if group == KAFKA:
            if not args.report and "rillway" in _engines(args):
                shelf.put(limits.consumer(inputs, scratch))
            _print(shelf.get(KAFKA, limits.CONSUMER))
    if group == NEXMARK and len(cases) > 1:
        for name, reason in nexmark.LEFT_OUT.items():
            print(f"{name:<14}left out: {reason}")
    return all(ran)


def _measure(
    cases: list[Case],
    name: str,
    args: argparse.Namespace,
    inputs: Inputs,
    shelf: Shelf,
    scratch: Path,
) -> bool:
    engines: dict[str, Engine] = {
        "rillway": Own(args.rillway.resolve()),
        "spark": Spark(args.spark, args.spark_jars),
        "flink": Flink(args.flink, args.flink_jars, scratch / "classes"),
    }
    runner, all_ran = None, True
    with ExitStack() as running:
        for case in cases:
            shelf.file(case.name, name).unlink(missing_ok=True)
            try:
                is_first = runner is None or case.is_alone
                if runner is None or is_first:
                    running.close()
                    home = tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True)
                    folder = Path(running.enter_context(home))
                    runner = running.enter_context(engines[name].start(case.heap, folder))
                trial = Trial(case, runner, inputs)
                answer = trial.answer(shelf.file(case.name, name, "rows"))
                batches, usage = trial.warm(is_first) if name in PEERS else trial.whole(args.runs)
            except (BenchError, OSError) as error:
                print(f"{case.name:<14}{name:<15}FAILED: {error}", flush=True)
                runner, all_ran = None, False
                continue
            if name in PEERS and not case.is_alone:
                usage = replace(usage, peak_bytes=0)
            shelf.put(Result(case.name, name, batches * case.shape.rows_per_batch, usage, answer))
            _print(shelf.get(case.name, name))
    return all_ran


def _print(result: Result | None) -> None:
    if result:
        usage = result.usage
        whole = result.per_cpu_second, result.per_second, usage.peak_bytes / MIB, result.rows
        figures = [
            *(f"{figure:,.0f}" if figure else "-" for figure in whole),
            f"{usage.wall_seconds:.1f}",
        ]
        print(_COLUMNS.format(result.case, result.engine, *figures), flush=True)
