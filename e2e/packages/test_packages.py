"""What `make dist` packs, used away from the checkout.

RILLWAY_DIST names a folder that is packed already. Without it, the program under test is packed.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from harness.tree import ROOT


def run(*command, **more):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **more).stdout


@pytest.fixture(scope="module")
def dist(request, tmp_path_factory):
    if packed := os.environ.get("RILLWAY_DIST"):
        return Path(packed)
    folder, programs = tmp_path_factory.mktemp("dist"), request.config.getoption("rillway").parent
    image = "registry.example.com:5000/rillway:7"
    run(ROOT / "scripts/dist", "--programs", programs, "--into", folder, "--image", image)
    return folder


@pytest.fixture(scope="module")
def unpacked(dist, tmp_path_factory):
    (archive,) = dist.glob("*.tar.gz")
    folder = tmp_path_factory.mktemp("unpacked")
    run("tar", "-xzf", archive, "-C", folder)
    return folder / archive.name.removesuffix(".tar.gz")


@pytest.mark.parametrize("origin", ["archive", "given"])
def test_the_program_runs_an_example_and_a_python_one(origin, unpacked, program, tmp_path):
    rillway = unpacked / "bin/rillway" if origin == "archive" else program
    examples = shutil.copytree(unpacked / "examples", tmp_path / "examples")
    bare = {"cwd": tmp_path, "env": {"RILLWAY_PYTHON": sys.executable, "TMPDIR": str(tmp_path)}}
    command = [rillway, "run", examples / "demo.yaml", "--output=json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **bare) as demo:
        rows = next(filter(None, (json.loads(line)["rows"] for line in demo.stdout)))
        demo.terminate()
        demo.communicate()
    assert demo.returncode == 0
    assert {row["city"] for row in rows} == {"Lagos", "Osaka", "Lima", "Oslo"}

    sql = "SELECT max(visits) AS most FROM counts"
    command = [rillway, "run", examples / "python/count.yaml", "--output=json", "--then-sql", sql]
    assert json.loads(run(*command, **bare))["rows"] == [{"most": 3}]


def test_all_parts_are_of_one_version_and_one_image(dist, unpacked):
    run("sha256sum", "--check", "SHA256SUMS", cwd=dist)
    _, version = run(unpacked / "bin/rillway-operator", "--version").split()
    assert (dist / f"rillway-{version}-py3-none-any.whl").exists()
    with tarfile.open(dist / f"rillway-{version}.tgz") as chart:
        assert "rillway/files/dashboard.json" in chart.getnames()
    rendered = run("helm", "template", "rillway", dist / f"rillway-{version}.tgz")
    (image,) = (line for line in rendered.splitlines() if line.strip().startswith('image: "'))
    assert image in (dist / "rillway.yaml").read_text().splitlines()


def test_the_wheel_has_the_test_kit(dist, tmp_path):
    (wheel,) = dist.glob("*.whl")
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-index"]
    run(*pip, "--target", tmp_path, wheel)
    code = "import rillway.testing as kit; print(kit.__file__)"
    found = run(sys.executable, "-c", code, cwd=tmp_path, env={})
    assert Path(found.strip()) == tmp_path / "rillway/testing.py"
    assert (tmp_path / "rillway/py.typed").exists()
