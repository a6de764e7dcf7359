import json
import threading
from collections import Counter

import pytest

from connectors.job import MODES
from connectors.services.receiver import Receiver
from harness import web


@pytest.fixture
def receiver():
    receiver = Receiver()
    with web.serving(receiver.serve) as receiver.url:
        yield receiver


def test_no_row_is_lost_through_kills_and_a_key_always_has_the_same_rows(job, receiver):
    ids = job.write("http", url=receiver.url, maxRowsPerRequest=4).through_kills(job.add_ids)
    assert set(receiver.ids()) == set(ids)
    assert all(
        receiver.bodies[headers["idempotency-key"]] == body
        for _, headers, body in receiver.requests
    )
    assert max(len(json.loads(body)) for body in receiver.bodies.values()) == 4


def test_a_planned_batch_that_is_replayed_repeats_its_keys(job, receiver):
    ids = job.write("http", url=receiver.url, maxRowsPerRequest=4).through_kills(
        job.add_ids, MODES[::2]
    )
    assert receiver.ids() == ids
    job.add_ids([-1] * 12)
    receiver.requests.clear()
    receiver.refusals = [(204, {}), (400, {})]
    job.error(1)
    job.run()
    keys = Counter(headers["idempotency-key"] for _, headers, _ in receiver.requests)
    assert list(keys.values()) == [2, 2, 1]


def test_it_retries_and_waits_as_it_is_asked(job, receiver):
    receiver.refusals = [(503, {}), (429, {"retry_after": 1})]
    job.add_ids([1])
    options = {"header.Authorization": "Bearer a b", "retryTimeout": "900ms"}
    job.write("http", url=receiver.url, **options).run()
    times, headers, _ = zip(*receiver.requests, strict=True)
    assert receiver.ids() == [1] and times[2] - times[1] >= 1
    assert {(h["authorization"], h["content-type"]) for h in headers} == {
        ("Bearer a b", "application/json")
    }
    assert len({h["idempotency-key"] for h in headers}) == 1


def test_a_request_that_gets_no_answer_in_time_is_sent_again(job, receiver):
    unanswered, done = [], threading.Event()

    def serve(request):
        if unanswered:
            return receiver.serve(request)
        unanswered.append(request.headers["idempotency-key"])
        # Then it refuses for good, well before the default timeout.
        if not done.wait(15):
            request.reply(400)

    job.add_ids([1])
    with web.serving(serve) as url:
        job.write("http", url=url, requestTimeout="500ms").run()
        done.set()
    assert receiver.ids() == [1] and list(receiver.bodies) == unanswered


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (401, "Check the credentials"),
        (302, "Redirects are not followed"),
        (500, '{"error": "not now"}'),
    ],
)
def test_a_refusal_fails_the_run_and_loses_nothing(job, receiver, status, words):
    receiver.refusals = [(status, {"location": receiver.url})] * 9
    job.add_ids([1])
    error = job.write("http", url=f"{receiver.url}/hidden?key=hidden", retryTimeout="200ms").error(
        1
    )
    assert words in error and "hidden" not in error
    receiver.refusals = []
    job.run()
    assert receiver.ids() == [1]


def test_a_header_stays_one_header(job, receiver):
    assert "line break" in job.write("http", url=receiver.url, **{"header.a": "b\r\nc: d"}).error(2)


def test_a_success_counts_though_its_body_is_cut_short(job):
    bodies = []

    def serve(request):
        bodies.append(request.body)
        request.begin(200, content_length=100)

    job.add_ids([1])
    with web.serving(serve) as url:
        job.write("http", url=url).run()
    assert bodies == [b'[{"id":1}]']
