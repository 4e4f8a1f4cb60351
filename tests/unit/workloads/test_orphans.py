"""The template and the policy with which an orphan is taken back."""

import pytest

from fedctl.base.errors import RefusedError
from fedctl.base.objects import Ref
from fedctl.workloads.forecast.proposal import Proposal
from fedctl.workloads.orphans import adopting
from fedctl.workloads.templates import as_a_template
from tests.support import placing as make
from tests.support.stand_in_federation import StandInFederation, member, sent

WEB, SHOP = make.deployment("shop"), make.namespace_object("shop")


def adopted(copies, *in_the_plane):
    federation = StandInFederation([*map(member, "abc"), *in_the_plane])
    made = adopting.objects_for({Ref.of(WEB): copies}, federation.forecaster().federation)
    return made, federation.foresee(Proposal(objects={Ref.of(obj): obj for obj in made}))


@pytest.mark.parametrize("replicas", [{"a": 2}, {"a": 2, "b": 2}, {"a": 1, "b": 7, "c": 3}])
def test_each_member_keeps_its_replicas_though_another_policy_selects_everything(replicas):
    greedy = make.policy(WEB, make.on("c"), name="all", selecting={"name": ""}, priority=5)
    made, forecast = adopted({name: sent(WEB, name, count) for name, count in replicas.items()}, greedy)
    assert [obj["kind"] for obj in made] == ["Namespace", "PropagationPolicy", "Deployment"]
    assert made[-1]["metadata"] == {"name": "web", "namespace": "shop"}
    assert [outcome.after for outcome in forecast.objects] == [replicas]


def test_copies_that_differ_are_refused_by_field():
    other = make.deployment("shop", command=["true"])
    with pytest.raises(RefusedError, match=r"differ in spec.template.spec.containers\[0\].command"):
        adopted({"a": sent(WEB, "a"), "b": sent(other, "b")}, SHOP)


def test_a_template_of_the_same_name_is_never_replaced():
    with pytest.raises(RefusedError, match="has a Deployment shop/web of its own"):
        adopted({"a": sent(WEB, "a")}, SHOP, WEB)


@pytest.mark.parametrize(("address", "kept"), [("10.0.0.7", None), ("None", "None")])
def test_a_service_loses_only_an_address_that_the_member_chose(address, kept):
    service = make.service("shop")
    service["spec"]["clusterIP"] = address
    assert as_a_template(sent(service, "a"))["spec"].get("clusterIP") == kept
