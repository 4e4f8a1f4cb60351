"""Settings that an API server accepts, and with which the container then cannot run."""

import re
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction

from fedctl.config.components import API_SERVER, ETCD, Component
from fedctl.config.load.pod_rules import Faults
from fedctl.config.models.member import Agent
from fedctl.config.models.pod import Resources
from fedctl.config.models.quantities import amount
from fedctl.config.models.workload import SecurityContext, Workload

_MEBIBYTE = 2**20
# Well below what the components use (docs/reference/resource-use.md), so that only a limit that cannot work is refused.
_LEAST_MEMORY = 6 * _MEBIBYTE
_LEAST_FOR_API_SERVER = {"memory": "192Mi", "cpu": "10m"}
_MORE_CPUS_THAN_ANY_NODE = 10**6
_LONGEST_WORD = 128 * 2**10
"""Linux starts no program with an argument or a variable of this many bytes."""
_ETCD_ARGUMENTS = (
    *("name", "data-dir", "snapshot-count", "advertise-client-urls", "initial-advertise-peer-urls"),
    *("listen-client-urls", "listen-peer-urls", "listen-metrics-urls"),
    *("initial-cluster", "initial-cluster-state", "initial-cluster-token"),
    *("client-cert-auth", "trusted-ca-file", "cert-file", "key-file"),
    *("peer-client-cert-auth", "peer-trusted-ca-file", "peer-cert-file", "peer-key-file"),
)


def _amount(quantity: str | None) -> Fraction:
    """Zero where there is nothing to judge. To the kubelet, a limit of zero is none."""
    return (amount(quantity) if quantity else None) or Fraction(0)


def _too_many_cpus(name: str, quantity: str) -> str:
    if name == "cpu" and _amount(quantity) >= _MORE_CPUS_THAN_ANY_NODE:
        return f"{quantity} is more CPUs than any node has; use a number such as 2, or 500m for half a CPU"
    return ""


def limit_fault(component: Component, name: str, quantity: str) -> str:
    least = {"memory": _LEAST_MEMORY, "ephemeral-storage": 4096}.get(name, 0)
    if 0 < _amount(quantity) < least:
        return (
            f"{quantity} is too little for any container; use a size such as 512Mi or 2Gi "
            "(a bare number is bytes, and m is thousandths of a byte)"
        )
    if component is API_SERVER and 0 < _amount(quantity) < _amount(_LEAST_FOR_API_SERVER.get(name)):
        usual = "1Gi" if name == "memory" else "1"
        return f"{component.name} cannot start with a {name} limit of {quantity}; use {usual} or more"
    return _too_many_cpus(name, quantity)


def tight_memory(resources: Resources, limits: Mapping[str, str]) -> Iterator[str]:
    """A warning, for an API server that would start and then run out of memory at work."""
    limit = {**limits, **resources.limits}.get("memory")
    if 0 < _amount(limit) < 512 * _MEBIBYTE:
        yield f"{API_SERVER.name} is likely to be killed at a memory limit of {limit}; allow it 1Gi or more"


def of_resources(component: Component, resources: Resources) -> Faults:
    for name, quantity in resources.limits.items():
        if fault := limit_fault(component, name, quantity):
            yield ("resources", "limits", name), fault
    for name, quantity in resources.requests.items():
        if fault := _too_many_cpus(name, quantity):
            yield ("resources", "requests", name), fault


def of_shared_limits(component: Component, resources: Resources, limits: Mapping[str, str]) -> Faults:
    """`limits` apply where the component has none of its own."""
    for name, quantity in limits.items():
        if name in resources.limits:
            continue
        request = resources.requests.get(name)
        if fault := limit_fault(component, name, quantity):
            yield (name,), fault
        elif amount(quantity) is not None and _amount(request) > _amount(quantity):
            yield (
                (name,),
                f"{quantity} is below the {name} request of {component.name}; use {request} or more",
            )


def _too_long(word: str) -> Iterator[str]:
    if len(word.encode()) >= _LONGEST_WORD:
        yield f"Linux limits this to {_LONGEST_WORD // 2**10} KiB; put the text in a file, with extraMounts"


def _variable_faults(name: str, value: str, shadowed: Iterable[str]) -> Iterator[str]:
    yield from _too_long(f"{name}={value}")
    if (
        name == "GOMEMLIMIT"
        and "$(" not in value
        and not re.fullmatch(r"(off|\+?[0-9]+(([KMGT]i)?B)?)?", value)
    ):
        yield "Go programs take GOMEMLIMIT only as a whole number of B, KiB, MiB, GiB or TiB, such as 900MiB"
    for argument in shadowed:
        if name == f"ETCD_{argument.upper().replace('-', '_')}":
            yield f"etcd exits if it has both {name} and --{argument}; set the value in extraArgs only"


def of_process(component: Component, settings: Workload | Agent) -> Faults:
    for argument in settings.extra_args:
        for fault in _too_long(f"--{argument.name}={argument.value}"):
            yield ("extraArgs",), f"--{argument.name}: {fault}"
    shadowed = {*_ETCD_ARGUMENTS, *(entry.name for entry in settings.extra_args)} if component is ETCD else ()
    last = {variable.name: (index, variable) for index, variable in enumerate(settings.env)}
    for index, variable in last.values():
        value = "" if variable.value_from else variable.value
        yield from ((("env", index), fault) for fault in _variable_faults(variable.name, value, shadowed))
    # Kubernetes' images have their binaries there.
    program = component.program if "/" in component.program else f"/usr/local/bin/{component.program}"
    for index, mount in enumerate(settings.extra_mounts):
        hides = program.startswith(mount.mount_path.rstrip("/") + "/")
        if hides and mount.source.keys() & {"secret", "configMap", "projected", "downwardAPI"}:
            yield ("extraMounts", index, "mountPath"), f"this would hide the binary {program}"
    if (system := settings.node_selector.get("kubernetes.io/os", "linux")) != "linux":
        yield ("nodeSelector", "kubernetes.io/os"), f"the images run only on linux, not on {system!r}"


def of_user(context: SecurityContext, *, is_root_by_default: bool) -> Faults:
    is_root = context.run_as_user == 0 if "run_as_user" in context.model_fields_set else is_root_by_default
    if is_root and context.run_as_non_root:
        why = "runAsUser is 0" if context.run_as_user == 0 else "etcd on a hostPath runs as root"
        yield (
            ("securityContext", "runAsNonRoot"),
            f"{why}, so the kubelet would refuse to start it; remove this",
        )
