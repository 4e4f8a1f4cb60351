"""Which steps etcd and the API server may take, and which version a rollback leaves them on."""

from dataclasses import replace
from unittest.mock import Mock

import pytest

from fedctl.check import versions
from fedctl.config.components import API_SERVER, ETCD, KUBE_CONTROLLER_MANAGER
from fedctl.config.load.validation import validate
from fedctl.config.models.state import Upgrade
from fedctl.config.releases import Release
from fedctl.lifecycle.upgrade.rollback import record_what_ran, rollback_target
from fedctl.manifests.images import image_of
from tests.support.fixes import flags_in
from tests.unit.samples import STATE, install_of

RUNNING = STATE.replace(holds_data=True)


def running(etcd="3.6.6-0", kubernetes="v1.35.2", flags=""):
    return install_of(flags, RUNNING.replace(etcd_version=etcd, kubernetes_version=kubernetes))


@pytest.mark.parametrize(
    ("before", "cause"),
    [
        ({"etcd": "3.7.0-0"}, "etcd would be downgraded from 3.7.0 to 3.6.6"),
        ({"etcd": "3.4.34-0"}, "etcd would skip a minor version"),
        ({"etcd": "3.5.21-0"}, "etcd 3.5.21 must be upgraded to 3.5.26 before 3.6"),
        ({"kubernetes": "v1.36.0"}, "karmada-apiserver would be downgraded"),
        ({"kubernetes": "v1.31.3"}, "karmada-apiserver would skip a minor version"),
    ],
)
def test_a_refused_step_names_the_flag_that_avoids_it(before, cause):
    (problem,) = versions.steps(running(**before), running())
    assert cause in problem.cause
    assert list(versions.steps(running(**before), running(flags="=".join(flags_in(problem.fix))))) == []


@pytest.mark.parametrize(
    "before", [{"etcd": "3.5.32-0"}, {"etcd": "3.6.9-0"}, {"etcd": "patched"}, {"kubernetes": "v1.34.1"}]
)
def test_a_step_that_the_programs_support_passes(before):
    assert list(versions.steps(running(**before), running())) == []


def test_an_etcd_before_the_one_that_its_guide_advises_only_warns():
    (problem,) = versions.steps(running(etcd="3.5.26-0"), running())
    assert problem.warning
    assert "3.5.32" in problem.cause


def test_an_etcd_without_readyz_is_refused_unless_it_already_runs_under_fedctl():
    old = running(etcd="3.5.9-0")
    (problem,) = versions.problems(None, old)
    assert "3.5.11 or later" in problem.cause
    assert list(versions.problems(old, old)) == []
    adopted = replace(old, state=old.state.replace(adopting=[("v1", "Secret", "karmada-cert")]))
    assert list(versions.problems(adopted, adopted)) == [problem]
    assert (
        list(versions.problems(adopted, running(etcd="3.5.9-0", flags="=".join(flags_in(problem.fix))))) == []
    )


def upgrading(flags="", **settings):
    earlier = Upgrade(release=Release("v1.17.5", "v1.34.1", "3.5.26-0"), settings=settings, backup="")
    return install_of(flags, RUNNING.replace(upgrade=earlier))


@pytest.mark.parametrize(
    ("staying", "release"),
    [
        ([], ("v1.17.5", "v1.34.1", "3.5.26-0")),
        ([ETCD], ("v1.17.5", "v1.34.1", "3.6.6-0")),
        ([ETCD, API_SERVER], ("v1.17.5", "v1.35.2", "3.6.6-0")),
    ],
)
def test_a_rollback_leaves_what_has_run_on_its_new_version(staying, release):
    target = rollback_target(upgrading(), staying)
    assert target.release == release
    config = validate(target.settings).config
    assert image_of(KUBE_CONTROLLER_MANAGER, config, target.release).endswith(":v1.34.1")
    assert bool(target.pins) == bool(target.settings) == (API_SERVER in staying)


def test_a_rollback_keeps_an_etcd_image_that_the_upgrade_was_given():
    install = upgrading("--etcd-image=reg.test/etcd:3.6.1", etcd={"local": {"image": "reg.test/etcd:3.5.26"}})
    images = [rollback_target(install, staying)[0]["etcd"]["local"]["image"] for staying in ([ETCD], [])]
    assert images == ["reg.test/etcd:3.6.1", "reg.test/etcd:3.5.26"]


def test_a_rollback_does_not_move_to_a_kubernetes_version_that_a_flag_kept_out():
    settings, release, _ = rollback_target(upgrading("--kube-image-tag=v1.34.1"), [API_SERVER])
    assert (settings, release.kubernetes) == ({}, "v1.34.1")


@pytest.mark.parametrize(("left_ready_at", "stays"), [("10:00:00", False), ("10:05:00", True)])
def test_an_api_server_that_served_and_then_crashed_is_recorded_as_having_run(left_ready_at, stays):
    install = upgrading()
    image = versions.image_in(install, API_SERVER)
    ready = {"type": "Ready", "status": "False", "lastTransitionTime": f"2026-01-01T{left_ready_at}Z"}
    status = {"startTime": "2026-01-01T10:00:00Z", "conditions": [ready]}
    run = Mock(install=install)
    run.host.cluster.list.return_value = [{"spec": {"containers": [{"image": image}]}, "status": status}]
    record_what_ran(run)
    assert run.record.call_args.kwargs["upgrade"].ran_on_the_data == ((image,) if stays else ())


def pinned(tag, version="v1.18.2", name="karmada-scheduler"):
    return install_of(
        f"--karmada-scheduler-image=registry.test/{name}:{tag}", RUNNING.replace(karmada_version=version)
    )


@pytest.mark.parametrize(
    ("before", "after", "warnings"),
    [
        (pinned("v1.18.2"), pinned("v1.18.0-patched"), []),
        (pinned("v1.18.2"), pinned("v1.15.0", name="own-build"), []),
        (pinned("v1.18.2"), pinned("v1.15.0"), [False]),
        (pinned("v1.18.2"), pinned("v1.17.5"), [False]),
        (pinned("v1.18.2"), pinned("v1.19.0"), [False]),
        (None, pinned("v1.15.0"), [False]),
        (None, pinned("v1.17.5"), [True]),
        (pinned("v1.15.0"), pinned("v1.15.0"), [True]),
        (pinned("v1.17.1", "v1.17.5"), pinned("v1.17.1"), [True]),
        (pinned("v1.17.1"), pinned("v1.17.1", "v1.19.0"), [False]),
    ],
    ids=range(10),
)
def test_an_image_of_another_minor_version_is_refused_unless_it_is_harmless_or_runs_already(
    before, after, warnings
):
    assert [problem.warning for problem in versions.other_series(before, after)] == warnings
