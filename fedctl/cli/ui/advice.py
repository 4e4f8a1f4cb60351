"""Adding the kubeconfig, context and namespace in use to each command that fedctl advises.

Messages name a command in its short form. Run as printed, that form could reach another control plane.
"""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fedctl.base import invocation
from fedctl.base.errors import FedctlError
from fedctl.base.files import user_path

_PROGRAM = re.compile(r"(?<![^\s`(])(fedctl|kubectl)(?= )")
# A word ends at the punctuation of the sentence around it.
_WORD = re.compile(r" (\.\.\.|(?:'[^']*'|[^\s`'(),;.:]|[,;.:](?=[^\s`]))+)")
_PROSE = frozenset({"again", "and", "first", "on", "or", "then", "to", "with"})
_KUBECTL = re.compile(
    r" (-n|annotate|apply|certificate|create|delete|describe|edit|get|label|logs|patch|taint|uncordon|version)\b"
)
# A finding and a member's failure end in their advice. Any other detail may be a log line or the user's text.
_CLOSING_ADVICE = re.compile(r"(?<=\n  )(?:Fix|Next): [^\n]*\Z")
_NEEDS_INPUT = frozenset({"backup", "invite", "join", "members apply", "restore", "unjoin", "unregister"})
_MEMBER_FLAGS = ("--cluster-kubeconfig", "--cluster-context", "--cluster-namespace")


def _options_of(command: Any) -> dict[str, Any]:
    return {
        name: entry for entry in command.params if entry.param_type_name == "option" for name in entry.opts
    }


def _spelt(flags: Mapping[str, str]) -> str:
    return "".join(f" {flag} {shlex.quote(value)}" for flag, value in flags.items() if value)


def _reaches_the_control_plane_directly(command: Any) -> bool:
    """Its --kubeconfig may be the control plane's own, where that of any other command is the host's."""
    return "--karmada-context" in _options_of(command)


@dataclass(frozen=True)
class Adviser:
    root: Any
    """The group of all commands."""
    name: str
    command: Any
    given: Mapping[str, str]
    """The flags that the user typed, under each of their spellings."""

    def complete(self, text: str, *, is_prose: bool) -> str:
        for found in reversed(list(_PROGRAM.finditer(text))):
            before, rest = text[: found.start()], text[found.end() :]
            if is_prose and not before.endswith(("`", ": ")):
                continue
            if found[1] == "kubectl" and before.endswith("in the control plane: "):
                text = f"{before}{self._kubectl_on_the_control_plane(rest)}{rest}"
                continue
            if found[1] == "kubectl":
                length, flags = 0, self._for_kubectl(before, rest)
            else:
                length, flags = self._for_fedctl(rest, is_prose=is_prose)
            text = f"{before}{found[1]}{rest[:length]}{_spelt(flags)}{rest[length:]}"
        return text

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

    def _kubectl_on_the_control_plane(self, rest: str) -> str:
        """With the host's kubeconfig, plain kubectl would act on the host's object of the same name."""
        if (namespace := invocation.current().namespace) is None:
            return f"kubectl{_spelt(self._cluster())}"
        printing = f"fedctl kubeconfig{_spelt(self._cluster() | {'-n': namespace})}"
        # An editor needs standard input for the terminal.
        return (
            f"kubectl --kubeconfig <({printing})"
            if rest.startswith(" edit ")
            else f"{printing} | kubectl --kubeconfig /dev/stdin"
        )

    def _for_kubectl(self, before: str, rest: str) -> dict[str, str]:
        verb = _KUBECTL.match(rest)
        if not verb or before.endswith("in the member: "):
            return {}
        is_host = invocation.current().namespace is not None
        is_direct = _reaches_the_control_plane_directly(self.command)
        if verb[1] == "certificate":
            is_same_cluster = is_direct and not is_host
        elif verb[1] == "version":
            # It renews the credentials that failed, and those may be a member's.
            is_same_cluster = self.name != "members apply" and not any(
                flag.startswith(("--cluster-", "--member-")) and flag.endswith(("-kubeconfig", "-context"))
                for flag in self.given
            )
        else:
            is_same_cluster = not is_direct
        return self._cluster() if is_same_cluster else {}

    def _for_fedctl(self, rest: str, *, is_prose: bool) -> tuple[int, dict[str, str]]:
        """Where in `rest` the command ends, and the flags that it lacks."""
        command, path, end = self.root, [], 0
        while (word := _WORD.match(rest, end)) and word[1] in getattr(command, "commands", {}):
            command, end = command.commands[word[1]], word.end()
            path.append(word[1])
        if hasattr(command, "commands"):
            return 0, {}
        name, options = " ".join(path), _options_of(command)
        length, stated = _arguments(command, rest, end)
        if is_prose and length == end and name in _NEEDS_INPUT:
            # The sentence speaks of the command, and does not ask to run it.
            return 0, {}
        # A command that needs no cluster may still accept init's flags, and hides them.
        lacking = {flag for flag, option in options.items() if not option.hidden and option not in stated}
        if options.get("--kubeconfig") in stated:
            # The advice is to use another kubeconfig, to which our context and namespace do not apply.
            lacking &= set(_MEMBER_FLAGS)
        return length, {
            flag: value for flag, value in self._flags_for(name, command).items() if flag in lacking
        }

    def _flags_for(self, name: str, command: Any) -> dict[str, str]:
        run, member = invocation.current(), {flag: self.given.get(flag, "") for flag in _MEMBER_FLAGS}
        if self.name == "register":
            # Here, --kubeconfig, --context and --namespace are the member's.
            agent = {"-n": self.given.get("--namespace", "")} if name in ("register", "unregister") else {}
            prefix = "--" if name == "register" else "--cluster-"
            return member | {prefix + flag[2:]: value for flag, value in self._cluster().items()} | agent
        if name == "register":
            return {}
        if _reaches_the_control_plane_directly(command):
            flag = "--karmada-namespace" if "--karmada-namespace" in _options_of(command) else "-n"
            agent = {"-n": self.given.get("--namespace", "")} if name == self.name == "unregister" else {}
            return self._cluster() | {flag: run.namespace or ""} | member | agent
        if run.namespace is None and _reaches_the_control_plane_directly(self.command):
            # The advised command needs the host, and the user named the control plane itself.
            return {}
        return self._cluster() | {"-n": self.given.get("-n", "") if run.namespace is None else run.namespace}


def _arguments(command: Any, text: str, end: int) -> tuple[int, list[Any]]:
    """Where the command's flags and arguments end in the sentence, and the options among them."""
    options, stated = _options_of(command), []
    takes_argument = any(entry.param_type_name == "argument" for entry in command.params)
    needs_value = False
    while word := _WORD.match(text, end):
        flag, equals, _ = word[1].partition("=")
        if needs_value:
            needs_value = False
        elif flag in options:
            stated.append(options[flag])
            needs_value = not (equals or options[flag].is_flag)
        elif takes_argument and word[1] not in _PROSE:
            takes_argument = False
        else:
            break
        end = word.end()
    return end, stated


adviser: Adviser | None = None
"""That of the running command."""


def in_step(text: str) -> str:
    """For text that says what to do: every command in it is meant to be run."""
    return adviser.complete(text, is_prose=False) if adviser else text


def in_detail(text: str) -> str:
    return _CLOSING_ADVICE.sub(lambda found: in_step(found[0]), text)


def in_prose(text: str) -> str:
    """For a note, a warning or a result, where a command stands in backticks or after a colon."""
    if text.startswith("["):
        return in_detail(text)
    return adviser.complete(text, is_prose=True) if adviser else text


def in_error(error: FedctlError) -> None:
    """Its cause stays as it is, since that quotes users and servers."""
    error.details = list(map(in_detail, error.details))
    error.left = error.left and in_prose(error.left)
    error.next_step = error.next_step and in_step(error.next_step)


def in_json(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(in_json, value))
    if not isinstance(value, dict):
        return value
    # Any other object may have a key of that name which is the user's, such as a label.
    is_advice = isinstance(value.get("next"), str) and bool(value.keys() & {"cause", "level"})
    completed = {key: in_json(entry) for key, entry in value.items()}
    return completed | {"next": in_step(value["next"])} if is_advice else completed
