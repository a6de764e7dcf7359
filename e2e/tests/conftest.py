import fcntl
import secrets
from contextlib import closing

import pytest

from harness import chart, kafka, node, s3, wait
from harness.kube import Namespace
from harness.payments import Payments
from harness.query import Query, example


@pytest.fixture
def namespace():
    namespace = Namespace(f"test-{secrets.token_hex(4)}")
    namespace.create_for_queries()
    yield namespace
    namespace.delete()


@pytest.fixture
def payments(namespace):
    topics = f"{namespace.name}-payments", f"{namespace.name}-totals"
    with closing(Payments(*topics)) as payments:
        yield payments
    kafka.delete_topics(*topics)


@pytest.fixture
def query(namespace, payments):
    """The card totals on topics of this test's own, in micro-batches on two executors."""
    query = Query(namespace, example("card-totals"))
    query.spec["sources"][0]["options"]["subscribe"] = payments.input_topic
    query.spec["sink"]["options"]["topic"] = payments.output_topic
    query.spec["checkpoint"] = {"location": f"s3://{s3.BUCKET}/{namespace.name}"}
    query.spec["trigger"] = {"processingTime": "500 milliseconds"}
    query.spec["shufflePartitions"] = 4
    query.spec["executor"] = {"slots": 2}
    return query


@pytest.fixture
def small(query):
    """The same on one executor."""
    query.spec["executor"] = {"slots": 4}
    return query


@pytest.fixture
def operator():
    """For a test that changes the chart's release, or stops a replica."""
    yield chart
    chart.upgrade({})


def pytest_collection_modifyitems(config, items):
    """A named cluster's host neither asks the cluster's DNS nor reaches its pods."""
    words = ("local_run", "from_this_host") if node.LOAD_COMMAND else ()
    left_out = [item for item in items if any(word in item.name for word in words)]
    config.hook.pytest_deselected(items=left_out)
    items[:] = sorted((item for item in items if item not in left_out), key=runs_alone)


def runs_alone(item):
    return not {"operator", "example_payments"}.isdisjoint(item.fixturenames)


@pytest.fixture(autouse=True)
def turn(request):
    """Tests run side by side, but for those that touch what all share."""
    with (node.STATE / "tests.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if runs_alone(request.node) else fcntl.LOCK_SH)
        yield


@pytest.fixture
def example_payments():
    """The topics and the checkpoint that the examples name, emptied."""
    default = Namespace("default")
    if default.get("sq")["items"]:
        pytest.fail("This test empties the examples' topics. First: kubectl delete sq --all")
    wait.until(
        "the pods of earlier tests, which may still write there, to go",
        lambda: not default.get("pods", "--all-namespaces", "-l", "rillway.dev/query")["items"],
    )
    checkpoint = example("card-totals")["spec"]["checkpoint"]["location"]
    kafka.delete_topics("payments", "totals")
    s3.delete(checkpoint)
    with closing(Payments("payments", "totals")) as payments:
        yield payments
    # A checkpoint belongs to its namespace, so it would be refused to whoever tries the example.
    s3.delete(checkpoint)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    namespace = item.funcargs.get("namespace")
    if report.failed and call.when == "call" and namespace:
        report.sections += [
            ("queries", namespace.kubectl("get", "sq", "-o", "yaml")),
            ("their pods", namespace.report()),
            ("the operator", chart.NAMESPACE.report()),
        ]
    return report
