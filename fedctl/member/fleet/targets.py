"""From a fleet file to the clusters that it means, with all that is wrong found before anything is changed."""

import contextlib
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace

from fedctl.base import journal
from fedctl.base.errors import FedctlError, InputError
from fedctl.base.parallel import map_at_once
from fedctl.config.load.file import Document
from fedctl.config.load.validation import MOST_PROBLEMS
from fedctl.config.models.fleet import Entry, read_fleet
from fedctl.config.models.member import Member
from fedctl.kube.auth.kubeconfig import Kubeconfigs
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.member.cluster import membership

_KEPT_CONNECTIONS = 128
"""Half the files that macOS lets a process open."""


@dataclass(frozen=True)
class Candidate:
    member: Member
    place: str
    target: Target
    kept: list[Cluster] = field(default_factory=list, compare=False, repr=False)
    """A connection that is open already. A second would cost a handshake, and perhaps a credential plugin's run."""

    def connect(self) -> Cluster:
        return self.kept.pop() if self.kept else Cluster(self.target, f"member {self.member.name}")


def _candidate(entry: Entry, kubeconfigs: Kubeconfigs) -> Candidate:
    member = entry.member
    target = kubeconfigs.target(member.kubeconfig or None, member.context or None)
    if member.mode == "Push" and not (member.endpoint or target.server.startswith("https://")):
        raise InputError(f"the control plane would send its token in the clear to {target.server}")
    return Candidate(member, entry.place, target)


def at_most(problems: list[str], limit: int = MOST_PROBLEMS) -> list[str]:
    more = len(problems) - limit
    return [*problems[:limit], f"and {more:,} more"] if more > 0 else problems


def _twins(keyed: Iterable[tuple[Hashable, Candidate]], what: str) -> list[str]:
    first: dict[Hashable, Candidate] = {}
    return [
        f"{candidate.place}: {candidate.member.name} {what} {first[key].member.name}"
        for key, candidate in keyed
        if first.setdefault(key, candidate) is not candidate
    ]


def load_candidates(document: Document) -> list[Candidate]:
    """All that can be checked without a cluster."""
    problems: list[str] = []
    candidates, kubeconfigs = [], Kubeconfigs()
    for entry in read_fleet(document, problems):
        if len(problems) >= MOST_PROBLEMS:
            problems.append(f"{entry.place}: this entry and those after it were not checked")
            break
        try:
            candidates.append(_candidate(entry, kubeconfigs))
        except FedctlError as error:
            problems.append(f"{entry.place}: {'; '.join([error.cause, *error.details])}")
    # An address alone proves nothing: a gateway may tell clusters apart by the credentials.
    ways_in = ((replace(c.target, context="", cluster_name="", namespace=""), c) for c in candidates)
    twins = _twins(ways_in, "is the same cluster as")
    with_endpoint = (c for c in candidates if c.member.mode == "Push" and c.member.endpoint)
    twins += _twins(
        (((c.member.endpoint, c.member.proxy), c) for c in with_endpoint), "has the same endpoint as"
    )
    problems += at_most(twins, max(MOST_PROBLEMS - len(problems), 1))
    if problems:
        raise InputError.of(list(dict.fromkeys(problems)))
    return candidates


def _identity(candidate: Candidate, *, keep: bool) -> str | FedctlError:
    try:
        with journal.keeping(), contextlib.ExitStack() as closing:
            identity = membership.identity_of(cluster := closing.enter_context(candidate.connect()))
            if keep:
                closing.pop_all()
                candidate.kept.append(cluster)
            return identity
    except FedctlError as error:
        return error


def call_on(candidates: list[Candidate], parallel: int) -> dict[str, FedctlError]:
    """Refuse two entries that lead to one cluster. The result says, by name, why some did not answer."""
    identities = map_at_once(
        lambda entry: _identity(entry[1], keep=entry[0] < _KEPT_CONNECTIONS), enumerate(candidates), parallel
    )
    answers = list(zip(identities, candidates, strict=True))
    if twins := _twins((pair for pair in answers if isinstance(pair[0], str)), "is the same cluster as"):
        raise InputError.of(at_most(twins))
    return {c.member.name: answer for answer, c in answers if isinstance(answer, FedctlError)}
