"""Adding the kubeconfig, context and namespace in use to a command that fedctl advises."""

import os
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from fedctl.base import invocation
from fedctl.base.advice import Suggestion
from fedctl.base.files import user_path

MEMBER_FLAGS = ("--cluster-kubeconfig", "--cluster-context", "--cluster-namespace")
DIRECT: dict[str, Collection[str]] = {
    **dict.fromkeys(("verify", "cordon", "uncordon", "taint", "why", "get", "logs"), ()),
    **dict.fromkeys(("preview", "token", "orphans", "members list", "members apply"), ()),
    **dict.fromkeys(("drain", "members renew", "promote", "demote"), MEMBER_FLAGS[:2]),
    **dict.fromkeys(("join", "unjoin", "unregister"), MEMBER_FLAGS),
    "invite": MEMBER_FLAGS[2:],
}
"""The commands whose --kubeconfig may be the control plane's own, each with the flags that it has for a member."""
_SPELLINGS = {"-n": "--namespace", "--kubeconfig": "--karmada-config"}


def member_flags_of(command: str) -> Collection[str] | None:
    """None for a command that needs the host."""
    words = command.split()
    return DIRECT.get(" ".join(words[:2]), DIRECT.get(words[0]))


def _spelt(flags: Mapping[str, str]) -> str:
    return "".join(f" {flag} {shlex.quote(value)}" for flag, value in flags.items() if value)


@dataclass(frozen=True)
class Adviser:
    name: str
    """Of the running command."""
    given: Mapping[str, str]
    """The flags that the user typed, under each of their spellings."""

    def spell(self, suggestion: Suggestion) -> str:
        if suggestion.program == "kubectl":
            return f"{self._kubectl(suggestion)} {suggestion.words}"
        stated = {word.partition("=")[0] for word in suggestion.words.split()}
        stated |= {flag for flag, other in _SPELLINGS.items() if other in stated}
        # If the advice is to use another kubeconfig, our context and namespace do not apply.
        lacking = {
            flag: value
            for flag, value in self._flags_for(suggestion.words).items()
            if flag not in stated and (flag in MEMBER_FLAGS or "--kubeconfig" not in stated)
        }
        return f"fedctl {suggestion.words}{_spelt(lacking)}"

    @property
    def _is_direct(self) -> bool:
        return member_flags_of(self.name) is not None

    def _cluster(self) -> dict[str, str]:
        run = invocation.current()
        kubeconfig = run.kubeconfig or self._kubeconfig_from_environment()
        # In quotes, a tilde means nothing to the shell or to kubectl.
        return {"--kubeconfig": kubeconfig and str(user_path(kubeconfig)), "--context": run.context}

    def _kubeconfig_from_environment(self) -> str:
        """The variable may have been set for this one command. No flag can name a list of files."""
        value = os.environ.get("KUBECONFIG", "")
        is_the_members = self.name == "unregister" and invocation.current().namespace is None
        return value if os.pathsep not in value and not is_the_members else ""

    def _kubectl(self, suggestion: Suggestion) -> str:
        namespace = invocation.current().namespace
        if suggestion.aim == "control plane" and namespace is not None:
            # With the host's kubeconfig, plain kubectl would act on the host's object of the same name.
            printing = f"fedctl kubeconfig{_spelt(self._cluster() | {'-n': namespace})}"
            if suggestion.words.startswith("edit "):  # An editor needs standard input for the terminal.
                return f"kubectl --kubeconfig <({printing})"
            return f"{printing} | kubectl --kubeconfig /dev/stdin"
        reaches_a_member = self.name == "members apply" or any(
            flag.startswith(("--cluster-", "--member-")) and flag.endswith(("-kubeconfig", "-context"))
            for flag in self.given
        )
        is_another = {"host": self._is_direct, "kubeconfig": reaches_a_member}.get(suggestion.aim)
        return "kubectl" if is_another else f"kubectl{_spelt(self._cluster())}"

    def _flags_for(self, words: str) -> dict[str, str]:
        run, name, for_a_member = invocation.current(), words.split()[0], member_flags_of(words)
        member = {flag: self.given.get(flag, "") for flag in for_a_member or ()}
        agent = {"-n": self.given.get("--namespace", "")}
        if self.name == "register":
            # Here, --kubeconfig, --context and --namespace are the member's.
            if name == "register":
                return {MEMBER_FLAGS[2]: self.given.get(MEMBER_FLAGS[2], "")} | self._cluster() | agent
            member |= {
                key: value
                for flag, value in self._cluster().items()
                if (key := f"--cluster-{flag[2:]}") in member
            }
            return member | (agent if name == "unregister" else {})
        if name == "register":
            return {}
        if for_a_member is not None:
            flag = "-n" if name == "verify" else "--karmada-namespace"
            own = agent if name == self.name == "unregister" else {}
            return self._cluster() | {flag: run.namespace or ""} | member | own
        if run.namespace is None and self._is_direct:
            # The advised command needs the host, and the user named the control plane itself.
            return {}
        return self._cluster() | {"-n": self.given.get("-n", "") if run.namespace is None else run.namespace}
