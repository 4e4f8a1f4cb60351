"""The table of releases, and what an upgrade plans from stored settings."""

import json
import shlex
from types import SimpleNamespace

import pytest

from fedctl.base.errors import InputError
from fedctl.config import releases
from fedctl.config.models.state import Upgrade
from fedctl.health.lines import Line
from fedctl.health.report import Report
from fedctl.lifecycle.upgrade import plan as upgrade
from fedctl.lifecycle.upgrade import removed_values
from tests.unit.samples import STATE, install_of, request_of

OLD, NEW = "v1.17.5", "v1.18.2"


@pytest.fixture
def plan(monkeypatch):
    """For a control plane that was installed with `flags`, and whose health is `report`."""

    def make(flags="", *, at=OLD, to="", asked="", report=None, **state):
        install = install_of(flags, STATE.replace(**{"karmada_version": at, "holds_data": True, **state}))
        monkeypatch.setattr(upgrade, "examine", lambda *_, **__: report or Report())
        monkeypatch.setattr(upgrade.ungraded_requests, "findings", lambda *_: [])
        monkeypatch.setattr(removed_values, "findings", lambda *_: [])
        monkeypatch.setattr(upgrade.writability, "of_the_running", lambda *_: [])
        monkeypatch.setattr(upgrade.dead_nodes, "findings", lambda *_: [])
        return upgrade.plan_upgrade(None, SimpleNamespace(install=lambda: install), to, request_of(asked))

    return make


def new_images(planned):
    return {name: new for name, _, new in planned.images}


@pytest.mark.parametrize(
    ("given", "meant"),
    [("v1.17", OLD), ("1.18", NEW), (" 1.17.2 ", "v1.17.2"), ("v1.18.0-rc.1", "v1.18.0-rc.1")],
)
def test_a_series_or_any_of_its_patches_is_a_release(given, meant):
    assert releases.release_of(given).karmada == meant


@pytest.mark.parametrize("given", ["v1.15.9", "v1.21.0", "v1.21", "v2.18.0"])
def test_an_unknown_series_is_refused_with_the_known_ones(given):
    with pytest.raises(ValueError, match=r"knows Karmada v1\.16 to v1\.19, not"):
        releases.release_of(given)


@pytest.mark.parametrize("given", ["latest", "v1.18.2.1", "v1.18.2 x", "v1.18.2-é"])
def test_what_is_no_version_is_refused(plan, given):
    with pytest.raises(InputError, match=r"--to: .* is not a version"):
        plan(to=given)


def test_a_flag_counts_as_removed_only_on_the_step_that_removes_it():
    assert "cluster-lease-duration" in releases.removed_flags("karmada-controller-manager", OLD, NEW)
    assert releases.removed_flags("karmada-controller-manager", "v1.18.0", NEW) == set()
    assert releases.removed_flags("karmada-scheduler", OLD, NEW) == set()


def test_the_next_minor_version_moves_karmadas_own_images(plan):
    planned = plan()
    assert (planned.source, planned.target.karmada, planned.findings, planned.has_work) == (
        OLD,
        NEW,
        [],
        True,
    )
    programs = ("aggregated-apiserver", "controller-manager", "scheduler", "webhook")
    assert new_images(planned) == {f"karmada-{p}": f"docker.io/karmada/karmada-{p}:{NEW}" for p in programs}


@pytest.mark.parametrize("at", [NEW, "v1.18.10"])
def test_the_latest_or_a_later_patch_has_nothing_to_do_and_keeps_its_etcd(plan, at):
    planned = plan("--port=31000", at=at, etcd_version="3.5.0-0")
    assert (planned.has_work, planned.images, planned.findings) == (False, [], [])


@pytest.mark.parametrize(
    ("at", "to", "cause"), [(NEW, "v1.18.1", "is older than"), ("v1.16.3", NEW, "skips a minor version")]
)
def test_a_step_back_or_over_a_version_cannot_be_forced(plan, at, to, cause):
    (finding,) = plan(at=at, to=to).findings
    assert (cause in finding.problem.cause, finding.ignorable) == (True, False)


@pytest.mark.parametrize(
    ("at", "to"), [("v1.16.3", OLD), ("v1.17.0", NEW), ("v1.18.0", NEW), ("v1.19.1", "v1.19.1")]
)
def test_without_a_version_it_takes_one_step_towards_the_default_release(plan, at, to):
    planned = plan(at=at)
    assert (planned.target.karmada, planned.findings) == (to, [])


@pytest.mark.parametrize(("to", "packed"), [("v1.17.9", None), (NEW, b"")])
def test_only_a_minor_upgrade_replaces_stored_crds_by_the_built_in_ones(plan, to, packed):
    assert plan(to=to).request.packed_crds == packed


def test_the_step_to_v1_19_moves_etcd_and_kubernetes_and_says_where_its_facts_come_from(plan):
    planned = plan(at=NEW, to="v1.19")
    assert planned.target == ("v1.19.0-rc.0", "v1.36.2", "3.6.8-0")
    assert "release candidate" in planned.notes[0]


def test_a_release_does_not_return_to_its_release_candidate(plan):
    assert "is older than" in plan(at="v1.19.0", to="v1.19.0-rc.0").findings[0].problem.cause
    assert plan(at="v1.19.0-rc.0", to="v1.19.0").findings == []


@pytest.mark.parametrize(
    ("to", "fix"),
    [(OLD, "fedctl upgrade apply --abort"), ("v1.19", "time: fedctl upgrade apply"), ("v1.18.1", None)],
)
def test_an_unfinished_upgrade_can_change_only_its_patch_version(plan, to, fix):
    begun = Upgrade(release=releases.release_of(OLD), settings={}, backup="earlier.tar.gz")
    fixes = [finding.problem.fix for finding in plan(at=NEW, to=to, upgrade=begun).findings]
    assert [text.endswith(fix) for text in fixes] == ([True] if fix else [])


def test_two_flags_cannot_name_two_versions(plan):
    with pytest.raises(InputError, match="different versions"):
        plan(to=NEW, asked="--karmada-version=v1.18.1")


def test_a_flag_that_only_writes_files_is_work_too(plan):
    assert plan(at=NEW, asked="--karmada-data=elsewhere").has_work


def test_each_removed_purge_mode_gets_a_patch():
    renamed = releases.SERIES[1, 19].renamed_purge_modes
    binding = {
        "apiVersion": "work.karmada.io/v1alpha2",
        "kind": "ResourceBinding",
        "metadata": {"name": "web", "namespace": "shop"},
        "spec": {"gracefulEvictionTasks": [{"purgeMode": "Never"}, {"purgeMode": "Immediately"}]},
    }
    *words, patch = shlex.split(removed_values.patch_command(binding, renamed))
    assert words == ["kubectl", "-n", "shop", "patch", "resourcebinding", "web", "--type=json", "-p"]
    assert json.loads(patch) == [
        {"op": "replace", "path": "/spec/gracefulEvictionTasks/1/purgeMode", "value": "Directly"}
    ]
    assert removed_values.patch_command(binding | {"spec": {}}, renamed) == ""


@pytest.mark.parametrize("removed", ["cluster-lease-duration", "cluster_lease_duration"])
def test_settings_are_carried_over_but_for_a_removed_flag(plan, removed):
    kept = "--port=31000 --private-image-registry=reg.test --karmada-controller-manager-extra-args=--v=4"
    planned = plan(f"{kept},--{removed}=40s")
    assert planned.request.config.explicit() == request_of(kept).config.explicit()
    assert ["that argument is dropped" in note for note in planned.notes] == [True]
    assert new_images(planned)["karmada-webhook"] == f"reg.test/karmada-webhook:{NEW}"


def test_an_image_that_spells_the_old_version_follows_and_any_other_stays(plan):
    planned = plan(
        f"--karmada-webhook-image=reg.test/hook:{OLD} --karmada-scheduler-image=reg.test/own:patched"
    )
    assert new_images(planned)["karmada-webhook"] == f"reg.test/hook:{NEW}"
    assert "karmada-scheduler" not in new_images(planned)
    assert "karmada-scheduler is pinned to reg.test/own:patched" in planned.notes[0]


def test_a_flag_of_the_upgrade_beats_a_stored_one(plan):
    planned = plan(
        "--karmada-scheduler-image=reg.test/own:1", asked="--karmada-scheduler-image=reg.test/own:2"
    )
    assert new_images(planned)["karmada-scheduler"] == "reg.test/own:2"


def test_a_broken_component_stands_in_the_way_and_a_dead_member_only_warns(plan):
    lines = [Line("Components", "etcd", "broken", "stopped"), Line("Members", "east", "broken", "not Ready")]
    found = [(f.check, f.problem.cause, f.problem.warning) for f in plan(report=Report(lines)).findings]
    assert found == [("Health", "etcd: stopped", False), ("Health", "east: not Ready", True)]


def test_only_pull_members_on_another_version_lag(plan):
    behind = {"mode": "Pull", "agentVersion": OLD}
    members = [behind, {"mode": "Pull", "agentVersion": NEW}, {"mode": "Push", "agentVersion": None}]
    assert plan(report=Report(members=members)).lagging_agents == [behind]


def test_a_removed_control_plane_is_not_started_by_an_upgrade(plan):
    (finding,) = plan(operation="removed").findings
    assert ("not running" in finding.problem.cause, finding.problem.fix, finding.ignorable) == (
        True,
        "fedctl init",
        False,
    )


def test_a_patch_upgrade_leaves_an_adopted_etcd_and_kubernetes_alone(plan):
    planned = plan(at="v1.18.0", etcd_version="3.5.21-0", kubernetes_version="v1.31.3")
    assert (planned.target, planned.findings) == ((NEW, "v1.31.3", "3.5.21-0"), [])


def test_a_minor_upgrade_lowers_neither(plan):
    assert plan(etcd_version="3.6.9-0", kubernetes_version="v1.36.1").target == (NEW, "v1.36.1", "3.6.9-0")


def test_a_minor_upgrade_does_not_take_kubernetes_over_a_minor_version(plan):
    (finding,) = plan(kubernetes_version="v1.31.3").findings
    assert (finding.check, "--kube-image-tag v1.31.3" in finding.problem.fix) == ("VersionSkew", True)
    assert plan(kubernetes_version="v1.31.3", asked="--kube-image-tag=v1.31.3").findings == []
