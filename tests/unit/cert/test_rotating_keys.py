"""Which keys sign and which are trusted at each stage of a rotation, and what the components get of them."""

from dataclasses import replace

import pytest

from fedctl.base.errors import RefusedError
from fedctl.base.objects import secret_text
from fedctl.cert import pem, rotating_keys
from fedctl.cert.pki import with_leaves
from fedctl.cert.table import leaves_of
from fedctl.config.components import API_SERVER, ETCD, KUBE_CONTROLLER_MANAGER
from fedctl.config.models.config import Config
from fedctl.config.models.state import Rotation
from fedctl.manifests.blueprint import Blueprint
from fedctl.plane.store import GUARDED_FORMAT, format_of
from tests.support.rendering import install_for

ADDONS = {
    "karmadaSearch": {"enabled": True},
    "karmadaMetricsAdapter": {"enabled": True},
    "karmadaDescheduler": {"enabled": True},
    "karmadaSchedulerEstimator": {"clusters": ["east"]},
}
BEFORE = install_for(Config.model_validate({"addons": ADDONS}))
NEW = rotating_keys.successors(BEFORE.pki, BEFORE.config, {})
BEGUN = Rotation(stage="trust", targets=rotating_keys.others_than({}, NEW), began="")


def at(install, rotation):
    state, pki = install.state.replace(rotation=rotation), rotating_keys.fitted(install.pki, rotation)
    return replace(install, state=state, pki=with_leaves(pki, install.config, state, install.namespace))


TRUST = at(replace(BEFORE, pki=BEFORE.pki | NEW), BEGUN)
REISSUE = at(TRUST, BEGUN.replace(stage="reissue", is_trusted=True))
DROP = at(REISSUE, BEGUN.replace(stage="drop", is_trusted=True))


def mounted(install, component):
    return secret_text(Blueprint(install).components[component][0])


def test_the_first_stage_changes_no_certificate_and_the_last_keeps_none():
    assert {name: TRUST.pki[name] for name in BEFORE.pki} == dict(BEFORE.pki)
    assert DROP.pki.keys() == BEFORE.pki.keys()
    assert [name for name in DROP.pki if DROP.pki[name] == BEFORE.pki[name]] == [
        "estimator-of-east.kubeconfig"
    ]
    assert all(
        DROP.pki[f"{leaf.name}.crt"] == REISSUE.pki[f"{leaf.name}.crt"] for leaf in leaves_of(DROP.config)
    )


@pytest.mark.parametrize("install", [TRUST, REISSUE, DROP], ids=["trust", "reissue", "drop"])
def test_a_stage_can_be_repeated_and_keeps_release_0_1_0_away(install):
    assert at(install, install.state.rotation).pki == install.pki
    assert format_of(install) == GUARDED_FORMAT


@pytest.mark.parametrize("install", [TRUST, REISSUE], ids=["trust", "reissue"])
def test_servers_trust_both_and_the_signer_gets_one(install):
    files = mounted(install, API_SERVER)
    assert [
        files[name].count("-----BEGIN") for name in ("ca.crt", "etcd-ca.crt", "front-proxy-ca.crt", "sa.pub")
    ] == [2] * 4
    signing = mounted(install, KUBE_CONTROLLER_MANAGER)
    (certificate,) = pem.load_certificates(signing["ca.crt"])
    assert pem.belongs_to(pem.load_key(signing["ca.key"]), certificate)


def test_etcd_restarts_only_when_its_cas_change():
    before, trust, reissue, drop = (
        Blueprint(entry).workloads[ETCD] for entry in (BEFORE, TRUST, REISSUE, DROP)
    )
    assert before == drop != trust == reissue


def test_an_abort_is_a_rotation_towards_the_old_keys():
    back = BEGUN.replace(targets=rotating_keys.others_than(BEGUN.targets, REISSUE.pki), is_abort=True)
    assert rotating_keys.fitted(REISSUE.pki, back) == REISSUE.pki
    ended = at(REISSUE, back.replace(stage="drop"))
    assert [ended.pki[name] for name in ("ca.key", "etcd-ca.key", "estimator-ca.key", "sa.key")] == [
        BEFORE.pki[name] for name in ("ca.key", "etcd-ca.key", "estimator-ca.key", "sa.key")
    ]


def test_keys_that_already_sign_go_back_to_being_only_trusted_in_the_first_stage():
    assert rotating_keys.fitted(REISSUE.pki, BEGUN)["sa.key"] == BEFORE.pki["sa.key"]


def test_new_keys_that_no_state_names_are_dropped_and_a_missing_target_is_an_error():
    assert rotating_keys.fitted(BEFORE.pki | NEW, None) == BEFORE.pki
    with pytest.raises(RefusedError, match="is missing or damaged"):
        rotating_keys.fitted(BEFORE.pki, BEGUN)
