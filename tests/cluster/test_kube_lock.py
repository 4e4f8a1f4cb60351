import contextlib
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fedctl.base.errors import BusyError
from fedctl.base.objects import MANAGED_BY_LABEL, Ref, labels_of
from fedctl.kube import lock
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.kube.lock import Lock
from fedctl.kube.watch import wait_for

HOLDER = """
import signal, sys
from fedctl.base.objects import Ref
from fedctl.kube.client import Cluster
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.lock import Lock
from fedctl.kube.watch import wait_for

signal.signal(signal.SIGINT, signal.default_int_handler)
with Cluster(load_target(sys.argv[1])) as cluster, Lock(cluster, sys.argv[2], "upgrade"):
    print("held", flush=True)
    wait_for(cluster, Ref("v1", "Secret", "never", sys.argv[2]), bool, timeout=60, what="the end")
"""


@pytest.fixture
def cluster(host, namespace, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    with Cluster(load_target(str(host.kubeconfig))) as cluster:
        created = cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
        yield cluster
        cluster.delete(Ref.of(created))


@pytest.fixture
def lease(namespace):
    return Ref("coordination.k8s.io/v1", "Lease", "fedctl", namespace)


@pytest.fixture
def holder(host, cluster, namespace, pytestconfig):
    command = [sys.executable, "-c", HOLDER, str(host.kubeconfig), namespace]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=pytestconfig.rootpath) as process:
        try:
            assert process.stdout.readline() == b"held\n"
            yield process
        finally:
            process.kill()


def test_a_killed_holder_is_taken_over_at_once_on_its_own_machine_only(
    cluster, namespace, holder, lease, tmp_path, monkeypatch
):
    with pytest.raises(BusyError, match=r"\S+@\S+, for upgrade, since 20"), Lock(cluster, namespace, "init"):
        pass
    holder.kill()
    holder.wait()
    with monkeypatch.context() as elsewhere:
        elsewhere.setenv("XDG_DATA_HOME", str(tmp_path / "elsewhere"))
        with pytest.raises(BusyError, match=r"expires in \d+ s"), Lock(cluster, namespace, "init"):
            pass
    with Lock(cluster, namespace, "init") as held:
        held.check()
    assert cluster.get(lease) is None
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_ctrl_c_releases_the_lease_within_a_second(cluster, holder, lease):
    holder.send_signal(signal.SIGINT)
    holder.wait(timeout=1)
    assert cluster.get(lease) is None


def test_the_lease_is_renewed_and_goes_even_after_cancelling(cluster, namespace, lease, monkeypatch):
    monkeypatch.setattr(lock, "RENEW_SECONDS", 0.1)
    with Cluster(cluster.target) as own, Lock(own, namespace, "init"):
        first = cluster.get(lease)
        assert labels_of(first) == {MANAGED_BY_LABEL: "fedctl"}
        wait_for(cluster, lease, lambda now: now[0]["spec"] != first["spec"], timeout=5, what="a renewal")
        own.cancel.set()
    assert cluster.get(lease) is None


def test_exactly_one_of_many_wins(cluster, namespace):
    all_have_tried = threading.Barrier(8, timeout=20)

    def wins(_):
        with contextlib.suppress(BusyError), Lock(cluster, namespace, "init"):
            all_have_tried.wait()
            return True
        all_have_tried.wait()
        return False

    with ThreadPoolExecutor(8) as threads:
        assert sum(threads.map(wins, range(8))) == 1


def test_a_deleted_lease_is_lost_and_not_made_again(cluster, namespace, lease, monkeypatch):
    monkeypatch.setattr(lock, "TRUSTED_SECONDS", 0)
    with Lock(cluster, namespace, "init") as held:
        cluster.delete(lease)
        with pytest.raises(BusyError, match="it was deleted"):
            held.check()
        assert cluster.get(lease) is None


def test_a_run_may_delete_its_own_namespace(cluster, namespace, lease, monkeypatch):
    monkeypatch.setattr(lock, "TRUSTED_SECONDS", 0)
    with Lock(cluster, namespace, "deinit") as held:
        cluster.delete(Ref("v1", "Namespace", namespace))
        # The namespace controller would do this too, but only after some seconds.
        cluster.delete(lease)
        held.check()
    assert cluster.get(lease) is None


def test_a_write_and_its_lock_outlast_a_frozen_host(host, cluster, namespace, lease, monkeypatch):
    for name, seconds in {"DURATION_SECONDS": 3, "TRUSTED_SECONDS": 1, "RENEW_SECONDS": 0.5}.items():
        monkeypatch.setattr(lock, name, seconds)
    note = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "note", "namespace": namespace}}
    with Lock(cluster, namespace, "upgrade") as held:
        thaw = threading.Timer(6, host.thaw)
        host.freeze()
        thaw.start()
        try:
            time.sleep(1)
            Gate(cluster, guard=held.check).create(note)
        finally:
            thaw.join()
        with pytest.raises(BusyError, match="for upgrade"), Lock(cluster, namespace, "init"):
            pass
    assert (bool(cluster.get(Ref.of(note))), cluster.get(lease)) == (True, None)
