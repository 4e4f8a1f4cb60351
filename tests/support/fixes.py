"""Taking the flags and commands out of a message's advice, so that a test can follow it as printed."""

import re
import shlex
import sys

from tests.lab.commands import run


def refusal(result, check):
    """The text of that check's findings, from a run that was refused."""
    __tracebackhide__ = True
    assert result.returncode == 3, result
    found = re.findall(rf"^  \[{check}\] .*(?:\n    .*)*", result.stderr.partition("Error: ")[2], re.M)
    assert found, result
    return "\n".join(found)


def flags_in(text):
    """The first run of flags with their values that a fix tells the user to give."""
    return shlex.split(re.search(r"(?:pass|with)((?: --[\w-]+ [^\s;]*[^\s;,])+)", text)[1])


def follow(advice, fedctl, cluster, *more, **placeholders):
    """Run each command of the advice. `more` goes to those of fedctl."""
    __tracebackhide__ = True
    for command in advice[re.search(r"\b(fedctl|kubectl) ", advice).start() :].split(", then "):
        program, *words = (placeholders.get(word, word) for word in shlex.split(command))
        if program == "fedctl":
            fedctl(*words, *(more if words[0] != "backup" else ()), cluster=cluster)
        else:
            run(program, *words, env=fedctl.environment(cluster))


def node_warnings(plane):
    """The next steps that `status` gives about nodes, by the first word of each finding."""
    findings = plane.run("status", "--output=json", check=False).json()["findings"]
    return {entry["text"].split()[0]: entry["next"] for entry in findings if entry["area"] == "Nodes"}


def next_line(result):
    return result.stderr.rpartition("\nNext: ")[2].strip()


def in_a_shell(fedctl, command, env=None, *, check=True):
    """For advice with a pipe in it."""
    __tracebackhide__ = True
    shell = f'fedctl() {{ {shlex.quote(sys.executable)} -m fedctl "$@"; }}; {command}'
    environment = fedctl.environment(env=env or {})
    return run("bash", "-o", "pipefail", "-c", shell, env=environment, check=check, timeout=600)
