"""The operator's own failures, upgrades and rights."""

import shutil

from harness import chart, node, wait
from harness.kube import Namespace, uids
from harness.query import Query


def may(*request):
    account = f"--as=system:serviceaccount:{chart.NAMESPACE.name}:{chart.NAME}"
    try:
        return bool(node.run("kubectl", "auth", "can-i", account, *request))
    except node.CommandFailed:
        return False


def test_a_leader_that_dies_before_it_records_a_pod_leaves_one_driver(small, operator):
    # The API server turns that write down, so the leader can be killed at just that point.
    rule = {
        "apiGroups": ["rillway.dev"],
        "apiVersions": ["*"],
        "operations": ["UPDATE"],
        "resources": ["streamingqueries/status"],
    }
    name = small.namespace.name
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": name}}
    policy = {
        "matchConstraints": {
            "resourceRules": [rule],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
        },
        "validations": [
            {"expression": "!has(object.status.attempt) || !object.status.attempt.driverSeen"}
        ],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    small.namespace.apply(
        kind | {"kind": "ValidatingAdmissionPolicy", "spec": policy},
        kind | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    )
    try:
        small.suspend()
        wait.throughout(2, "the policy is being loaded", lambda: not small.pods())
        small.spec["suspend"] = False
        small.apply()
        driver = uids(wait.until("the driver", lambda: small.running_pods("driver")))
        assert not small.status().fields["attempt"]["driverSeen"]
        leader = operator.leader()
        leader.signal("STOP")
    finally:
        node.run(
            "kubectl", "delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", name
        )

    status = small.wait_until_ready()
    assert operator.leader().uid != leader.uid
    leader.kill()
    assert (uids(small.pods("driver")), status.restarts, status.failure) == (driver, 0, {})


def test_upgrading_and_uninstalling_the_chart_disturb_no_query(small, payments, operator, tmp_path):
    small.start()
    pods = uids(small.pods())
    crd = "crd/streamingqueries.rillway.dev"
    columns = small.namespace.get(crd)["spec"]["versions"][0]["additionalPrinterColumns"]
    older = shutil.copytree(chart.FOLDER, tmp_path / "older")
    definition = older / "files/streamingqueries.yaml"
    definition.write_text(definition.read_text().replace("name: Phase", "name: Older"))
    operator.upgrade({}, older)
    assert "OLDER" in small.namespace.kubectl("get", "sq")
    elsewhere = Namespace(f"{small.namespace.name}-unwatched")
    elsewhere.create()

    with payments.arriving():
        operator.upgrade(
            {
                "namespaces": [small.namespace.name, "default"],
                "networkPolicy": {"enabled": True},
                "defaults": {"slot": {"memory": "256Mi"}},
                "checkpointRoot": "s3://another",
            }
        )
        assert (
            small.namespace.get(crd)["spec"]["versions"][0]["additionalPrinterColumns"] == columns
        )
        assert small.namespace.get("networkpolicies")["items"]
        assert may("create", "pods", "-n", small.namespace.name)
        assert not may("create", "pods", "-n", elsewhere.name)
        assert not may("get", "secrets", "-n", small.namespace.name)
        unwatched = Query(elsewhere, small.manifest)
        unwatched.apply()
        small.wait_for_commit()
        assert unwatched.status().fields["observedGeneration"] == -1

        operator.uninstall()
        elsewhere.kubectl("delete", "namespace", elsewhere.name, "--timeout=2m")
    payments.wait_until_counted()
    assert uids(small.running_pods()) == pods

    small.delete()
    small.wait_until_no_pods()


def test_a_query_that_cannot_be_read_holds_up_no_other(small):
    # The CRD leaves a template's fields to the operator.
    unreadable = {"driver": {"podTemplate": {"spec": {"containers": "none"}}}}
    name = "1st." + "long" * 60
    bad = Query(
        small.namespace,
        small.manifest | {"metadata": {"name": name}, "spec": small.spec | unreadable},
    )
    bad.apply()
    small.start()
    bad.wait_until_explained(
        "InvalidSpec", "spec.driver.podTemplate.spec.containers: expected a list"
    )
