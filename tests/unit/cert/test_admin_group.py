"""Which control planes hand out a kubeconfig that can be revoked."""

import pytest

from fedctl.cert import admin_group
from fedctl.cert.pki import Pki
from fedctl.cert.table import ADMIN_GROUP, handed_out
from fedctl.config.models.config import Config
from fedctl.config.well_known import ADMIN_USER
from fedctl.manifests import member

WITH_A_GROUP = Pki({ADMIN_GROUP: "system:fedctl:admins:0", "admin.crt": "", "admin.key": ""})


@pytest.mark.parametrize(
    ("settings", "is_new", "is_revocable"),
    [
        ({}, True, True),
        ({}, False, False),
        ({"revocableAdmin": True}, False, True),
        ({"revocableAdmin": False}, True, False),
    ],
)
def test_only_a_new_install_gets_one_unasked(settings, is_new, is_revocable):
    pki = admin_group.fitted(Pki(), Config.model_validate(settings), is_new=is_new)
    assert (handed_out(pki).group != "system:masters") == is_revocable


@pytest.mark.parametrize("settings", [{}, {"revocableAdmin": True}])
def test_a_later_run_keeps_the_group(settings):
    assert admin_group.fitted(WITH_A_GROUP, Config.model_validate(settings), is_new=False) == WITH_A_GROUP


def test_a_new_group_leaves_no_certificate_for_the_old_one():
    assert list(admin_group.replaced(WITH_A_GROUP, admin_group.new_group())) == [ADMIN_GROUP]


def test_a_member_knows_the_administrator_by_name():
    (binding,) = [obj for obj in member.accounts("east", "karmada-cluster") if "subjects" in obj]
    assert [subject["name"] for subject in binding["subjects"]] == ["karmada-east", ADMIN_USER]
