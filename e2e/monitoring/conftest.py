from contextlib import ExitStack

import pytest

from monitoring.queries import Launcher


@pytest.fixture
def launch(program, tmp_path):
    with ExitStack() as running:
        yield Launcher(program, tmp_path, running)
    for log in sorted(tmp_path.glob("*.log")):
        print(f"--- {log.name}\n{log.read_text()[-4000:]}")
