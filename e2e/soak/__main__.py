"""Kill a query that writes Parquet to MinIO, again and again, and check that no row is lost or
repeated."""

import argparse
import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from soak.kills import soak
from soak.processes import SoakError
from soak.spark import Spark


def main() -> int:
    parser = argparse.ArgumentParser(prog="kills", description=__doc__)
    parser.add_argument("--rillway", type=Path, required=True, help="the program to kill")
    parser.add_argument("--cache", type=Path, required=True, help="where a failed run is kept")
    parser.add_argument("--spark-python", type=Path, required=True, help="a Python with pyspark")
    parser.add_argument("--spark-jars", type=Path, required=True, help="hadoop-aws's folder")
    parser.add_argument("--no-spark", action="store_true", help="read with pyarrow only")
    parser.add_argument("--kills", type=int, default=50, help="(default: %(default)s)")
    parser.add_argument("--seed", type=int, help="decides the plan and the rows (default: any)")
    parser.add_argument("--check-arguments", action="store_true", help="run nothing")
    args = parser.parse_args()
    if args.kills < 1:
        parser.error("--kills must be at least 1")
    if args.check_arguments:
        return 0

    seed = secrets.randbelow(1_000_000) if args.seed is None else args.seed
    # Resolving the link would lead out of the virtual environment.
    spark = Spark(args.spark_python.absolute(), args.spark_jars.resolve())
    args.cache.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"seed-{seed}-", dir=args.cache.resolve()))
    print(f"{args.kills} kills with seed {seed}, in {folder}")
    try:
        soak(args.rillway.resolve(), folder, seed, args.kills, None if args.no_spark else spark)
    except (SoakError, OSError, subprocess.TimeoutExpired) as error:
        print(f"FAILED with seed {seed}: {error}\nThe logs and the store's data are in {folder}")
        return 1
    shutil.rmtree(folder)
    print("ok")
    return 0


sys.exit(main())
