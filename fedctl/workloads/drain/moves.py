"""The moves that fedctl makes itself."""

from dataclasses import dataclass, replace
from typing import Literal

from fedctl.base.objects import Obj, Ref
from fedctl.kube.discovery import is_container
from fedctl.workloads import bindings
from fedctl.workloads.bindings import Shares
from fedctl.workloads.pods import pod_spec_of

Role = Literal["workload", "supporting", "dependency", "container"]
"""A workload may run Pods, which may need any supporting object. A dependency follows the workloads that name it.
A container is a namespace or a CRD, with which the member's own objects would be deleted."""


@dataclass(frozen=True)
class Move:
    binding: Obj
    role: Role
    before: Shares
    after: Shares
    to_write: Obj | None = None
    """The binding with the move begun. None if it stays, or has begun already."""
    reason: str = ""
    """Why it stays."""
    next_step: str = ""

    @property
    def ref(self) -> Ref:
        return bindings.object_of(self.binding)

    @property
    def leaves(self) -> list[str]:
        return [name for name in self.before if name not in self.after]

    @property
    def result(self) -> str:
        return "left" if self.role == "container" else "stays" if self.reason else "moves"

    @property
    def shift(self) -> str:
        return f"{bindings.shares_text(self.before)} -> {bindings.shares_text(self.after)}"

    def staying(self, reason: str, next_step: str = "") -> "Move":
        return replace(self, after=self.before, to_write=None, reason=reason, next_step=next_step)


def role_of(binding: Obj, template: Obj | None) -> Role:
    ref = bindings.object_of(binding)
    if is_container(ref):
        return "container"
    runs_pods = bindings.has_replicas(binding) or pod_spec_of(template) or bindings.is_custom(ref)
    return "workload" if runs_pods else "supporting"
