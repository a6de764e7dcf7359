"""Bad code is refused or fails the run with its cause, and costs no row."""

import os
import signal
import sys

import pytest

from harness import wait
from harness.modes import MICRO_BATCH
from python.project import REAL_TIME, is_alive, processor

HEAD = "class P(StatefulProcessor):\n def init(self, handle): pass\n"
ASYNC_HEAD = """
class P(AsyncStatefulProcessor):
 async def init(self, handle): self.v = handle.getValueState("v", "n INT")
 async def handleInputRows(self, key, rows, timerValues):
"""
NUMBERS = processor("k STRING, n INT")


def handling(body):
    return f"{HEAD} def handleInputRows(self, key, rows, timerValues):\n  {body}\n"


def calling(name):
    return {"functions": [{"name": "f", "python": name, "returns": "INT"}]}


@pytest.mark.parametrize(
    ("code", "spec", "problem"),
    [
        ("", processor("n INT", python="nowhere:P"), "there is no module `nowhere`"),
        ("class Processor: pass", processor("n INT", python="user:Procesor"), "mean `Processor`?"),
        ("import absent", NUMBERS, "`user` needs `absent`, which is not installed"),
        ("def (", NUMBERS, "SyntaxError"),
        (HEAD, NUMBERS, "must define `handleInputRows`"),
        (
            handling("pass"),
            processor("n INT", args={"size": 1}),
            "cannot be called with (size=...)",
        ),
        ("", calling("user:f"), "spec.functions[0].python (user:f): `user` has no `f`"),
        ("text = ''", calling("user:text.uper"), "`str` has no `uper`. Did you mean `upper`?"),
        ("", calling("user.py"), "write it as `module:name`"),
        (
            "def f(): pass",
            {"sink": {"format": "foreach", "options": {"python": "user:f"}}},
            "with (_)",
        ),
        ("class L: pass", {"listeners": [{"python": "user:L"}]}, "onQueryProgress"),
        (
            "def f(batch, id): pass",
            {"sink": {"format": "foreachBatch", "options": {"python": "user:f"}}} | REAL_TIME,
            "Use `foreach`",
        ),
    ],
)
def test_wrong_code_is_refused_before_running(project, code, spec, problem):
    project.define(code, spec)
    assert problem in project.run("plan", "query.yaml", status=2).stderr


def test_a_python_that_cannot_serve_says_what_to_install(project):
    project.define("def f(): pass", calling("user:f"))
    bare = project.folder / "bare"
    bare.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    bare.chmod(0o755)
    for python, cure in ("./bare", "-m pip install pyarrow"), ("./absent", "Install Python 3.10"):
        project.env["RILLWAY_PYTHON"] = python
        assert cure in project.error(2)


@pytest.mark.parametrize(
    ("code", "parts"),
    [
        (handling("yield 1 / 0"), ["ZeroDivisionError", 'user.py", line 7', "yield 1 / 0"]),
        (handling('yield Row(k="a", n="x")'), ["`n`: the str 'x' does not fit int"]),
        (handling('yield Row(k="a", n=1.5)'), ["`n`: the float 1.5 does not fit int"]),
        (handling('yield Row(k="a", m=1)'), ["`n`: it is missing", "`m`"]),
        (handling("os.abort()"), ["SIGABRT", 'user.py", line 7']),
        (handling("time.sleep(600)"), ["RILLWAY_PYTHON_TIMEOUT", 'user.py", line 7']),
        (ASYNC_HEAD + "  await asyncio.sleep(600)", ["RILLWAY_PYTHON_TIMEOUT", "sleep(600)"]),
        (
            ASYNC_HEAD
            + '  try: await self.v.update(("x",))\n  except BaseException: print("caught")',
            ["the state `v` cannot hold", 'update(("x",))'],
        ),
    ],
)
def test_a_failed_call_fails_the_run_with_its_cause(project, code, parts):
    project.define(code, NUMBERS)
    project.add(("a", 1))
    if "sleep" in code:
        project.env["RILLWAY_PYTHON_TIMEOUT"] = "2s"
    log = project.run(status=1).stderr
    error = log.partition("error: spec.views[0].transformWithState.python (user:P): ")[2]
    assert all(part in error for part in parts), log
    assert "<rillway/" not in error and "]: caught" not in log


def test_prints_go_to_the_log_and_secrets_do_not(project):
    code = (
        handling("print('my', self.word); yield from rows")
        + " def __init__(self, word): self.word = word"
    )
    project.define(code, processor("k STRING, n INT", args={"word": ["$(WORD)", 2]}))
    project.env["WORD"] = "hunter2-secret"
    project.add(("a", 1))
    done = project.run()
    assert "my ['$(WORD)', 2]" in done.stderr and "my" not in done.stdout


SUM = """
class P(StatefulProcessor):
    def init(self, handle):
        self.sum = handle.getValueState("sum", "n INT")

    def handleInputRows(self, key, rows, timerValues):
        (n,) = self.sum.get() or (0,)
        self.sum.update((n := n + next(rows).n,))
        yield os.getpid(), n
        if n > 100:
            Path("busy").write_text(str(os.getpid()))
            sum(range(10**12))
"""


@pytest.mark.parametrize("trigger", [MICRO_BATCH, REAL_TIME])
def test_a_killed_worker_costs_no_row_and_none_outlives_the_engine(project, trigger):
    project.define(SUM, processor("pid INT, n INT"), trigger)
    with project.running() as run:
        project.add(("a", 1))
        run.await_committed(1)
        os.kill(run.await_rows(1)[0][0], signal.SIGKILL)
        run.until("the loss to be noticed", lambda: "worker was killed" in run.text("log"))
        project.add(("a", 2))
        assert [n for _, n in run.await_rows(2)] == [1, 3]
        project.add(("a", 100))
        busy = int(run.until("a call that never ends", lambda: run.text("busy")))
    wait.until("the worker to end", lambda: not is_alive(busy), 0.02)
