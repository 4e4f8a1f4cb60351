"""Help: the whole of it with flags by topic, and for -h what fits on one screen."""

import re
import textwrap
from collections import defaultdict
from typing import Any

from fedctl.cli.commands import JOBS

SHORT = "wants short help"
"""A key of the context's `meta`."""
_SCREEN_LINES, _SCREEN_COLUMNS = 24, 80
_MOST_EXAMPLES = 4
_USUAL_FLAGS = ("--kubeconfig", "--dry-run", "--timeout", "--output", "--yes")


def _records(command: Any, ctx: Any) -> list[tuple[Any, str, str]]:
    """Typer would add an argument's Python type to its name."""
    found = ((entry, entry.get_help_record(ctx)) for entry in command.get_params(ctx))
    return [
        (entry, (entry.param_type_name == "argument" and entry.metavar) or record[0], record[1])
        for entry, record in found
        if record
    ]


def write_flags(command: Any, ctx: Any, formatter: Any) -> None:
    topics = defaultdict(list)
    for entry, label, text in _records(command, ctx):
        default = "Arguments" if entry.param_type_name == "argument" else "Options"
        topics[getattr(entry, "rich_help_panel", None) or default].append((label, text))
    for topic, records in topics.items():
        with formatter.section(topic):
            formatter.write_dl(records, col_max=34)


def write_commands(group: Any, ctx: Any, formatter: Any) -> None:
    """Each with its whole first sentence, which Typer would cut off."""
    shown = {name: command for name, command in group.commands.items() if not command.hidden}
    if ctx.parent is None and ctx.meta.get(SHORT):
        with formatter.section("Commands"):
            formatter.write_dl([(job, ", ".join(names)) for job, names in JOBS.items()])
        formatter.write("\n`fedctl --help` says what each does, and `fedctl COMMAND -h` how to use it.\n")
        return
    for job, names in (JOBS if ctx.parent is None else {"Commands": list(shown)}).items():
        with formatter.section(job):
            formatter.write_dl(
                [(name, shown[name].get_short_help_str(limit=200)) for name in names if name in shown]
            )


def _flag_lines(label: str, text: str) -> list[str]:
    """With the first sentence alone."""
    sentence, indent = re.split(r"(?<=\.) +(?=[A-Z\[])", text)[0], " " * 28
    head = f"  {label:24}  " if len(label) <= 24 else ""
    lines = textwrap.wrap(sentence, _SCREEN_COLUMNS, initial_indent=head or indent, subsequent_indent=indent)
    return lines if head and lines else [f"  {label}", *lines]


def short_help(command: Any, ctx: Any) -> str:
    """The flags of its examples come first, then its own, for as long as there is room."""
    summary = " ".join((command.help or "").split("\n\n")[0].split())
    examples = [line for line in (command.epilog or "").splitlines() if re.match(r"  \(?.*\bfedctl ", line)]
    examples = [line for line in examples if len(line) <= _SCREEN_COLUMNS and not line.startswith("  #")][
        :_MOST_EXAMPLES
    ]
    head = [command.get_usage(ctx).strip(), "", *textwrap.wrap(summary, _SCREEN_COLUMNS)]
    head += ["", "Examples:", *examples] if examples else []
    tail = ["", f"`{ctx.command_path} --help` has the rest."]
    named = {word.partition("=")[0] for line in examples for word in line.split()}

    def rank(record: tuple[Any, str, str]) -> tuple[bool, bool]:
        return not named & set(record[0].opts), not set(_USUAL_FLAGS) & set(record[0].opts)

    options = [record for record in _records(command, ctx) if record[0].param_type_name == "option"]
    flags = ["", "Flags:"]
    room = _SCREEN_LINES - len("\n".join([*head, *tail]).splitlines())
    for entry, _, text in sorted((r for r in options if r[0].name not in ("help", "debug")), key=rank):
        usual = [name for name in entry.opts if name in named or name in _USUAL_FLAGS]
        lines = _flag_lines(f"{(usual or entry.opts)[0]} {entry.metavar or ''}".strip(), text)
        flags += lines if len(flags) + len(lines) <= room else []
    return "\n".join([*head, *(flags if flags[2:] else []), *tail])
