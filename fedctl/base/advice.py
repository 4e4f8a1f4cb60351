"""The commands that a message advises. In its short form, one could reach another control plane."""

from typing import Literal, NamedTuple

from fedctl.base import invocation

Aim = Literal["host", "control plane", "kubeconfig"]
"""The last is whichever cluster the user's --kubeconfig names."""


class Suggestion(NamedTuple):
    program: Literal["fedctl", "kubectl"]
    words: str
    """As a shell takes them, without the flags that choose the cluster."""
    aim: Aim = "host"
    """For kubectl. fedctl's own commands each say which cluster they take."""

    def __str__(self) -> str:
        spell = invocation.current().spell
        return spell(self) if spell else f"{self.program} {self.words}"


def advised(*words: str) -> str:
    """A fedctl command, for the control plane that the running one works on."""
    return str(Suggestion("fedctl", " ".join(filter(None, words))))


def advised_kubectl(words: str, aim: Aim = "host") -> str:
    return str(Suggestion("kubectl", words, aim))


def in_the_control_plane(kubectl_words: str) -> str:
    return f"in the control plane: {advised_kubectl(kubectl_words, 'control plane')}"
