"""`init` adapts to what a host admits, or refuses and names the setting that works."""

import pytest

from tests.lab import admission, images
from tests.support.fixes import flags_in, node_warnings, refusal
from tests.support.planes import ONLY_THE_API_SERVER, Plane

HELPER = ("--helper-image", images.SHELL_IMAGE)


@pytest.fixture
def managed(lab, request):
    with lab.up(f"as-{request.param}", admission=request.param) as cluster:
        yield cluster


def assert_settled(plane):
    assert plane.api.kubectl("get", "--raw=/readyz") == "ok"
    assert set(plane.restarts().values()) == {0}
    assert plane.init("--dry-run", "--output=json").json()["changes"] == []


@pytest.mark.parametrize("managed", ["gke"], indirect=True)
def test_on_gke_it_needs_no_flag_and_keeps_the_data_off_the_node(fedctl, managed):
    plane = Plane(fedctl, managed, always=ONLY_THE_API_SERVER)
    # A run that ends before there is data must not make the next one forget the quota.
    plane.init(*HELPER, "--skip-phases", "control-plane,kubeconfig,rbac,verify,bootstrap-token,prune")
    said = plane.init().stderr
    assert [quota["metadata"]["name"] for quota in plane.get("resourcequotas")["items"]] == [
        "fedctl-critical-pods"
    ]
    assert plane.get("pvc", "etcd-data-etcd-0")["status"]["phase"] == "Bound"
    assert "pass --service-type LoadBalancer" in said
    assert {pod["spec"]["priorityClassName"] for pod in plane.pods()} == {"system-node-critical"}
    assert_settled(plane)

    assert node_warnings(plane).keys() == {"members"}

    plane.run("deinit", "--purge-data", "--yes")
    assert plane.get("resourcequotas")["items"] == []


@pytest.mark.parametrize("managed", ["openshift"], indirect=True)
def test_on_openshift_it_takes_the_assigned_ids_and_the_default_storage_class(fedctl, managed, tmp_path):
    plane = Plane(fedctl, managed, always=ONLY_THE_API_SERVER)
    refused = refusal(plane.install(check=False), "Admission")
    assert "the host refuses the Pods of etcd\n" in refused
    assert "Fix: pass --etcd-storage-mode PVC" in refused

    plane.init()
    assert all(pod["spec"]["securityContext"]["fsGroup"] > 10**9 for pod in plane.pods())
    assert plane.get("pvc", "etcd-data-etcd-0")["status"]["phase"] == "Bound"
    assert_settled(plane)

    # A file replaces the stored settings, and this one says nothing of storage.
    (file := tmp_path / "config.yaml").write_text(fedctl("config", "print").stdout)
    before = plane.pod_uids()
    plane.init("--config", file)
    assert plane.pod_uids() == before


def test_a_quota_gets_requests_unasked_and_limits_from_the_named_flag(fedctl, host):
    with Plane(fedctl, host, always=ONLY_THE_API_SERVER) as plane:
        admission.give_quota(host, plane.namespace, {"requests.cpu": "1", "requests.memory": "600Mi"})
        too_small = refusal(plane.install(check=False), "Quota")
        assert "the Pods need 928Mi of requests.memory, and the ResourceQuota lab has 600Mi free" in too_small

        admission.give_quota(host, plane.namespace, {"requests.memory": "1Gi", "limits.memory": "8Gi"})
        limits = flags_in(refusal(plane.install(check=False), "Quota"))
        assert (limits[0], plane.versions()) == ("--resource-limits", {})
        plane.install(*limits)
        assert_settled(plane)


def test_a_limit_range_below_the_requests_is_refused_with_the_flag_that_overrules_it(fedctl, host):
    with Plane(fedctl, host, always=ONLY_THE_API_SERVER) as plane:
        host.kubectl("create", "namespace", plane.namespace)
        limits = {"limits": [{"type": "Container", "default": {"memory": "256Mi"}}]}
        metadata = {"name": "small", "namespace": plane.namespace}
        host.apply({"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": limits})
        refused = refusal(plane.install("--dry-run", check=False), "Admission")
        assert "Pods of karmada-apiserver\n" in refused
        assert "Fix: change --resource-limits" in refused
        plane.install("--dry-run", "--resource-limits", "memory=1Gi")


def test_a_restricted_namespace_gets_a_pvc_unless_host_path_was_asked_for(fedctl, host):
    with Plane(fedctl, host) as plane:
        host.kubectl("create", "namespace", plane.namespace)
        host.kubectl("label", "namespace", plane.namespace, "pod-security.kubernetes.io/enforce=restricted")
        rendered = plane.init("--port", plane.port, "--dry-run", "--output=yaml").stdout
        assert ("storageClassName: local" in rendered, "hostPath" in rendered) == (True, False)
