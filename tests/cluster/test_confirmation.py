"""One rule for every command that can cost a workload something, against a real API server.

The host is the member. The Cluster API is a stand-in, and the tests write what Karmada's controllers would.
"""

import json
import os
import pty
import subprocess

import pytest
import yaml

from fedctl import api
from fedctl.base.objects import Ref, encode
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from fedctl.member.cluster.lookup import cluster_ref
from fedctl.workloads import bindings
from fedctl.workloads.drain import marks
from tests.lab.images import SHELL_IMAGE
from tests.support import placing as make
from tests.support.fixes import next_line
from tests.support.planes import Plane
from tests.support.stand_in_cluster_api import stand_in_cluster_api
from tests.support.stand_in_federation import binding_of, member, sent, work_of

SEEN, OTHER, SHOP = "seen", "other", "confirmation"
DATA = "--delete-volume-data"
BY_LABEL = {"labelSelector": {"matchLabels": {"env": "prod"}}}
HERE_FIRST = {
    "clusterAffinities": [
        {"affinityName": "here", **BY_LABEL},
        {"affinityName": "there", "clusterNames": [OTHER]},
    ]
}


class Stage:
    def __init__(self, plane, api, host, folder):
        self.plane, self.api, self.host, self._folder = plane, api, host, folder

    def members(self, mode="Push"):
        """SEEN is the host. Nothing answers for OTHER."""
        identity = self.host.get(Ref("v1", "Namespace", "kube-system"))["metadata"]["uid"]
        reached = {
            "id": identity,
            "apiEndpoint": self.host.target.server,
            "secretRef": {"name": SEEN, "namespace": "karmada-cluster"},
        }
        for cluster in (
            member(SEEN, labels={"env": "prod"}, syncMode=mode, **reached),
            member(OTHER, id="2", syncMode="Push"),
        ):
            self.api.delete(Ref.of(cluster))
            self.api.create(cluster)

    def clear(self):
        for kind in (bindings.BINDINGS, Ref("work.karmada.io/v1alpha1", "Work")):
            for obj in self.api.list(kind):
                self.api.patch(Ref.of(obj), {"metadata": {"finalizers": None}})
                self.api.delete(Ref.of(obj))

    def place(self, template, placement, revise=lambda binding: binding):
        self.api.apply(template)
        live = sent(template, SEEN)
        del live["metadata"]["uid"]
        self.host.apply(live)
        binding = revise(bindings.with_term(binding_of(template, {SEEN: 0}, placement), "here"))
        self.api.replace(self.api.create(binding) | {"status": binding["status"]}, subresource="status")
        self.api.create(work_of(template, SEEN))

    def state(self):
        clusters = [self.api.get(cluster_ref(name)) for name in (SEEN, OTHER)]
        return clusters, self.api.list(bindings.BINDINGS), self.plane.get("secret", "fedctl-state")["data"]

    def fleet(self):
        listed = [
            {"name": SEEN, "kubeconfig": str(self.plane.host.kubeconfig), "labels": {"env": "production"}}
        ]
        (path := self._folder / "fleet.json").write_text(
            json.dumps({"apiVersion": "fedctl.io/v1alpha1", "kind": "Fleet", "members": listed})
        )
        return path

    def run(self, *words, **options):
        __tracebackhide__ = True
        if words[0] in ("init", "restore"):
            return self.plane.run(*words, *self.plane.always, check=False, **options)
        return self.plane.fedctl(*words, "--kubeconfig", self.plane.kubeconfig, check=False, **options)


@pytest.fixture(scope="module")
def shared_stage(lab, fedctl_for_module, tmp_path_factory):
    absent = [f"control-plane/karmada-{name}" for name in ("controller-manager", "scheduler", "webhook")]
    folder, skipped = (
        tmp_path_factory.mktemp("stage"),
        ",".join([*absent, "control-plane/kube-controller-manager,webhooks,cluster-info"]),
    )
    with lab.up("confirming") as host, stand_in_cluster_api(lab, host, folder) as flags:
        plane = Plane(
            fedctl_for_module,
            host,
            karmada=True,
            always=(*flags, "--helper-image", SHELL_IMAGE, "--skip-phases", skipped),
        )
        plane.install()
        host.kubectl(
            "create",
            "clusterrolebinding",
            "seeing",
            "--clusterrole=cluster-admin",
            "--serviceaccount=default:seeing",
        )
        host.kubectl("create", "serviceaccount", "seeing")
        with (
            Cluster(load_target(str(plane.kubeconfig))) as inside,
            Cluster(load_target(str(host.kubeconfig))) as on_host,
        ):
            files = {
                "token": host.kubectl("create", "token", "seeing").strip(),
                "caBundle": on_host.target.ca_pem,
            }
            on_host.apply(make.namespace_object(SHOP))
            for name in (SHOP, f"karmada-es-{SEEN}", "karmada-cluster"):
                inside.apply(make.namespace_object(name))
            inside.apply(
                make.thing(
                    "v1",
                    "Secret",
                    SEEN,
                    "karmada-cluster",
                    data={key: encode(text) for key, text in files.items()},
                )
            )
            yield Stage(plane, inside, on_host, folder)


@pytest.fixture
def stage(shared_stage):
    shared_stage.clear()
    shared_stage.members()
    return shared_stage


def assert_the_rule(stage, *words, has_data=True, went_ahead):
    """Nothing changes until both the yes and the flag are given, and a dry run shows the same forecast."""
    __tracebackhide__ = True
    before = stage.state()
    preview = stage.run(*words, "--dry-run", "-o", "json", *[DATA] * has_data)
    (about,) = [
        found for found in (preview.json(), *preview.json().get("members", [])) if "forecast" in found
    ]
    texts = [loss["text"] for outcome in about["forecast"]["objects"] for loss in outcome["losses"]]
    assert (bool(texts), about["forecast"]["losesData"]) == (True, has_data), preview
    unconfirmed = stage.run(*words, *[DATA] * has_data, stdin="y\n")
    assert unconfirmed.returncode == 3, unconfirmed
    assert all(text in unconfirmed.stderr for text in texts), unconfirmed
    assert next_line(unconfirmed).endswith("--yes")
    assert stage.state() == before
    confirmed = stage.run(*words, *[DATA] * has_data, "--yes")
    assert confirmed.returncode != 3, confirmed
    assert went_ahead(), str(confirmed)


def assert_a_yes_is_not_enough(stage, *words):
    __tracebackhide__ = True
    before, refusal = stage.state(), stage.run(*words, "--yes")
    assert (refusal.returncode, next_line(refusal).split()[-1]) == (3, DATA), refusal
    assert stage.state() == before


@pytest.mark.parametrize(("verb", "mode"), [("unjoin", "Push"), ("unregister", "Pull")])
def test_leaving(stage, verb, mode):
    stage.members(mode)
    stage.place(make.claim(SHOP), make.on(SEEN))
    words = (verb, SEEN, "--force", "--wait=1s")
    assert_a_yes_is_not_enough(stage, *words)
    assert_the_rule(stage, *words, went_ahead=lambda: not stage.api.get(cluster_ref(SEEN)))
    # Nothing here finishes the deletion of a namespace.
    space = Ref("v1", "Namespace", f"karmada-es-{SEEN}")
    stage.clear()
    stage.api.replace(stage.api.get(space) | {"spec": {"finalizers": []}}, subresource="finalize")
    stage.api.apply(make.namespace_object(space.name))


def test_a_terminal_is_asked_and_a_loss_that_comes_meanwhile_is_asked_about_again(stage):
    stage.place(make.config_map(SHOP), make.on(SEEN) | {"clusterAffinity": BY_LABEL})
    keyboard, terminal = pty.openpty()
    words = ("members", "apply", "-f", stage.fleet(), "--kubeconfig", stage.plane.kubeconfig)
    process = stage.plane.fedctl.start(*words, stdin=terminal, stderr=subprocess.STDOUT)
    try:
        said = ""
        while not said.endswith("[y/N] "):
            said += process.stdout.read(1) or pytest.fail(said)
        stage.place(make.secret(SHOP), {"clusterAffinity": BY_LABEL})
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1.5)
        os.write(keyboard, b"y\nn\n")
        rest, _ = process.communicate(timeout=60)
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert (process.returncode, "Secret" in said, f"Secret {SHOP}/key: seen -> no member" in rest) == (
        3,
        False,
        True,
    )


def test_drain(stage):
    stage.place(make.claim(SHOP), HERE_FIRST)
    assert "the data in PVC data on seen is deleted" in stage.run("drain", SEEN, "--yes").stderr
    assert not bindings.evictions_of(stage.api.list(bindings.BINDINGS)[0])
    stage.members()
    assert_the_rule(
        stage,
        "drain",
        SEEN,
        "--timeout=1s",
        went_ahead=lambda: marks.is_held(stage.api.list(bindings.BINDINGS)[0], SEEN),
    )


def test_the_library_keeps_the_rule(stage, capsys):
    stage.place(make.claim(SHOP), make.on(SEEN))
    host, before, shown = api.Host(str(stage.plane.kubeconfig)), stage.state(), []
    with pytest.raises(api.RefusedError, match="could lose the data"):
        api.unjoin(SEEN, host, force=True, approve=lambda _: True)
    with pytest.raises(api.RefusedError, match=r"(?s)not confirmed.*the data in PVC data on seen is deleted"):
        api.unjoin(SEEN, host, force=True, delete_volume_data=True)
    planned = api.unjoin(SEEN, host, force=True, dry_run=True, approve=shown.append)
    assert (shown[0].forecast.loses_data, planned.forecast) == (True, shown[0].forecast)
    with pytest.raises(api.FedctlError, match="1 object would stay on seen") as staying:
        api.drain(SEEN, host, dry_run=True)
    assert [entry["result"] for entry in staying.value.result.as_json()["objects"]] == ["stays"]
    assert stage.state() == before
    assert [api.cordon(SEEN, host), api.cordon([SEEN], host)] == [{SEEN: True}, {SEEN: False}]
    assert [entry.changed for entry in api.uncordon([SEEN, OTHER], host).members] == [True, False]
    assert capsys.readouterr() == ("", "")


def test_rebalance(stage):
    def drained_off_the_other(binding):
        there = bindings.with_shares(binding, {OTHER: 0})
        moved = marks.at_stage(marks.without_holds(marks.holding(there, OTHER), OTHER), OTHER, "moved")
        return bindings.with_shares(moved, {SEEN: 0})

    stage.place(make.claim(SHOP), {"spreadConstraints": make.ONE_MEMBER}, drained_off_the_other)
    words = ("uncordon", OTHER, "--rebalance", "--timeout=1s")
    assert "stays: if it moves, the data in PVC data on seen is deleted" in stage.run(*words, "--yes").stdout
    generation = stage.api.list(bindings.BINDINGS)[0]["metadata"]["generation"]
    assert_the_rule(
        stage,
        *words,
        went_ahead=lambda: stage.api.list(bindings.BINDINGS)[0]["metadata"]["generation"] > generation,
    )


def test_a_change_that_harms_nothing_needs_no_yes(stage):
    stage.place(make.claim(SHOP), make.on(SEEN))
    assert stage.run("taint", f"cluster/{SEEN}", "gpu:NoSchedule").stdout == f"cluster/{SEEN} tainted\n"
    assert "because failover is off" in stage.run("taint", f"cluster/{SEEN}", "old:NoExecute").stderr
    assert stage.run("uncordon", SEEN, "--rebalance").returncode == 0
    assert (
        stage.run("unjoin", SEEN, "--keep-workloads", "--dry-run", "-o", "json").json()["forecast"]["losses"]
        == 0
    )


def test_turning_failover_on_and_then_a_taint(stage):
    stage.place(make.claim(SHOP), make.on(SEEN))
    assert_a_yes_is_not_enough(stage, "init", "--failover=automatic")
    assert (
        "change it afterwards with init"
        in stage.plane.run(
            "upgrade", "apply", "--failover=automatic", "--yes", "--ignore-preflight-errors=all", check=False
        ).stderr
    )
    assert_the_rule(
        stage,
        "init",
        "--failover=automatic",
        went_ahead=lambda: "automatic" in stage.plane.run("config", "view").stdout,
    )
    words = ("taint", f"cluster/{SEEN}", "old:NoExecute")
    assert_a_yes_is_not_enough(stage, *words)
    assert_the_rule(stage, *words, went_ahead=lambda: stage.api.get(cluster_ref(SEEN))["spec"]["taints"])


def test_members_apply(stage):
    stage.place(make.claim(SHOP), {"clusterAffinity": BY_LABEL})
    words = ("members", "apply", "-f", stage.fleet(), "--wait=5s")
    assert "Cluster seen: labels.env: prod -> production" in stage.run(*words, "--dry-run").stdout
    assert_a_yes_is_not_enough(stage, *words)
    assert_the_rule(
        stage,
        *words,
        went_ahead=lambda: stage.api.get(cluster_ref(SEEN))["metadata"]["labels"]["env"] == "production",
    )


def test_restore(stage, tmp_path):
    """The backup has a Work that was being deleted, whose PVC is still on the member."""
    stage.place(volume := make.claim(SHOP), make.on(SEEN))
    stage.api.delete(Ref.of(work_of(volume, SEEN)))
    stage.plane.run("backup", file := tmp_path / "backup.tar.gz")
    refusal = stage.run("restore", file, "--yes", timeout=600)
    assert (refusal.returncode, DATA in next_line(refusal)) == (3, True), refusal
    assert "LOSS: the data in PVC data on seen is deleted" in refusal.stderr
    unconfirmed = stage.run("restore", file, DATA, stdin="y\ny\n")
    assert (unconfirmed.returncode, "--yes" in next_line(unconfirmed)) == (3, True), unconfirmed
    assert stage.plane.state()["restore"]["stage"] == "reviewing"
    result = stage.run("restore", file, "--yes", DATA, "-o", "json", timeout=600)
    assert result.json()["forecast"]["losesData"], result
    assert not stage.plane.state().get("restore")


def test_a_fleet_file_that_was_printed_changes_no_member(stage):
    stage.run("taint", f"cluster/{SEEN}", "gpu=yes:NoSchedule")
    stage.run("cordon", SEEN)
    printed = yaml.safe_load(stage.run("members", "list", "-o", "fleet").stdout)
    (seen,) = [entry for entry in printed["members"] if entry["name"] == SEEN]
    assert seen == {
        "name": SEEN,
        "mode": "Push",
        "context": SEEN,
        "labels": {"env": "prod"},
        "taints": ["gpu=yes:NoSchedule"],
    }
    file = json.dumps(
        printed | {"members": [seen | {"context": "", "kubeconfig": str(stage.plane.host.kubeconfig)}]}
    )
    assert "lists 1 member" in stage.plane.fedctl("config", "validate", "-", stdin=file).stdout
    preview = stage.run("members", "apply", "-f", "-", "--dry-run", "-o", "json", stdin=file)
    assert preview.json()["forecast"]["edits"] == []


def test_a_command_that_needs_the_host_takes_the_control_planes_kubeconfig(stage, fedctl):
    own = {"KUBECONFIG": stage.plane.kubeconfig}
    assert stage.plane.fedctl("certs", "check", env=own).stdout == stage.plane.run("certs", "check").stdout
    planned = stage.plane.fedctl("init", *stage.plane.always, "--dry-run", "-o", "json", env=own).json()
    assert planned["namespace"] == stage.plane.namespace
    for words in (("status",), ("backup", "file.tar.gz"), ("init", "--dry-run")):
        elsewhere = fedctl(*words, env=own, check=False)
        assert (
            "is a Karmada control plane itself, and this machine does not know its host" in elsewhere.stderr
        )
        assert "fedctl init" not in elsewhere.stderr


def test_a_host_that_was_remembered_must_still_have_that_control_plane(stage):
    (record,) = stage.plane.fedctl.home.rglob("host-*.json")
    remembered = record.read_text()
    record.write_text(json.dumps(json.loads(remembered) | {"install_id": "another"}))
    try:
        refusal = stage.plane.fedctl(
            "deinit", "--yes", env={"KUBECONFIG": stage.plane.kubeconfig}, check=False
        )
    finally:
        record.write_text(remembered)
    assert "does not know its host" in refusal.stderr, refusal
    assert stage.plane.get("deployment", "karmada-apiserver")
