"""Whether karmada-controller-manager evicts workloads from a member that has a NoExecute taint."""

import re

from fedctl.config.components import CONTROLLER_MANAGER
from fedctl.config.load.argument_rules import Given
from fedctl.config.models.config import Config
from fedctl.config.models.pod import Argument

FOR_FAILOVER = {"feature-gates": "Failover=true", "enable-no-execute-taint-eviction": "true"}


def _is_true(value: str) -> bool:
    return bool(re.fullmatch("1|t|true", value.strip(), re.IGNORECASE))


def has_gate(given: Given, gate: str, group: str) -> bool:
    """For a feature gate that is off by default. `group` is AllAlpha or AllBeta."""
    entries = (entry.partition("=") for entry in given.items("feature-gates"))
    gates = {name.strip(): value for name, _, value in entries}
    return _is_true(gates.get(gate, gates.get(group, "false")))


def evicts(given: Given) -> bool:
    return (
        has_gate(given, "Failover", "AllBeta")
        and _is_true(given.last("enable-no-execute-taint-eviction", "false"))
        and _is_true(given.last("enable-taint-manager", "true"))
    )


def evicts_under(config: Config) -> bool:
    implied = FOR_FAILOVER if config.failover == "automatic" else {}
    arguments = [Argument(name=name, value=value) for name, value in implied.items()]
    return evicts(Given([*arguments, *config.workload(CONTROLLER_MANAGER).extra_args]))


def evicts_more(before: Config, after: Config) -> bool:
    is_newly_automatic = (before.failover, after.failover) == ("manual", "automatic")
    return evicts_under(after) and (is_newly_automatic or not evicts_under(before))
