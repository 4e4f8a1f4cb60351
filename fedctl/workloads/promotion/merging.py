"""From the members' copies of one object to a template, and to the overriders that give each copy back."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jsonpointer

from fedctl.base.objects import Obj, Ref, dig
from fedctl.workloads import bindings
from fedctl.workloads.images import Image
from fedctl.workloads.inventory import replicas_of, with_replicas
from fedctl.workloads.promotion.policies import placement_for
from fedctl.workloads.templates import RETAINS_REPLICAS, SECTIONS, as_a_template, content_of

_SETS = ("data", "binaryData", "annotations", "nodeSelector", "env")
"""Any part of one of these is valid. Of other fields that differ, the template has the first member's."""
_USUAL_FAMILIES = {"ipFamilies": ["IPv4"], "ipFamilyPolicy": "SingleStack"}


class Merged(NamedTuple):
    template: Obj
    placement: Obj
    overriders: dict[str, Obj]
    """Only for the members that need any."""


def paths_in(overriders: Obj) -> list[str]:
    images = (entry["predicate"]["path"] for entry in overriders.get("imageOverrider", []))
    return [*images, *(entry["path"] for entry in overriders.get("plaintext", []))]


def _by_name(value: Any) -> dict[str, Obj] | None:
    """None unless it is a list of entries with distinct names."""
    if not (isinstance(value, list) and all(isinstance(dig(entry, "name"), str) for entry in value)):
        return None
    named = {entry["name"]: entry for entry in value}
    return named if len(named) == len(value) else None


def _shared(values: Sequence[Any], field: str = "") -> Any:
    first, named = values[0], list(map(_by_name, values))
    if all(isinstance(value, dict) for value in values):
        everywhere = {key for key in first if all(key in value for value in values)}
        found = {
            key: _shared([value[key] for value in values], key) if key in everywhere else first[key]
            for key in first
            if key in everywhere or not (field in _SETS or key in _SETS)
        }
        # A server drops an empty one, and then an override could not add to it.
        return {
            key: value for key, value in found.items() if value or key not in _SETS or value == first[key]
        }
    if not all(named):
        return first
    lists = [entry or {} for entry in named]
    return [
        _shared([own[name] for own in lists]) if is_everywhere else entry
        for name, entry in lists[0].items()
        if (is_everywhere := all(name in own for own in lists)) or field not in _SETS
    ]


def _step(operator: str, path: Sequence[str | int], *value: Any) -> Obj:
    pointer = jsonpointer.JsonPointer.from_parts(list(map(str, path))).path
    return {"path": pointer, "operator": operator} | ({"value": value[0]} if value else {})


def _steps(base: Any, own: Any, path: tuple[str | int, ...] = ()) -> Iterator[Obj]:
    """As small as can be, so that an edit of the rest of the template still reaches this member."""
    ours, theirs = _by_name(base), _by_name(own)
    if isinstance(base, dict) and isinstance(own, dict):
        yield from (_step("remove", (*path, key)) for key in base if key not in own)
        for key, value in own.items():
            yield from (
                _steps(base[key], value, (*path, key)) if key in base else [_step("add", (*path, key), value)]
            )
    elif (
        ours
        and theirs
        and [name for name in ours if name in theirs] == [name for name in theirs if name in ours]
    ):
        # Each index counts in the list as it is at that step.
        for index, name in enumerate(ours):
            yield from _steps(ours[name], theirs[name], (*path, index)) if name in theirs else ()
        yield from reversed(
            [_step("remove", (*path, at)) for at, name in enumerate(ours) if name not in theirs]
        )
        yield from (
            _step("add", (*path, at), theirs[name]) for at, name in enumerate(theirs) if name not in ours
        )
    elif isinstance(base, list) and isinstance(own, list) and len(base) == len(own) and not (ours or theirs):
        for index, pair in enumerate(zip(base, own, strict=True)):
            yield from _steps(*pair, (*path, index))
    elif base != own or type(base) is not type(own):
        yield _step("replace", path, own)


def _of_the_registry(step: Obj, base: Obj) -> Obj | None:
    """If only an image's registry differs, a new tag in the template should reach every member."""
    if not (
        step["operator"] == "replace" and step["path"].endswith("/image") and isinstance(step["value"], str)
    ):
        return None
    registry, ours = Image.of(step["value"]).registry, jsonpointer.resolve_pointer(base, step["path"])
    if not isinstance(ours, str) or str(Image.of(ours)._replace(registry=registry)) != step["value"]:
        return None
    change = {"operator": "replace", "value": registry} if registry else {"operator": "remove"}
    return {"predicate": {"path": step["path"]}, "component": "Registry", **change}


def _overriders(base: Obj, own: Obj, *, is_a_service: bool) -> Obj:
    steps = list(_steps(base, own))
    ports = dig(own, "spec", "ports", default=[]) if is_a_service else []
    if dig(base, "spec", "type") in ("NodePort", "LoadBalancer") and any(
        "nodePort" not in port for port in ports
    ):
        # The control plane gives the template node ports, which this member must not get.
        steps = [step for step in steps if not step["path"].startswith("/spec/ports")]
        steps.append(_step("add", ("spec", "ports"), ports))
    pairs = [(step, _of_the_registry(step, base)) for step in steps]
    found = {
        "imageOverrider": [image for _, image in pairs if image],
        "plaintext": [step for step, image in pairs if not image],
    }
    return {key: entries for key, entries in found.items() if entries}


def _for_any_network(content: Obj) -> Obj:
    """A node port may be taken in the control plane, and that may lack one of the member's IP families."""
    spec = dict(content["spec"])
    if "ports" in spec:
        spec["ports"] = [
            {key: value for key, value in port.items() if key != "nodePort"} for port in spec["ports"]
        ]
    if not _USUAL_FAMILIES.items() <= {key: spec.get(key) for key in _USUAL_FAMILIES}.items():
        spec = {key: value for key, value in spec.items() if key not in _USUAL_FAMILIES}
    return content | {"spec": spec}


def _metadata(templates: Sequence[Obj], labels: Obj) -> Obj:
    """Karmada leaves a member's other labels and annotations as they are."""
    first = templates[0]["metadata"]
    sections = {
        section: {
            key: value
            for key, value in first.get(section, {}).items()
            if all(dig(obj, "metadata", section, key) == value for obj in templates)
        }
        for section in SECTIONS
    }
    sections["labels"] |= labels
    return {key: value for key, value in (first | sections).items() if value}


def merged(copies: Mapping[str, Obj], *, is_autoscaled: bool = False) -> Merged:
    templates = {member: as_a_template(live) for member, live in sorted(copies.items())}
    first = next(iter(templates.values()))
    ref, replicas = Ref.of(first), {member: replicas_of(obj) or 0 for member, obj in templates.items()}
    can_divide = ref.group == "apps" and ref.kind in bindings.COUNTS_READY_REPLICAS and all(replicas.values())
    placement = placement_for(replicas if can_divide and not is_autoscaled else dict.fromkeys(replicas))
    if is_autoscaled or "replicaScheduling" in placement:
        count = max(1, *replicas.values()) if is_autoscaled else sum(replicas.values())
        templates = {member: with_replicas(obj, count) for member, obj in templates.items()}
    contents = {member: content_of(obj) for member, obj in templates.items()}
    is_a_service = ref[:2] == ("v1", "Service")
    base = _shared(list(contents.values()))
    base = _for_any_network(base) if is_a_service else base
    if ref.group == "apps" and replicas_of(base) == 0:
        # Karmada may send a template of no replicas to no member.
        base = with_replicas(base, max(1, *replicas.values()))
    metadata = _metadata(list(templates.values()), {RETAINS_REPLICAS: "true"} if is_autoscaled else {})
    return Merged(
        {"apiVersion": ref.api_version, "kind": ref.kind, "metadata": metadata, **base},
        placement,
        {
            member: found
            for member, own in contents.items()
            if (found := _overriders(base, own, is_a_service=is_a_service))
        },
    )
