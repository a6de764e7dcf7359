"""Every lost pod is replaced, and the status gives the real cause."""

import json
import re
from contextlib import suppress
from urllib.parse import unquote

import pytest

from harness import s3, wait
from harness.kube import uids
from harness.node import CommandFailed


@pytest.fixture
def ticks(query):
    """Consecutive numbers, written to files."""
    options = {"rowsPerSecond": 50, "numPartitions": 1}
    query.spec["sources"] = [{"name": "ticks", "format": "rate", "options": options}]
    query.spec["sql"] = "SELECT value FROM ticks"
    path = f"s3://{s3.BUCKET}/{query.namespace.name}-output"
    query.spec["sink"] = {"format": "json", "options": {"path": path}}
    return query


def check_each_number_is_there_once(query):
    query.wait_for_commit()
    query.suspend()
    files = s3.contents(query.spec["sink"]["options"]["path"])
    logs = [data for name, data in files.items() if name.startswith("_spark_metadata/")]
    entries = {line for log in logs if log.startswith(b"v1") for line in log.splitlines()[1:]}
    names = [unquote(json.loads(entry)["path"]).rpartition("/")[2] for entry in entries]
    values = [json.loads(row)["value"] for name in names for row in files[name].splitlines()]
    assert values
    assert sorted(values) == list(range(len(values)))


def test_a_driver_that_outlives_its_pod_writes_nothing_more(ticks):
    ticks.start()
    ticks.wait_for_commit()
    (old,), pods = ticks.running_pods("driver"), ticks.running_pods()
    # The driver's last: an operator that missed it first would delete its executor.
    names = sorted((pod.name for pod in pods), key=lambda name: name == old.name)
    for pod in pods:
        pod.signal("STOP")
    # Without their labels the operator misses the pods, and the kubelet leaves them running.
    ticks.namespace.kubectl("label", "pods", *names, "rillway.dev/query-", "rillway.dev/role-")
    ticks.wait_until_replaced(old, executors=1)
    ticks.wait_for_commit()
    driver = uids(ticks.running_pods("driver"))

    for pod in pods:
        pod.signal("CONT")
    # After a long frost it loses its executor before it can meet the fence.
    log = wait.until("the old run to end", lambda: re.search("error: .*|was lost", old.log()))
    assert log[0] == "was lost" or "another driver" in log[0], log[0]
    assert uids(ticks.running_pods("driver")) == driver
    check_each_number_is_there_once(ticks)


def test_hung_pods_are_found(ticks):
    ticks.start()
    for role in ["executor", "driver"]:
        (hung,) = ticks.running_pods(role)
        hung.signal("STOP")
        ticks.wait_until_replaced(hung, executors=1)
        assert ticks.status().failure["reason"] == f"{role.title()}Unresponsive"
    check_each_number_is_there_once(ticks)


def test_pods_that_run_out_of_memory_or_disk_are_replaced(ticks):
    spare = {"name": "spare", "emptyDir": {"sizeLimit": "1Mi"}}
    for role in ["driver", "executor"]:
        container = {"name": role, "volumeMounts": [{"name": "spare", "mountPath": "/spare"}]}
        ticks.spec[role] = {
            "resources": {"limits": {"memory": "200Mi"}},
            "podTemplate": {"spec": {"volumes": [spare], "containers": [container]}},
        }
    ticks.start()
    # Many small processes, so that the kernel takes the engine, as the largest.
    hoard = "for n in $(seq 90); do (dd if=/dev/zero bs=4M count=1 | sleep 20) & done; wait"
    overfill = "head -c 2M /dev/zero > /spare/file"
    for role, script, reason in [
        ("executor", hoard, "OOMKilled"),
        ("executor", overfill, "Evicted"),
        ("driver", hoard, "OOMKilled"),
        ("driver", overfill, "Evicted"),
    ]:
        (victim,) = ticks.running_pods(role)
        with suppress(CommandFailed):
            victim.execute("sh", "-c", script)
        ticks.wait_until_replaced(victim, executors=1)
        failure = ticks.status().failure
        assert (failure["reason"], victim.name in failure["message"]) == (reason, True), failure
    check_each_number_is_there_once(ticks)


def test_the_delay_stays_flat_while_the_query_recovers_between_kills(ticks):
    # Were a failure not forgiven, the second would end the query.
    ticks.spec["restart"] = {"resetAfter": "1ms", "maxConsecutiveFailures": 2}
    ticks.start()
    for kill in range(20):
        (victim,) = ticks.running_pods("driver" if kill % 5 == 0 else "executor")
        victim.kill()
        ticks.wait_until_replaced(victim, executors=1)
    assert ticks.status().restarts == 4
    assert "BackingOff" not in dict(ticks.warnings())
    check_each_number_is_there_once(ticks)


def test_a_failing_query_shows_its_next_try_and_can_be_suspended_fixed_and_deleted(ticks):
    def deny(key):
        ticks.spec["env"] = [{"name": "AWS_SECRET_ACCESS_KEY", "value": key}]
        ticks.apply()

    ticks.spec["restart"] = {"initialBackoff": "1h"}
    ticks.spec["upgrade"] = {"strategy": "Recreate"}
    deny("wrong")
    status = ticks.wait_until_explained("BackingOff", s3.BUCKET)
    assert "403" in status.failure["message"]
    assert status.fields["nextRetryTime"] > status.failure["time"]
    assert "nextRetryTime" not in ticks.suspend().fields

    ticks.spec |= {"suspend": False, "restart": {"policy": "Never"}}
    ticks.apply()
    assert ticks.wait_until_explained("GaveUp", "restartToken").phase == "Failed"
    deny(s3.PASSWORD)
    ticks.wait_until_ready()
    ticks.wait_for_commit()

    deny("wrong")
    ticks.wait_for_phase("Failed")
    objects = s3.names(ticks.spec["checkpoint"]["location"])
    ticks.delete()
    ticks.wait_until_no_pods()
    assert s3.names(ticks.spec["checkpoint"]["location"]) == objects != []
