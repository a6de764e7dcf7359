"""Installing with no Helm, from what `make dist` packs."""

import yaml

from harness import chart, node, wait


def test_plain_kubectl_installs_an_operator_that_runs_a_query(small, payments, operator, tmp_path):
    image = operator.default_image()
    node.run(
        node.CHECKOUT / "scripts/dist", "--only", "chart", "--image", image, "--into", tmp_path
    )
    file = tmp_path / "rillway.yaml"
    kept = {"Namespace", "CustomResourceDefinition"}
    objects = [own for own in yaml.safe_load_all(file.read_text()) if own]
    assert kept <= {own["kind"] for own in objects}

    operator.uninstall()
    try:
        node.run("kubectl", "apply", "-f", file)
        chart.NAMESPACE.kubectl("rollout", "status", f"deployment/{chart.NAME}", "--timeout=2m")
        # The default sizes would not fit the test node.
        for role in "driver", "executor":
            small.spec.setdefault(role, {})["resources"] = {"requests": {"cpu": "10m"}}
        small.start()
        payments.send()
        payments.wait_until_counted()
        assert payments.last_totals() == payments.expected()
    finally:
        others = yaml.safe_dump_all(own for own in objects if own["kind"] not in kept)
        node.run("kubectl", "delete", "--ignore-not-found", "-f", "-", stdin=others)
        wait.until("that operator to go", lambda: not chart.NAMESPACE.pods())
