"""The `kubernetes` package takes a tenth of a second to import, and its generated classes half a second more."""

import json
import subprocess
import sys

import pytest

PROGRAM = """
import sys
from fedctl.cli.main import run
try:
    run()
finally:
    print("\\nloaded:", *(name for name in sys.modules if name.startswith(("kubernetes", "aiohttp"))))
"""


@pytest.fixture
def loaded_by(pytestconfig):
    def loaded_by(*words):
        command = [sys.executable, "-c", PROGRAM, *words]
        ran = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
        return ran.stdout.split("\nloaded:")[1].split()

    return loaded_by


@pytest.mark.parametrize(
    "command", ["--help", "init --help", "get --wrong", "init --etcd-replicas many", "join", "images list"]
)
def test_a_command_that_talks_to_no_cluster_does_not_load_the_package(loaded_by, command):
    assert loaded_by(*command.split()) == []


def test_a_request_loads_no_generated_class(api, loaded_by, tmp_path):
    cluster = {"server": f"https://127.0.0.1:{api.port}", "insecure-skip-tls-verify": True}
    (tmp_path / "config").write_text(json.dumps({"clusters": [{"name": "", "cluster": cluster}]}))
    loaded = loaded_by("members", "list", "--kubeconfig", tmp_path / "config")
    assert api.seen
    assert "kubernetes.client.api_client" in loaded
    heavy = ("kubernetes.client.api.", "kubernetes.client.models.", "kubernetes.aio", "aiohttp")
    assert [name for name in loaded if name.startswith(heavy)] == []
