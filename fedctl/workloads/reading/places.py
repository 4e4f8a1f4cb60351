"""The clusters that a read goes to, and which kind a word means in each."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError, InputError
from fedctl.base.objects import Obj
from fedctl.base.parallel import map_at_once
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.kube.kinds import Kind, Kinds, UnknownKindError
from fedctl.member.cluster import lookup
from fedctl.member.cluster.proxy import ask_each, failure_text

CONTROL_PLANE = "Karmada"
"""As karmadactl calls it. No member's name has a capital."""

Result = TypeVar("Result")


class Answers(NamedTuple, Generic[Result]):
    results: dict[str, Result]
    failures: dict[str, FedctlError]

    @property
    def unanswered(self) -> dict[str, FedctlError]:
        return {name: error for name, error in self.failures.items() if not isinstance(error, InputError)}

    def raise_failures(self) -> None:
        """An unknown kind is a mistake only if no cluster knows it."""
        failed = self.unanswered
        for error in self.failures.values():
            is_excused = isinstance(error, UnknownKindError) and (self.results or failed)
            if isinstance(error, InputError) and not is_excused:
                raise error
        if failed:
            is_denied = all(isinstance(error, ApiError) and error.status == 403 for error in failed.values())
            raise FedctlError(
                f"{len(failed)} of {len(self.failures) + len(self.results)} members did not answer, or refused:",
                details=[f"- {name}: {failure_text(error)}" for name, error in failed.items()],
                next_step=(
                    "the member must let Karmada impersonate your user and each of your groups, "
                    "and give them the permission"
                )
                if is_denied
                else (
                    "see which are Ready; a pull member also needs an endpoint that "
                    f"the control plane can reach: {advised('members list')}"
                ),
            )


class Places:
    def __init__(
        self, plane: Cluster, names: Sequence[str] | None, seconds: float, *, with_control_plane: bool = False
    ) -> None:
        """`names` is None for all members. `seconds` limits each request to one."""
        self.plane, self.seconds, self._with_control_plane = plane, seconds, with_control_plane

        def members() -> list[Obj]:
            return lookup.list_members(plane) if names is None else lookup.find_members(plane, names)

        reads: tuple[Callable[[], Any], ...] = (members, lambda: Kinds.of(plane))
        found, kinds = map_at_once(lambda read: read(), reads)
        self.members: list[Obj] = found
        self._kinds: Kinds = kinds
        self._kinds_of = functools.cache(Kinds.of)

    def __len__(self) -> int:
        return len(self.members) + self._with_control_plane

    def with_kinds(self, cluster: Cluster, word: str, read: Callable[[Kind], Result]) -> list[Result]:
        """A member is asked what it serves only if the control plane's idea of it fails."""
        if cluster is self.plane:
            return list(map(read, self._kinds.named_or_in_category(word)))
        with contextlib.suppress(UnknownKindError):
            return list(map(read, self._kinds.named_or_in_category(word)))
        return list(map(read, self._kinds_of(cluster).named_or_in_category(word)))

    def ask(self, ask: Callable[[str, Cluster], Result], *, all_at_once: bool = False) -> Answers[Result]:
        def of_the_control_plane() -> dict[str, Result | FedctlError]:
            try:
                return {CONTROL_PLANE: ask(CONTROL_PLANE, self.plane)} if self._with_control_plane else {}
            except UnknownKindError as error:
                return {CONTROL_PLANE: error}

        def of_the_members() -> dict[str, Result | FedctlError]:
            return ask_each(
                self.plane,
                self.members,
                lambda member: ask(member.member, member),
                self.seconds,
                all_at_once=all_at_once,
            )

        first, second = map_at_once(lambda part: part(), (of_the_control_plane, of_the_members))
        outcomes = first | second
        return Answers(
            {name: outcome for name, outcome in outcomes.items() if not isinstance(outcome, FedctlError)},
            {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, FedctlError)},
        )


def fetch(cluster: Cluster, kind: Kind, path: str, **options: Any) -> Obj | None:
    """None if that object does not exist. A path that does not exist means that the cluster lacks the kind."""
    try:
        found: Obj = cluster.request("GET", path, action=f"get {kind.plural}", **options).json()
    except ApiError as error:
        if error.status != 404:
            raise
        if '" not found' in error.message:
            return None
        raise UnknownKindError(
            f"the {cluster.name} does not serve {kind.kind} in {kind.api_version}"
        ) from None
    return found
