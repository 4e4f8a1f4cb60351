"""When a Service may route to a Pod that is not ready. The cluster tier shows the start itself."""

from dataclasses import replace

import pytest

from fedctl.config.components import AGGREGATED_API_SERVER, API_SERVER
from fedctl.plane.apply.first_start import applies_to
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
    assert [server for server in BOTH if applies_to(server, install, Options(**options))] == hastened
