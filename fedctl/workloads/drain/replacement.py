"""Whether the new copies of an object are ready, so that the old one may go."""

import time

from fedctl.base.objects import Obj, Ref, dig, holds
from fedctl.base.text import counted
from fedctl.kube.client import Cluster
from fedctl.manifests.member import execution_space
from fedctl.member.cluster import works
from fedctl.member.cluster.lookup import cluster_ref
from fedctl.workloads import bindings
from fedctl.workloads.drain import marks

_SETTLING_SECONDS = 15


class Replacements:
    """Karmada's own test is not enough: a member whose share has grown is still Healthy with its old share."""

    def __init__(self, plane: Cluster, member: str) -> None:
        self._plane, self._member = plane, member
        self._is_ready: dict[str, bool] = {}
        self._overridden: dict[tuple[Ref, str], int | None] = {}
        self._healthy_since: dict[tuple[Ref, str], float] = {}

    def look_again(self) -> None:
        self._is_ready = {}

    def is_ready(self, name: str) -> bool:
        if name not in self._is_ready:
            self._is_ready[name] = holds(self._plane.get(cluster_ref(name)), "Ready")
        return self._is_ready[name]

    def _replicas_by_override(self, binding: Obj, name: str) -> int | None:
        if (key := (Ref.of(binding), name)) not in self._overridden:
            self._overridden[key] = None
            for work in self._plane.list(
                works.WORKS._replace(namespace=execution_space(name)), labels=bindings.id_selector(binding)
            ):
                if any(
                    '"/spec/replicas"' in text
                    for text in dig(work, "metadata", "annotations", default={}).values()
                ):
                    self._overridden[key] = dig(works.manifests_of(work)[0], "spec", "replicas")
        return self._overridden[key]

    def _lack_on(self, binding: Obj, name: str, share: int, earlier: int | None) -> str:
        status, key = bindings.statuses_of(binding).get(name, {}), (Ref.of(binding), name)
        ready = dig(status, "status", "readyReplicas", default=0)
        is_counted = share and (bindings.object_of(binding).kind in bindings.COUNTS_READY_REPLICAS or ready)
        if not status.get("applied"):
            return f"it is not applied on {name}" + (
                f": {status['appliedMessage']}" if status.get("appliedMessage") else " yet"
            )
        if is_counted and ready < share:
            overridden = self._replicas_by_override(binding, name)
            if ready < (wanted := share if overridden is None else overridden):
                return f"{ready} of {counted(wanted, 'replica')} ready on {name}"
        if status.get("health") != "Healthy":
            self._healthy_since.pop(key, None)
            return f"it is not healthy on {name}"
        has_grown_unseen = not is_counted and earlier is not None and share > earlier
        if (
            has_grown_unseen
            and time.monotonic() - self._healthy_since.setdefault(key, time.monotonic()) < _SETTLING_SECONDS
        ):
            return f"it must stay healthy on {name} for {_SETTLING_SECONDS} s, since it reports no ready replicas"
        return "" if self.is_ready(name) else f"{name} is not Ready, so its status is out of date"

    def lack_ahead(self, binding: Obj) -> str:
        """Empty once every copy that was sent ahead is ready."""
        ahead = bindings.sent_ahead(binding)
        return next(
            filter(None, (self._lack_on(binding, name, share, None) for name, share in ahead.items())), ""
        )

    def lack(self, binding: Obj) -> str:
        """Empty once every share is served; of full copies, every new one and at least one."""
        shares, before = bindings.shares_of(binding), marks.before_of(binding, self._member).shares
        is_short = bindings.is_divided(binding) and sum(shares.values()) != binding["spec"].get("replicas", 0)
        if not (bindings.is_decided(binding) and shares) or is_short:
            return "the scheduler has not placed it yet"
        needed = [name for name in shares if bindings.is_divided(binding) or name not in before]
        lacks = (self._lack_on(binding, name, shares[name], before.get(name)) for name in needed or shares)
        if needed:
            return next(filter(None, lacks), "")
        first = next(lacks)
        return first if first and all(lacks) else ""
