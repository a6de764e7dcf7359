"""A query that has fewer slots than tasks, or comes to need more."""

from harness import s3, wait
from harness.kube import uids


def test_real_time_waits_for_slots_and_micro_batch_folds_onto_them(query, payments):
    query.spec["trigger"] = {"realTime": {}}
    query.spec["executor"] = {"slots": 2, "maxCount": 1}
    query.apply()

    waiting = query.wait_for(
        "2 of 8 slots", lambda status: status.fields.get("slots") == {"required": 8, "available": 2}
    )
    assert not waiting.holds("Ready")
    wait.throughout(3, "it waits for slots", lambda: query.status().phase == "WaitingForSlots")
    assert len(query.pods("executor")) == 1
    assert s3.names(query.spec["checkpoint"]["location"]) == []

    query.spec["trigger"] = {"processingTime": "500 milliseconds"}
    folded = query.start()
    assert folded.fields["slots"] == {"required": 2, "available": 2}
    assert [stage["tasks"] for stage in folded.fields["stages"]] == [4, 4]
    assert len(query.running_pods("executor")) == 1

    payments.send()
    payments.wait_until_counted()
    assert payments.last_totals() == payments.expected()


def test_slots_and_pods_grow_with_the_topic(query, payments):
    del query.spec["sources"][0]["options"]["maxPartitions"]
    query.spec["trigger"] = {"realTime": {"checkpointInterval": "1 second"}}
    query.spec["shufflePartitions"] = 2
    query.spec["executor"] = {"slots": 3, "maxCount": 3}
    assert query.start().fields["slots"] == {"required": 6, "available": 6}
    pods = uids(query.running_pods())

    def has_tasks(status, tasks):
        return [stage["tasks"] for stage in status.fields["stages"]] == tasks

    with payments.arriving():
        payments.wait_until_counted()
        payments.add_partitions(2)
        query.wait_for("two more tasks", lambda status: has_tasks(status, [6, 2]))
        grown = query.wait_until_ready()
        assert (grown.fields["slots"], grown.restarts) == ({"required": 8, "available": 9}, 0)
        assert len(query.running_pods("executor")) == 3 and pods < uids(query.running_pods())

        payments.add_partitions(3)
        (driver,) = query.running_pods("driver")
        wait.until("a warning", lambda: "`executor.maxCount` allows 9" in driver.log())
        payments.wait_until_counted()
        assert has_tasks(query.status(), [6, 2])

        query.spec["trigger"] = {"processingTime": "500 milliseconds"}
        del query.spec["executor"]["maxCount"]
        assert query.start().fields["executors"]["desired"] == 3
        payments.add_partitions(1)
        query.wait_for("a tenth task", lambda status: has_tasks(status, [10, 2]))
        assert query.wait_until_ready().fields["executors"]["desired"] == 4

    payments.wait_until_counted()
    assert payments.last_totals() == payments.expected()
