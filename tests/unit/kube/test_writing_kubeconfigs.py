from dataclasses import replace

import pytest

from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.auth.target import Plugin, Target
from fedctl.kube.auth.writing import kubeconfig_of

SERVER = "https://karmada.test:5443/apis/cluster.karmada.io/v1alpha1/clusters/east/proxy"


@pytest.mark.parametrize(
    "target",
    [
        Target(SERVER, "authority", "certificate", "key", namespace="shop"),
        Target(
            SERVER, token="007", insecure=True, tls_server_name="karmada", proxy_url="http://proxy.test:3128"
        ),
        Target(
            SERVER,
            token_file="/run/token",
            as_user="ops",
            as_groups=("a", "b"),
            as_extra=(("k", "1"), ("k", "2")),
        ),
        Target(
            SERVER,
            plugin=Plugin(
                "login", ("--yes",), (("A", "no"),), provide_cluster_info=True, cluster_config={"a": 1}
            ),
        ),
    ],
)
def test_it_reads_back_as_the_same_target(tmp_path, target):
    (tmp_path / "config").write_text(kubeconfig_of(target, "east"))
    assert load_target(str(tmp_path / "config")) == replace(target, context="east", cluster_name="east")
