"""A wrong query is refused, and a missing server is named and retried."""

import pytest

from harness import kafka, s3, wait
from harness.kube import uids
from harness.node import CommandFailed
from harness.query import Query, example


def test_bad_sql_stalls_with_its_reason_until_an_edit_fixes_it(query, payments):
    good = query.spec["sql"]
    query.spec["sql"] = good.replace("sum(amount)", "sum(amuont)")
    query.apply()

    stalled = query.wait_for("Stalled", lambda status: status.holds("Stalled"))
    assert not stalled.holds("Ready")
    assert not stalled.holds("Reconciling")
    assert "amuont" in stalled.messages
    assert "amount" in stalled.messages
    # Only the part below the spec counts: the spec shows the mistake anyway.
    described = query.namespace.kubectl("describe", "sq", query.name)
    assert "amuont" in described.partition("\nStatus:")[2]

    pods = uids(query.pods())
    wait.throughout(5, "no new pod is started", lambda: uids(query.pods()) <= pods)
    assert query.status().holds("Stalled")
    assert query.status().restarts == 0
    assert query.pods("executor") == []

    query.spec["sql"] = good
    assert not query.start().holds("Stalled")
    payments.send()
    payments.wait_until_counted()


def check_named_and_retried(query, payments, name, provide):
    query.apply()
    failing = query.wait_for(f"the status to name {name}", lambda status: name in status.messages)
    assert not failing.holds("Ready")
    assert not failing.holds("Stalled")

    provide(name)
    assert query.wait_until_ready().generation == 1
    payments.send()
    payments.wait_until_counted()


def test_an_unreachable_broker_is_named_and_retried(query, payments):
    query.spec["sources"][0]["options"]["kafka.bootstrap.servers"] = f"late-broker:{kafka.PORT}"
    check_named_and_retried(query, payments, "late-broker", query.namespace.add_broker)


def test_a_missing_bucket_is_named_and_retried(query, payments):
    bucket = f"late-{query.namespace.name}"
    query.spec["checkpoint"]["location"] = f"s3://{bucket}/card-totals"
    check_named_and_retried(query, payments, bucket, s3.create_bucket)


SOURCE = example("card-totals")["spec"]["sources"][0]
WRONG_SPECS = {
    "two triggers": ({"trigger": {"realTime": {}, "processingTime": "1s"}}, "spec.trigger"),
    "complete in real time": ({"sink": {"format": "noop", "outputMode": "complete"}}, "complete"),
    "unknown output mode": ({"sink": {"format": "noop", "outputMode": "upsert"}}, "outputMode"),
    "no source": ({"sources": []}, "spec.sources"),
    "one name twice": ({"sources": [SOURCE, SOURCE]}, "name"),
    "no partitions": ({"shufflePartitions": 0}, "spec.shufflePartitions"),
    "too many partitions": ({"shufflePartitions": 1025}, "spec.shufflePartitions"),
    "no slots": ({"executor": {"slots": 0}}, "spec.executor.slots"),
    "async progress with an end": (
        {"trigger": {"once": {}}, "checkpoint": {"asyncProgress": {"enabled": True}}},
        "spec.checkpoint.asyncProgress",
    ),
    "two points to restore": (
        {"checkpoint": {"restore": {"id": "a", "commit": 1, "fresh": True}}},
        "spec.checkpoint.restore",
    ),
    "unknown field": ({"shufflePartition": 8}, "spec.shufflePartition"),
}


@pytest.mark.parametrize(("change", "named"), WRONG_SPECS.values(), ids=WRONG_SPECS)
def test_the_api_server_refuses_at_apply(namespace, change, named):
    query = Query(namespace, example("card-totals"))
    query.spec.update(change)

    with pytest.raises(CommandFailed) as refusal:
        query.apply()
    assert named in refusal.value.stderr
    assert namespace.get("sq")["items"] == []
