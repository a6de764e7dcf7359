from soak import wide


def test_many_executors_with_many_tasks_checkpoint_and_restore(program, tmp_path):
    figures = wide.measure(program, tmp_path, wide.Size(executors=6, partitions=40, batches=2))
    assert figures["driver's sockets"] == 6
    assert figures["an executor's sockets"] == 1 + 2 * 5
