"""Measure throughput beside Spark and Flink, or else scaling, checkpoints or Python."""

import argparse
import sys
from pathlib import Path

from bench import scaling
from bench.checkpoints import suite
from bench.peers import PEERS
from bench.process import BenchError
from bench.python import suite as python
from bench.rillway import Rillway
from bench.scaling_queries import OPERATORS
from bench.throughput import suite as throughput
from bench.verdict import report
from bench.workloads import WORKLOADS, Setup


def _needs(args: argparse.Namespace) -> list[str]:
    if args.workload in suite.NAMES:
        return ["rillway", "minio"]
    if args.workload == "python":
        return ["rillway"] if args.engine else ["rillway", "pyspark"]
    return ["rillway", "probe"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--rillway", type=Path, required=True, help="the program to measure")
    parser.add_argument("--probe", type=Path, required=True, help="rillway-probe")
    parser.add_argument("--cache", type=Path, required=True, help="where the input is kept")
    parser.add_argument("--pyspark", type=Path, required=True, help="an environment with PySpark")
    parser.add_argument("--engine", choices=["rillway", *PEERS], help="only this one")
    parser.add_argument(
        "--workload",
        choices=[*throughput.NAMES, *WORKLOADS, "scaling", "python", *suite.NAMES],
        help="only this one; idle and those after it run only if named",
    )
    parser.add_argument("--runs", type=int, help="Rillway's runs for each median (default: 3 or 5)")
    throughput.add_arguments(parser)
    parser.add_argument("--rows", type=int, help=f"scaling's 1x input (default: {scaling.ROWS})")
    parser.add_argument("--operator", choices=OPERATORS, help="scaling of only this one")
    suite.add_arguments(parser)
    parser.add_argument(
        "--check-arguments", action="store_true", help="only print what must be installed"
    )
    args = parser.parse_args()
    scales = args.workload == "scaling"
    suite.check_arguments(parser, args)
    if args.runs is None:
        args.runs = 3 if scales or args.workload in (None, *throughput.NAMES) else 5
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    if not scales and (args.rows is not None or args.operator):
        parser.error("--rows and --operator need --workload scaling")
    if args.rows is not None and args.rows < scaling.LEAST_ROWS:
        parser.error(f"--rows must be at least {scaling.LEAST_ROWS}")
    compares = args.workload in (None, *throughput.NAMES)
    if not compares and (args.engine in PEERS or args.report or args.plot):
        parser.error(f"--report, --plot and a peer as --engine do not apply to {args.workload}")
    if args.check_arguments:
        print(*throughput.needs(args) if compares else _needs(args))
        return 0

    cache = args.cache.resolve()
    cache.mkdir(parents=True, exist_ok=True)
    if compares:
        return 0 if throughput.check(args, cache) else 1
    if args.workload in suite.NAMES:
        return 0 if suite.check(args, cache) else 1

    setup = Setup(Rillway(args.rillway.resolve(), cache), args.probe.resolve(), cache, args.runs)
    if scales:
        operators = [args.operator] if args.operator else list(OPERATORS)
        return 0 if scaling.check(setup, operators, args.rows or scaling.ROWS) else 1

    if args.workload == "python":
        verdicts = python.verdicts(setup.engine, None if args.engine else args.pyspark, args.runs)
        return 0 if report("python", verdicts) else 1

    try:
        print(WORKLOADS[args.workload](setup))
    except (BenchError, OSError) as error:
        print(f"FAILED: {error}")
        return 1
    return 0


sys.exit(main())
