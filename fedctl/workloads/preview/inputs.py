"""Each manifest beside the object that the control plane has, and would have."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple

from fedctl.base.changes import contains
from fedctl.base.errors import InputError, nearest
from fedctl.base.objects import Obj, Ref, dig
from fedctl.base.parallel import map_at_once
from fedctl.config.load.validation import MOST_PROBLEMS
from fedctl.kube.client import Cluster
from fedctl.kube.kinds import Kind, Kinds
from fedctl.workloads.bindings import is_custom
from fedctl.workloads.forecast import claiming
from fedctl.workloads.inventory import trimmed
from fedctl.workloads.preview import webhook
from fedctl.workloads.preview.applying import applied
from fedctl.workloads.preview.files import Manifest
from fedctl.workloads.preview.schema import Schema, Schemas

_FEW = 20
"""Up to so many objects of one kind and namespace are read one by one."""


class Input(NamedTuple):
    ref: Ref
    action: Literal["created", "updated", "unchanged", "deleted", "absent"]
    after: Obj | None


def kinds_defined_by(definition: Obj) -> Iterator[tuple[Kind, Schema]]:
    spec = definition.get("spec")
    for version in dig(spec, "versions", default=[]):
        kind = Kind(
            f"{dig(spec, 'group')}/{dig(version, 'name')}",
            dig(spec, "names", "kind"),
            dig(spec, "names", "plural"),
            dig(spec, "scope") == "Namespaced",
        )
        yield kind, Schema(dig(version, "schema", "openAPIV3Schema", default={}))


def _live_objects(plane: Cluster, refs: Collection[Ref]) -> dict[Ref, Obj]:
    """With their field managers, which say what applying removes."""
    groups = defaultdict(list)
    for ref in (ref for ref in refs if ref[:2] in plane.plurals):
        groups[ref._replace(name="")].append(ref)
    reads = [ref for whole, some in groups.items() for ref in (some if len(some) <= _FEW else [whole])]
    found = map_at_once(lambda ref: [plane.get(ref)] if ref.name else plane.list(ref), reads)
    return {Ref.of(obj): obj for listed in found for obj in listed if obj}


class _Reading:
    def __init__(self, plane: Cluster, manifests: Sequence[Manifest]) -> None:
        self._kinds, self._schemas = Kinds.learnt_by(plane), Schemas(plane)
        definitions = (found.obj for found in manifests if found.obj["kind"] == "CustomResourceDefinition")
        self._new = {
            kind[:2]: (kind, schema) for obj in definitions for kind, schema in kinds_defined_by(obj)
        }
        self.problems: list[str] = []

    def _schema(self, ref: Ref) -> Schema:
        return self._new[ref[:2]][1] if ref[:2] in self._new else self._schemas.of(Ref(*ref[:2]))

    def _unknown_kind(self, ref: Ref) -> str:
        served = [kind for kind in self._kinds.served if kind.kind == ref.kind]
        guess = nearest(ref.kind, (kind.kind for kind in self._kinds.served))
        hint = (
            f"it has {ref.kind} in {served[0].api_version}"
            if served
            else guess and f"did you mean {guess!r}?"
        )
        return f"the control plane serves no {ref.kind} in {ref.api_version}" + (f"; {hint}" if hint else "")

    def located(self, manifest: Manifest, given: str, default: str) -> Manifest | None:
        """With the namespace that it goes into. None if it has a problem."""
        ref, stated = Ref.of(manifest.obj), dig(manifest.obj, "metadata", "namespace", default="")
        kind = self._new[ref[:2]][0] if ref[:2] in self._new else self._kinds.exactly(*ref[:2])
        if kind is None:
            found = [manifest.problem(("kind",), self._unknown_kind(ref))]
        elif not isinstance(stated, str):
            found = [manifest.problem(("metadata", "namespace"), "expected text")]
        elif kind.is_namespaced and stated and given not in ("", stated):
            found = [
                manifest.problem(("metadata", "namespace"), f"this is {stated}, and --namespace is {given}")
            ]
        else:
            content = {key: value for key, value in manifest.obj.items() if key != "status"}
            found = [
                manifest.problem(*entry) for entry in self._schema(ref).problems(content, is_whole=False)
            ]
        self.problems += found
        if found or kind is None:
            return None
        metadata = {key: value for key, value in manifest.obj["metadata"].items() if key != "namespace"}
        metadata |= {"namespace": stated or given or default} if kind.is_namespaced else {}
        return manifest._replace(obj=manifest.obj | {"metadata": metadata})

    def after_applying(self, manifest: Manifest, live: Obj | None) -> Input:
        ref, schema = Ref.of(manifest.obj), self._schema(Ref.of(manifest.obj))
        after = trimmed(applied(live, manifest.obj, schema))
        found = list(schema.problems(after, is_whole=True)) if is_custom(ref) else []
        if not (found or claiming.templates_in({ref: after})):
            found += webhook.refusals(after := webhook.completed(after))
        self.problems += [manifest.problem(*entry) for entry in found]
        if live is None:
            return Input(ref, "created", after)
        is_same = contains(trimmed(live), after) and contains(after, live)
        return Input(ref, "unchanged" if is_same else "updated", after)


def read_inputs(
    plane: Cluster, manifests: Sequence[Manifest], namespace: str, default_namespace: str, *, deletes: bool
) -> list[Input]:
    reading, by_ref = _Reading(plane, manifests), dict[Ref, Manifest]()
    for manifest in filter(
        None, (reading.located(found, namespace, default_namespace) for found in manifests)
    ):
        if (
            first := by_ref.setdefault(ref := Ref.of(manifest.obj), manifest)
        ).obj != manifest.obj and not deletes:
            reading.problems.append(
                manifest.problem((), f"{ref} is also in {first.document.source}, and differs")
            )
    live = _live_objects(plane, by_ref)
    if deletes:
        inputs = [Input(ref, "deleted" if ref in live else "absent", None) for ref in by_ref]
    else:
        inputs = [reading.after_applying(manifest, live.get(ref)) for ref, manifest in by_ref.items()]
    if reading.problems:
        raise InputError.of(reading.problems[:MOST_PROBLEMS])
    return inputs
