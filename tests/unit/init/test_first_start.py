"""When a Service may route to a Pod that is not ready. The cluster tier shows the start itself."""

from dataclasses import replace

import pytest

from fedctl.config.components import AGGREGATED_API_SERVER, API_SERVER
from fedctl.init.starting import is_followed_early
from fedctl.plane.options import Options
from tests.unit.samples import EXTERNAL, STATE, keyless_install_of

BOTH = [API_SERVER, AGGREGATED_API_SERVER]


@pytest.mark.parametrize(
    ("flags", "state", "options", "hastened"),
    [
        ("", {}, {}, BOTH),
        ("", {"holds_data": True}, {}, [AGGREGATED_API_SERVER]),
        ("", {"holds_data": True, "served_clusters": True}, {}, []),
        ("--karmada-apiserver-replicas=2", {}, {}, [AGGREGATED_API_SERVER]),
        ("--karmada-aggregated-apiserver-replicas=2", {}, {}, [API_SERVER]),
        (EXTERNAL, {}, {}, []),
        ("", {}, {"dry_run": True}, []),
        ("", {}, {"skipped": frozenset({"rbac"})}, []),
    ],
)
def test_only_a_lone_server_that_never_served_is_followed_early(flags, state, options, hastened):
    install = replace(keyless_install_of(flags), state=STATE.replace(**state))
    chosen = Options(**options)
    found = [one for one in BOTH if is_followed_early(one, install, chosen.skipped, dry_run=chosen.dry_run)]
    assert found == hastened
