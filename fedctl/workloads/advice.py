"""The commands that a fix names."""

import json
import shlex
from datetime import UTC, datetime, timedelta

from fedctl.base.advice import advised, in_the_control_plane
from fedctl.base.objects import Obj, Ref, dig

_BUILT_IN_GROUPS = ("", "apps", "batch", "policy.karmada.io", "work.karmada.io")


def kind_word(ref: Ref) -> str:
    group = ref.api_version.rpartition("/")[0]
    return ref.kind.lower() + ("" if group in _BUILT_IN_GROUPS else f".{group}")


def naming(ref: Ref) -> str:
    name = f"{kind_word(ref)}/{ref.name}" if ref.name else kind_word(ref)
    return shlex.join([name, *(("-n", ref.namespace) if ref.namespace else ())])


def kubectl(verb: str, ref: Ref, *words: str) -> str:
    return in_the_control_plane(f"{verb} {naming(ref)} {shlex.join(words)}".rstrip())


def change_object(ref: Ref) -> str:
    """Any change makes Karmada look at an object at once, where it may otherwise back off for 16 minutes."""
    return (
        f"change the object; {kubectl('annotate', ref, f'fedctl.io/activated={timestamp()}', '--overwrite')}"
    )


def edit(what: str, ref: Ref | None) -> str:
    return f"{what}; {kubectl('edit', ref)}" if ref else what


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def patch_spec(what: str, ref: Ref, spec: Obj) -> str:
    return f"{what}; {kubectl('patch', ref, '--type=merge', '-p', _compact({'spec': spec}))}"


def correct_selector(policy: Ref, index: int, field: str, value: str) -> str:
    change = [{"op": "replace", "path": f"/spec/resourceSelectors/{index}/{field}", "value": value}]
    return f"correct the selector; {kubectl('patch', policy, '--type=json', '-p', _compact(change))}"


def timestamp(moment: datetime | None = None) -> str:
    return f"{moment or datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"


def rescheduling(binding: Obj) -> Obj:
    """What a WorkloadRebalancer would set. It must come after the last decision, whatever this clock says."""
    last = dig(binding, "status", "lastScheduledTime")
    after_it = timestamp(datetime.fromisoformat(last) + timedelta(seconds=1)) if last else ""
    return {"rescheduleTriggeredAt": max(timestamp(), after_it)}


def why(ref: Ref, member: str = "") -> str:
    return advised("why", naming(ref), member and f"--member {member}")


def check_controllers() -> str:
    return f"if this lasts, check the control plane with its host's kubeconfig: {advised('status')}"
