"""An encrypted federation with a mount of the user's comes back on a new host from a bucket alone."""

import json

import pytest

from tests.lab.waiting import eventually
from tests.support import buckets
from tests.support.enrolment import Line
from tests.support.federation import await_health
from tests.support.moving import on_host

pytestmark = pytest.mark.timeout(1800)

PLACE = f"s3://{buckets.BUCKET}/karmada/"
POLICY = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "None"}]}


def mount_an_audit_policy(plane):
    plane.kubectl("create", "configmap", "audit", f"--from-literal=policy={json.dumps(POLICY)}")
    config = plane.run("config", "view", "--output=json").json()
    config["spec"]["components"]["karmadaAPIServer"] |= {
        "extraArgs": [{"name": "audit-policy-file", "value": "/etc/audit/policy"}],
        "extraMounts": [{"name": "audit", "mountPath": "/etc/audit", "configMap": {"name": "audit"}}],
    }
    plane.init("--config=-", "--encrypt-secrets", stdin=json.dumps(config), timeout=600)


def config_map_for(member, name):
    content = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name},
        "data": {"from": "karmada"},
    }
    spec = {
        "resourceSelectors": [{"apiVersion": "v1", "kind": "ConfigMap", "name": name}],
        "placement": {"clusterAffinity": {"clusterNames": [member.name]}},
    }
    policy = {
        "apiVersion": "policy.karmada.io/v1alpha1",
        "kind": "PropagationPolicy",
        "metadata": {"name": name},
    }
    return content, policy | {"spec": spec}


def test_it_is_drilled_and_restored_and_the_preview_matches_what_happens(lab, plane, federation, tmp_path):
    pulling, pushed = federation.members
    mount_an_audit_policy(plane)
    pushed.kubectl("create", "configmap", "taken", "--from-literal=from=member")
    plane.api.apply(*config_map_for(pushed, "taken"))
    eventually(lambda: "taken" in plane.api.kubectl("get", "works", "--all-namespaces", "--output=name"))
    plane.kubectl("scale", "deployment/karmada-controller-manager", "--replicas=0")
    eventually(
        lambda: (
            "controller-manager" not in plane.kubectl("get", "pods", "-l", "app=karmada-controller-manager")
        )
    )
    plane.api.apply(*config_map_for(pushed, "sent-later"), *config_map_for(pushed, "never-sent"))

    with buckets.seaweedfs(tmp_path) as bucket:
        plane.run("backup", PLACE, "--allow-unencrypted", env=bucket.env)
        counts = plane.run("restore", "--drill", PLACE, "--output=json", env=bucket.env).json()["objects"]
        for resource in (
            "clusters.cluster.karmada.io",
            "secrets",
            "works.work.karmada.io",
            "deployments.apps",
        ):
            assert counts[resource] == len(plane.api.get(resource, "--all-namespaces")["items"]) > 0
        plane.api.kubectl("delete", "configmap", "never-sent")
        plane.init()
        eventually(lambda: pushed.get("configmap", "sent-later"))
        plane.purge()

        with lab.up("new-host") as new_host:
            restored = on_host(plane, new_host)
            result = restored.run("restore", PLACE, "--yes", "--output=json", env=bucket.env, timeout=600)

            effect = next(entry for entry in result.json()["members"] if entry["member"] == pushed.name)
            assert effect["inConflict"] == ["ConfigMap default/taken"]
            assert sorted(effect["unplaced"]) == [
                "ConfigMap default/never-sent",
                "ConfigMap default/sent-later",
            ]
            assert (effect["recreated"], effect["orphaned"]) == ([], [])
            eventually(lambda: pushed.get("configmap", "never-sent"))
            assert pushed.get("configmap", "taken")["data"] == {"from": "member"}

            printed = plane.fedctl("token", "create", "--print-register-command", cluster=new_host).stdout
            plane.fedctl(*Line.printed_in(printed).words, "--replace", cluster=pulling)
            await_health(restored)
            federation.assert_propagates("restored")
