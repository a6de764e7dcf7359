"""What a person sees in a terminal, which pyte plays."""

import contextlib
import fcntl
import os
import pty
import re
import signal
import struct
import subprocess
import termios
import textwrap

import pyte
import pytest

from harness import wait
from monitoring.queries import FILES

CONSOLE = {"format": "console", "outputMode": "complete"}
ROWS, COLUMNS = 500, 120


class Terminal:
    def __init__(self, launch):
        self._own, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        os.set_blocking(self._own, False)
        self._screen = pyte.Screen(COLUMNS, ROWS)
        self._stream = pyte.ByteStream(self._screen)
        command, env = [launch.program, "run", "query.yaml"], launch.env | {"TERM": "xterm"}
        self.process = subprocess.Popen(
            command, cwd=launch.folder, env=env, stdout=theirs, stderr=theirs
        )
        launch.running.callback(self.process.kill)
        os.close(theirs)

    def text(self):
        with contextlib.suppress(OSError):
            while chunk := os.read(self._own, 1 << 16):
                self._stream.feed(chunk)
        return "\n".join(line.rstrip() for line in self._screen.display).rstrip()

    def wait_for(self, pattern):
        return wait.until(pattern, lambda: re.search(pattern, self.text()), 0.05)

    def at_end(self):
        wait.until("the end", lambda: self.text() and self.process.poll() is not None, 0.05)
        assert self.process.returncode == 0
        return self.text()


def test_the_status_line_stays_below_the_output_and_gives_way_to_a_summary(launch):
    launch.define(sink=CONSOLE)
    terminal = Terminal(launch)
    terminal.wait_for(r"\d+ batches · [\d,]+ rows · [\d,]+ rows/s · lag \d+ · state 5$")
    terminal.process.send_signal(signal.SIGINT)
    text = terminal.at_end()
    summary = (
        r"Stopped at a checkpoint after [\d.]+ s: [\d,]+ rows read, \d+ written, \d+ batches, "
    )
    assert re.match(summary, text.splitlines()[-1])
    assert "Batch: 1\n" in text and " · " not in text


def test_a_real_time_query_counts_rows_before_its_first_checkpoint(launch):
    sink = {"format": "noop", "outputMode": "update"}
    launch.define(sink=sink, trigger={"realTime": {"checkpointInterval": "1 hour"}})
    Terminal(launch).wait_for(r"0 batches · [1-9][\d,]+ rows")


def test_the_summary_of_a_query_that_only_failed_says_so(launch):
    launch.add("1.json", '{"value": 0}')
    launch.define(sources=[FILES], sql="SELECT 1 / value FROM ticks", sink={"format": "noop"})
    terminal = Terminal(launch)
    terminal.wait_for(r"the run failed, and starts again now: ")
    terminal.process.send_signal(signal.SIGINT)
    summary = r"Stopped after [\d.]+ s: 0 rows read, .*, \d+ failed runs?\."
    assert re.search(summary, terminal.at_end().splitlines()[-1])


def test_a_query_that_ends_has_a_bar(launch):
    for number in range(4):
        launch.add(f"{number}.json", f'{{"value": {number}}}')
    launch.add("4.json", "{broken 1234")
    (launch.folder / "hold.py").write_text(
        "import os, time\n"
        "def hold(rows, batch_id):\n"
        "    while batch_id == 2 and not os.path.exists('go'):\n"
        "        time.sleep(0.01)\n"
    )
    launch.define(
        sources=[FILES | {"options": {"path": "in", "maxFilesPerTrigger": 1}}],
        sql="SELECT * FROM ticks",
        sink={"format": "foreachBatch", "options": {"python": "hold:hold"}},
        trigger={"availableNow": {}},
    )
    terminal = Terminal(launch)
    terminal.wait_for(r"━+ +40% 2 batches · 2 rows")
    (launch.folder / "go").touch()
    summary = r"Completed in [\d.]+ s: 5 rows read, 5 written, 5 batches, .*, 1 malformed record\."
    assert re.fullmatch(summary, terminal.at_end().splitlines()[-1])


def test_the_bar_moves_within_one_long_batch(launch):
    launch.add("big.json", *(f'{{"value": {number:>990}}}' for number in range(40_000)))
    (launch.folder / "hold.py").write_text(
        "import time\n"
        "def hold(row):\n"
        "    if row.value % 1000 == 999:\n"
        "        time.sleep(600 if row.value == 39_999 else 0.1)\n"
    )
    sink = {"format": "foreach", "options": {"python": "hold:hold"}}
    launch.define(
        sources=[FILES], sql="SELECT * FROM ticks", sink=sink, trigger={"availableNow": {}}
    )
    Terminal(launch).wait_for(r"━+ +[1-9]\d% 0 batches · [1-9][\d,]+ rows")


MANIFEST = """\
kind: Secret
stringData: {sql: hush}
---
apiVersion: rillway.dev/v1alpha1
kind: StreamingQuery
metadata: {name: counts}
spec:
  sources:
    - name: ticks
      format: rate
  sink: {format: console}
"""


@pytest.mark.parametrize(
    ("rest", "place", "excerpt"),
    [
        ("sql: |\n  SELECT 'é',\n\n     vlaue FROM ticks", "15:8", "   vlaue FROM ticks\n   ^^^^^"),
        (
            "sql: >-\n  SELECT value,\n  vlaue FROM ticks",
            "14:5",
            "SELECT value, vlaue FROM ticks\n" + " " * 14 + "^^^^^",
        ),
        (
            "sql: 'SELECT value FROM tikcs'",
            "12:27",
            "SELECT value FROM tikcs\n" + " " * 18 + "^^^^^",
        ),
        ("sql: SELECT 1 +) FROM ticks", "12:18", "SELECT 1 +) FROM ticks\n" + " " * 10 + "^"),
        ("sql: |\n  SELECT 1\n  WHERE a AND", "14:13", "WHERE a AND\n        ^^^"),
        (
            "sql: |\n  SELECT 1\ncheckpoint: {location: ~/a}",
            "14:16",
            "  checkpoint: {location: …\n" + " " * 15 + "^" * 8,
        ),
        ("sql: SELECT 'a: b'", "12", None),
        ("sql: SELECT 1\nsql: SELECT 2", "13", None),
        ("sql: SELECT 1\ntriger: {}", "13:3", "  triger: …\n  ^^^^^^"),
        (
            "sql: SELECT 1\ntrigger: {processingTime: soon}",
            "13:13",
            "  trigger: {processingTime: …\n" + " " * 12 + "^" * 14,
        ),
        ("sql: SELECT 1\nenv: [{name: A, value: hush}, {name: A}]", "13:33", None),
        ("sql: SELECT 1\npassword: hush  # hush", "13:3", "  password: …\n  ^^^^^^^^"),
        ("sql: SELECT 1\ndriver: {A: hush, b: 1}", "13:12", "  driver: {A: …\n" + " " * 11 + "^"),
        ("sql: SELECT 1\nenv: [{value: hush, nme: A}]", "13:23", "… nme: …\n  ^^^"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_an_error_points_at_its_line(launch, rest, place, excerpt, line_end):
    text = MANIFEST + textwrap.indent(rest, "  ") + "\n"
    (launch.folder / "query.yaml").write_text(text, newline=line_end)
    _, arrow, *shown = launch.to_end("plan", "query.yaml", status=2).stderr.splitlines()
    assert arrow == f"  --> query.yaml:{place}"
    assert [line.partition("| ")[2] for line in shown] == (excerpt or "").splitlines()


def test_an_address_that_is_taken_is_refused_before_the_run(launch):
    launch.local()
    refused = launch.to_end("run", "query.yaml", "--listen", launch.address, status=2)
    assert f"--listen: cannot listen on {launch.address}" in refused.stderr


def test_bash_completes_commands_and_flags(launch):
    ask = """COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _rillway rillway "${!#}" "" && echo "${COMPREPLY[@]}"
    """
    script = launch.to_end("completions", "bash").stdout + ask
    for words, completed in (["chec"], "checkpoint"), (["run", "--then"], "--then-sql"):
        command = ["bash", "-c", script, "bash", "rillway", *words]
        assert subprocess.check_output(command, text=True).strip() == completed
    assert "#compdef rillway" in launch.to_end("completions", "zsh").stdout
