import json

import pytest

from fedctl.config.models.member import Agent, Member
from fedctl.manifests.member import agent_arguments
from fedctl.member.cluster.installed import Installed
from fedctl.member.cluster.record import Intent
from fedctl.member.join import agent_settings

EARLIER = {"version": "v1.18.2", "settings": {}}
LATER = EARLIER | {"arguments": {"report-secrets": "None"}}
OWN = [{"name": "report-secrets", "value": "KubeImpersonator"}]


@pytest.mark.parametrize(
    ("stored", "intent", "extra", "reported"),
    [
        (None, Intent(), [], "None"),
        (None, Intent(), [{"name": "v", "value": "4"}], "None"),
        (None, Intent(), OWN, "KubeImpersonator"),
        (LATER, Intent(declared=True), [], "None"),
        (EARLIER, Intent(declared=True), [], None),
        (EARLIER, Intent(replace=True), [], "None"),
    ],
)
def test_an_agent_leaves_the_tokens_to_fedctl_unless_it_began_otherwise(stored, intent, extra, reported):
    installed = Installed(
        "karmada-system", None, None, {"defaults.json": json.dumps(stored)} if stored else {}
    )
    defaults = EARLIER | agent_settings.arguments_for(installed, intent)
    asked = Member.model_validate({"name": "east", "mode": "Pull"})
    member, _ = agent_settings.effective(asked, Agent.model_validate({"extraArgs": extra}), defaults)
    assert agent_arguments(member, {"apiEndpoint": "https://east.example"}).get("report-secrets") == reported


def test_the_arguments_keep_their_order_once_they_are_stored():
    defaults = EARLIER | agent_settings.arguments_for(Installed("karmada-system", None, None, {}), Intent())
    asked, stored = (
        Member.model_validate({"name": "east", "mode": "Pull"}),
        json.dumps(defaults, sort_keys=True),
    )
    first, second = (
        agent_settings.effective(asked, Agent(), each) for each in (defaults, json.loads(stored))
    )
    assert first == second
