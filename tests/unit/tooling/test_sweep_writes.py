"""A kill finds its write only if two runs give that write one name."""

import pytest

from tests.faults.meddlers import without_chance


@pytest.mark.parametrize(
    ("name", "lasting"),
    [
        ("karmada-apiserver-754c458ddb-r9thv", "karmada-apiserver-*"),
        ("kube-controller-manager-568d9f44-lttvl", "kube-controller-manager-*"),
        ("karmada-webhook-5d9f4-zdsng", "karmada-webhook-*"),
        ("fedctl-trial-2d4ec8f3", "fedctl-trial-*"),
        ("fedctl-data-09b9489d/exec", "fedctl-data-*/exec"),
        ("bootstrap-token-a1e0yu", "bootstrap-token-*"),
        ("etcd-0", "etcd-0"),
        ("fedctl-state", "fedctl-state"),
        ("karmada-aggregated-apiserver", "karmada-aggregated-apiserver"),
    ],
)
def test_only_what_chance_gave_a_name_is_left_out(name, lasting):
    assert without_chance(f"host: DELETE /pods/{name}") == f"host: DELETE /pods/{lasting}"
