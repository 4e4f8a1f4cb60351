import pytest

from fedctl.config.evictions import evicts
from fedctl.member.cluster.controller_manager import parse_arguments

EVICTING = "--enable-no-execute-taint-eviction"


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("", False),
        ("--feature-gates=Failover=true", False),
        (EVICTING, False),
        (f"--feature-gates=Failover=true {EVICTING}", True),
        (f"{EVICTING}=true --feature-gates Failover=True,Other=false --feature-gates=Third=true", True),
        (f"--feature-gates=AllBeta=true {EVICTING}", True),
        (f"--feature-gates=AllBeta=true,Failover=false {EVICTING}", False),
        (f"--feature-gates=Failover=true {EVICTING} --enable-taint-manager=false", False),
    ],
)
def test_eviction_needs_the_gate_and_both_switches(words, expected):
    assert evicts(parse_arguments(["karmada-controller-manager", *words.split()])) is expected
