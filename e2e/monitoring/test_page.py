"""The live page in Chromium. With RILLWAY_SCREENSHOTS naming a folder, pictures of it go there."""

import itertools
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import wait
from harness.background import repeating
from monitoring.queries import FILES, TICKS, TOKEN

MARKUP = "<img src=x onerror=\"document.title='run'\"><b>bold</b>"
SIZES = {"wide": (1280, 900, "light"), "narrow": (390, 800, "dark")}

expect.set_options(timeout=wait.PATIENCE_SECONDS * 1000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = shutil.which("chromium")
        assert path, "chromium is not on PATH"
        # Nothing but loopback resolves, whatever the browser itself would ask for.
        rules = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic", rules])


@pytest.fixture
def page(browser, launch):
    page, errors, asked = browser.new_page(), [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
    page.on("request", lambda request: asked.append(request.url))
    yield page
    page.close()
    assert not errors
    assert all(url.startswith(f"http://{launch.address}/") for url in asked)


def look(page, name):
    """At each size nothing sticks out, and the page takes the reader's scheme."""
    for size, (width, height, scheme) in SIZES.items():
        page.set_viewport_size({"width": width, "height": height})
        page.emulate_media(color_scheme=scheme)
        fits = "() => document.documentElement.scrollWidth <= innerWidth"
        wait.until("the page to fit", lambda fits=fits: page.evaluate(fits))
        colour = page.evaluate("() => getComputedStyle(document.body).backgroundColor")
        assert (int(re.findall(r"\d+", colour)[0]) > 128) == (scheme == "light")
        if folder := os.environ.get("RILLWAY_SCREENSHOTS"):
            page.wait_for_timeout(1500)
            page.screenshot(path=Path(folder) / f"{name}-{size}.png", full_page=True)


def run_sql(page, sql):
    page.fill("#statement", sql)
    page.press("#statement", "Control+Enter")


def test_a_query_with_a_memory_sink(page, launch):
    launch.local()
    page.goto(f"http://{launch.address}/")
    expect(page.locator("h1")).to_have_text("counts")
    expect(page.locator("#verdict strong")).to_have_text("Keeping up")
    expect(page.locator(".stage b")).to_have_text(["read ticks", "aggregate", "collect"])
    expect(page.locator(".stage .rate").first).to_have_text(re.compile(r"[4-6]\d\d rows/s"))
    expect(page.locator("#tiles div", has_text="State")).to_contain_text("5 entries")
    expect(page.locator("#commits tbody tr")).to_have_count(6)
    expect(page.locator("#notices")).to_contain_text("No watermark bounds the state")
    expect(page.locator(".plot:has(polygon)")).to_have_count(6)
    page.locator(".plot svg").last.hover()
    expect(page.locator(".tip:visible")).to_contain_text("entries 5")
    page.mouse.move(0, 0)
    page.click("#sql button")
    expect(page.locator("#result th")).to_have_text(["key", "n"])
    expect(page.locator("#sql-note")).to_have_text("5 rows")
    look(page, "memory")

    page.emulate_media(color_scheme="light")
    page.click("#theme")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_ten_stages_and_the_slow_one_is_marked(page, launch):
    (launch.folder / "slow.py").write_text(
        "import time\ndef score(value):\n    time.sleep(0.006)\n    return value\n"
    )
    names = ["orders", "payments", "refunds", "shipments"]
    joined = """SELECT a.value, a.timestamp FROM {} a JOIN {} b ON a.value = b.value
        AND a.timestamp > b.timestamp - INTERVAL 1 MINUTE
        AND a.timestamp < b.timestamp + INTERVAL 1 MINUTE"""
    windows = "SELECT window.end AS time, sum(value) FROM settled GROUP BY window(timestamp, '{}')"
    views = [
        {"name": "paid", "sql": joined.format("orders", "payments")},
        {"name": "returned", "sql": joined.format("refunds", "shipments")},
        {"name": "unique", "dropDuplicates": {"from": "paid", "keys": ["value"]}},
        {"name": "settled", "sql": "SELECT score(value) AS value, timestamp FROM unique"},
        {"name": "once", "dropDuplicates": {"from": "returned", "keys": ["value"]}},
        {"name": "short", "sql": windows.format("1 second")},
        {"name": "long", "sql": windows.format("1 minute")},
    ]
    launch.local(
        sources=[TICKS | {"name": name, "options": {"rowsPerSecond": 100}} for name in names],
        views=views,
        functions=[{"name": "score", "python": "slow:score", "returns": "BIGINT"}],
        sql="SELECT * FROM short",
        sink={"format": "noop"},
        sinks=[{"name": name, "from": name, "format": "noop"} for name in ("long", "once")],
        shufflePartitions=1,
    )
    page.goto(f"http://{launch.address}/")
    expect(page.locator(".stage")).to_have_count(10)
    expect(page.locator(".stage", has_text="Bottleneck").locator("b")).to_have_text(
        re.compile("dedup")
    )
    expect(page.locator("#verdict strong")).to_have_text(
        re.compile("Behind its trigger|Falling behind")
    )
    stages = launch.overview()["stages"]
    edges = sum(len(set(stage["feeds"])) + len(stage["sinks"]) for stage in stages)
    expect(page.locator("#graph path:not(.node)")).to_have_count(edges)
    look(page, "10-stages")


def test_rows_and_warnings_stay_text_and_need_the_token(page, launch):
    launch.add("<i>1.json", json.dumps({"text": MARKUP, "n": 2**63 - 1}), "{broken")
    earlier = {"time": "2025-01-31T08:00:00.000Z", "reason": "OOMKilled", "message": MARKUP}
    launch.env["RILLWAY_LAST_FAILURE"] = json.dumps(earlier)
    source = FILES | {"schema": "text STRING, n BIGINT"}
    sql = "SELECT text, n AS `<u>n` FROM ticks"
    driver, executor, _ = launch.on_executors(sources=[source], sql=sql, sink={"format": "memory"})
    page.goto(f"http://{launch.address}/")
    expect(page.locator("#notices")).to_contain_text("Its text needs the token")
    expect(page.locator("#notices")).to_contain_text(f"Before this driver, OOMKilled: {MARKUP}")
    expect(page.locator("#sql")).to_be_hidden()
    assert "1.json" not in launch.get("/v1/overview")

    for token in "wrong", TOKEN:
        page.fill("#token", token)
        page.click("#unlock button")
        expect(page.locator("#refused")).to_be_visible(visible=token != TOKEN)
    expect(page.locator("#notices")).to_contain_text("<i>1.json")
    expect(page.locator("#commits tbody tr")).to_have_count(1)
    run_sql(page, "SELECT *, NULL AS constructor FROM counts WHERE text IS NOT NULL")
    expect(page.locator("#result th")).to_have_text(["text", "<u>n", "constructor"])
    expect(page.locator("#result td")).to_have_text([MARKUP, str(2**63 - 1), "null"])
    run_sql(page, "SELECT `<i>` FROM counts")
    expect(page.locator("#result pre")).to_contain_text("`<i>`")
    expect(page.locator("main img, main u, pre *")).to_have_count(0)
    assert page.title() == "counts · Rillway"

    executor.stop()
    expect(page.locator("#verdict strong")).to_have_text("Short of executors")
    expect(page.locator("#notices")).to_contain_text("executor a was lost")
    look(page, "trouble")
    driver.stop()
    expect(page.locator("#verdict strong")).to_have_text("The driver does not answer")


def test_files_that_pile_up_beside_another_source_are_falling_behind(page, launch):
    files = FILES | {"name": "files", "options": {"path": "in", "maxFilesPerTrigger": 1}}
    both = "SELECT value FROM ticks UNION ALL SELECT value FROM files"
    launch.local(sources=[TICKS, files], sql=both, sink={"format": "noop"})
    page.goto(f"http://{launch.address}/")
    numbers = itertools.count()
    with repeating(lambda: launch.add(f"{next(numbers)}.json", '{"value": 1}'), 0.02):
        expect(page.locator("#verdict strong")).to_have_text("Falling behind")
    expect(page.locator("#tiles div", has_text="Lag")).to_contain_text(re.compile("records, .*B"))
    expect(page.locator(".plot h2", has_text="Lag")).to_have_count(2)


def test_two_stages_in_real_time(page, launch):
    trigger = {"realTime": {"checkpointInterval": "1 second"}}
    launch.local(trigger=trigger, sink={"format": "noop", "outputMode": "update"})
    page.goto(f"http://{launch.address}/")
    expect(page.locator("#tiles div", has_text="Latency")).to_contain_text(
        re.compile(r"\d m?s p99")
    )
    expect(page.locator(".plot", has_text="Latency").locator("polyline")).to_have_count(2)
    expect(page.locator(".stage b")).to_have_text(["read ticks", "aggregate"])
    expect(page.locator("#sql")).to_be_hidden()
    look(page, "2-stages")


def test_no_verdict_comes_before_a_trend_and_no_input_is_idle(page, launch):
    launch.add("1.json", '{"value": 1}')
    launch.local(sources=[FILES], sql="SELECT * FROM ticks", sink={"format": "noop"})
    page.goto(f"http://{launch.address}/")
    expect(page.locator("#verdict strong")).to_have_text("Idle")
    overview = launch.overview()
    overview["samples"] = overview["samples"][:2]
    page.route("**/v1/overview", lambda route: route.fulfill(json=overview))
    expect(page.locator("#verdict")).to_contain_text("too early to tell")
    overview["lastTrigger"] -= 60_000
    expect(page.locator("#verdict strong")).to_have_text("No batch has ended lately")
