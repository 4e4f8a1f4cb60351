"""A seeded sample of the sweep, without Karmada's own binaries; then Ctrl-C and a full disk."""

import functools
import json
import signal
import time

import pytest

from fedctl.config.well_known import LAST_BACKUP, LAST_DRILL
from tests.faults import meddlers
from tests.faults.catalogue import SCENARIOS
from tests.faults.outcome import identities
from tests.faults.scenarios import note
from tests.faults.stage import Stage
from tests.faults.sweep import sample_of
from tests.faults.trials import Trials
from tests.support.small_disk import SmallDisk

SEED = 1


@pytest.fixture(scope="module")
def stage(lab):
    with Stage(lab, karmada=False) as stage:
        yield stage


@pytest.fixture(scope="module")
def trials_of(stage):
    """The scenarios share one control plane, so only the latest one's is known to be as it expects."""

    @functools.lru_cache(maxsize=1)
    def trials(command):
        return Trials(SCENARIOS[command](stage))

    return trials


@pytest.fixture
def set_up(stage, trials_of):
    """A scenario without the undisturbed run, for a test that compares nothing with one."""

    def scenario_of(command):
        trials_of.cache_clear()
        scenario = SCENARIOS[command](stage)
        scenario.set_up()
        return scenario

    return scenario_of


def test_one_init_comes_through_every_kind_of_brief_fault(trials_of):
    storm = meddlers.Storm(meddlers.brief_faults, SEED, share=0.5)
    assert trials_of("init").in_storm(storm).problems == []
    assert storm.injected.keys() == {
        *("throttle", "fail_with_500", "fail_with_503", "reset", "delay", "expire"),
        *("take_and_reset", "take_and_fail_with_504"),
    }


@pytest.mark.parametrize(
    "command",
    [
        "drill",
        *("init", "renew", "restore", "upgrade"),
    ],
)
def test_a_killed_run_and_the_next_end_as_an_undisturbed_one(trials_of, command):
    trials = trials_of(command)
    # How local files fall between the requests depends on timing.
    requests = [write for write in trials.writes if not write.startswith(meddlers.LOCAL_FILES)]
    # So does a write such as hurrying a Pod away, which may have gone by itself. Then another is drawn.
    drawn = sample_of(requests, 3, SEED)
    for write in drawn:
        verdict = trials.killed_after(write)
        assert verdict.problems == [], write
        if verdict.disturbance:
            break
    assert verdict.disturbance, f"no run made any of {drawn}"


def test_an_upgrade_with_nothing_left_to_do_clears_a_killed_runs_lock(trials_of, stage):
    trials = trials_of("upgrade")
    claim = f"host: POST /apis/coordination.k8s.io/v1/namespaces/{stage.plane.namespace}/leases/fedctl #1"
    trials.run_through(meddlers.Killing(stage.fedctl.home, claim))
    assert stage.plane.get("lease", "fedctl")
    stage.fedctl(*trials.scenario.arguments, cluster=stage.plane.host)
    leases = {lease["metadata"]["name"] for lease in stage.plane.get("leases")["items"]}
    assert leases - {LAST_BACKUP, LAST_DRILL} == set()


def test_the_comparison_names_a_planted_loss_orphan_and_wrong_key(trials_of, stage):
    trials = trials_of("upgrade")
    trials_of.cache_clear()
    earlier = identities(stage.snapshot())
    trials.expect_what_is_there(earlier)
    plane, stale = stage.plane, stage.plane.get("secret", "kube-controller-manager-cert")["data"]

    plane.api.kubectl("delete", "secret", "users-own")
    plane.api.kubectl("delete", "configmap", "sent")
    plane.api.kubectl("create", "--filename=-", stdin=json.dumps(note("sent")))
    stage.fedctl("token", "create", cluster=plane.host)
    stale["ca.key"] = stale["sa.key"]
    plane.kubectl("patch", "secret", "kube-controller-manager-cert", f"--patch={json.dumps({'data': stale})}")
    (stage.fedctl.home / "tmp/left").touch()

    assert {
        "lost: control plane: Secret default/users-own (0 in place of 1)",
        "replaced: control plane: ConfigMap default/sent",
        "orphaned: control plane: Secret kube-system/bootstrap-token-<token-id> (2 in place of 1)",
        "changed: host: Secret karmada-system/kube-controller-manager-cert (data.ca.key)",
        "orphaned: file: tmp/left (1 in place of 0)",
    } <= set(trials.differences(earlier, seconds=0))
    (stage.fedctl.home / "tmp/left").unlink()
    plane.init()


def interrupt_at(stage, words, *arguments):
    """Ctrl-C while the first request with these words, and every later one, gets no answer."""
    hanging = meddlers.Hanging(lambda request: words in f"{request.method} {request.target}")
    with stage.proxy(hanging) as proxy:
        process = stage.fedctl.start(*arguments, cluster=stage.plane.host, env=proxy.environment)
        assert hanging.began.wait(60), process.communicate()
        process.send_signal(signal.SIGINT)
        signalled = time.monotonic()
        _, said = process.communicate(timeout=60)
        assert time.monotonic() - signalled < 1
    assert (process.returncode, "Traceback" in said) == (130, False), said
    assert said.endswith("run the same command again to resume.\n")


def test_ctrl_c_ends_each_command_within_a_second_though_nothing_answers(set_up, stage):
    scenario, plane = set_up("restore"), stage.plane
    restore, line = scenario.arguments, scenario.line._replace(address=f"{plane.host.ip}:{plane.port}")
    before = plane.pki(), plane.pod_uids()

    interrupt_at(stage, "/cluster-info", *line.words)
    interrupt_at(stage, "/portforward", "backup", "cut-short.tar.gz")
    interrupt_at(stage, "/validatingadmissionpolicies", *plane.init_arguments())
    interrupt_at(stage, "PUT /api/v1/namespaces/karmada-system/secrets", "certs", "renew", *stage.skipping)
    interrupt_at(
        stage, "/portforward", "upgrade", "apply", "--to=v1.18.99", "--ignore-preflight-errors=Health"
    )
    # With another directory, a helper Pod looks into that first.
    interrupt_at(stage, "fedctl-probe", *restore, "--etcd-data=/var/lib/elsewhere")

    plane.init()
    assert (plane.pki(), plane.pod_uids()) == before
    assert not list(stage.fedctl.home.glob("*cut-short*"))


@pytest.fixture
def disk(tmp_path):
    with SmallDisk(tmp_path, pages=2048) as disk:
        yield disk


def assert_fails_for_want_of_room(disk, stage, *arguments, env=None):
    result = disk.fedctl(*arguments, cluster=stage.plane.host, env=env, check=False)
    assert (result.returncode, "No space left on device" in result.stderr) == (1, True), result
    assert f"cannot write {disk.path}" in result.stderr


def test_a_full_disk_keeps_the_earlier_backup_and_leaves_no_part_of_the_new(set_up, stage, disk):
    set_up("renew")
    (disk.outside / "backup").write_bytes(b"the earlier one")
    disk.leave_free(pages=4)
    assert_fails_for_want_of_room(disk, stage, "backup", disk.path / "backup", "--overwrite")
    assert disk.files() == {"backup": b"the earlier one"}


def test_a_full_disk_leaves_no_half_kubeconfig(set_up, stage, disk):
    set_up("renew")
    own = stage.plane.host.kubeconfig.read_bytes() + b"# The user's own.\n" * 300
    (disk.outside / "own").write_bytes(own)
    disk.leave_free(pages=3)
    assert_fails_for_want_of_room(disk, stage, "kubeconfig", "--merge", env={"KUBECONFIG": disk.path / "own"})
    assert set(disk.files().values()) == {own}

    init = stage.plane.init_arguments("--karmada-data", disk.path)
    disk.leave_free(pages=1)
    assert_fails_for_want_of_room(disk, stage, *init)
    assert not [name for name in disk.files() if "karmada-apiserver.config" in name]
    disk.leave_free(pages=16)
    disk.fedctl(*init, cluster=stage.plane.host)
    assert disk.files()["karmada-apiserver.config"] == stage.plane.kubeconfig.read_bytes()
