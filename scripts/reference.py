"""Write the generated pages of docs/reference from the code: `python -m scripts.reference`."""

import re
import textwrap
from collections import Counter
from pathlib import Path

import typer

from fedctl.cli.main import app
from fedctl.config.components import ADDONS, COMPONENTS
from fedctl.config.flags import ADDON_TOPICS, FLAGS, TOPICS
from fedctl.config.load.init_file import InitFile
from fedctl.plane import operations
from fedctl.workloads.why.causes import CAUSES

DIRECTORY = Path(__file__).resolve().parents[1] / "docs/reference"
ALL_TOPICS = TOPICS | ADDON_TOPICS
INTRODUCTION = """\
# Commands, flags and config fields

`python -m scripts.reference` generates this page from the code.

Every command also takes `-h` for a help of one screen, `--help` for the whole, `--yes`, and `--debug`, which logs each
request and shows a traceback with an error. All have the same [exit codes](../guides/troubleshooting.md#exit-codes),
except [`diff`](../guides/diff.md#exit-codes).

Flags that many commands take are described once, under [Shared flags](#shared-flags). Those that configure a control
plane are under [Settings](#settings), each with its field in the config file. The fields that have no flag are under
[Config fields](#config-fields)."""
# Flags that say where a command connects. Each set is named as a whole, and read from one command that has it.
CONNECTIONS = {
    "Host flags": ("fedctl etcd status", {"--kubeconfig", "--context", "--namespace"}),
    "Control plane flags": ("fedctl cordon", {"--kubeconfig", "--karmada-context", "--karmada-namespace"}),
}
SHARED_FROM = 3
"""The number of commands that must have a flag, with the same meaning, for it to be described only once."""
OPERATIONS_PAGE = """\
# Unfinished operations

`python -m scripts.reference` generates this page from `fedctl/plane/operations.py`.

An operation that was interrupted stays recorded in the host cluster, and `fedctl status` reports it. Until you finish
or undo it, it restricts these commands: {commands}.

A command that the operation's row does not name exits with 3 and says what to run next. Commands that only read always
work.

{rules}

- A removal stays recorded after `deinit` has finished, until `init` starts the control plane again.
- Several operations can be under way at once, for example when `deinit` follows an interrupted restore. A command must
  then be allowed by each of them, and the advice comes from the first of their rows.
- During an upgrade, `certs renew` renews the certificates and changes nothing else. `init` and `addons` finish the
  upgrade first.

The guides describe how to recover from an interrupted [restore](../guides/backup.md#an-interrupted-restore),
[upgrade](../guides/upgrade.md#an-interrupted-upgrade) or [adoption](../guides/adopt.md#an-interrupted-adoption).

## The error of a refused command

{causes}
"""


def escaped(text):
    return re.sub(r"([|<*])", r"\\\1", " ".join(text.split()))


def wrapped(text):
    return textwrap.fill(text, 120, break_long_words=False, break_on_hyphens=False)


def table(heading, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows))


def link(title, text=None):
    return f"[{text or title}](#{title.lower().replace(' ', '-')})"


def spelt(names, metavar):
    return f"`{', '.join(names)}{f' {metavar}' if metavar else ''}`".replace("|", r"\|")


def commands_under(command, name):
    if not hasattr(command, "commands"):
        yield name, command
    for word, child in getattr(command, "commands", {}).items():
        if not child.hidden:
            yield from commands_under(child, f"{name} {word}")


def is_setting(parameter):
    return parameter.name.startswith("setting_")


def parameter_row(parameter):
    names = [] if parameter.param_type_name == "argument" else [*parameter.opts, *parameter.secondary_opts]
    usage = (
        spelt(names, parameter.metavar) if names else spelt([parameter.metavar or parameter.name.upper()], "")
    )
    return usage, escaped(parameter.help or "")


def rows_of(command):
    """The table row of each argument and flag but the settings, with its first spelling."""
    return {
        parameter_row(p): p.opts[0]
        for p in command.params
        if not (is_setting(p) or getattr(p, "hidden", False) or p.name == "debug")
    }


def connection_rows(commands):
    return {
        title: [row for row, name in rows_of(commands[example]).items() if name in names]
        for title, (example, names) in CONNECTIONS.items()
    }


def shared_rows(commands):
    """By flag. A flag that means several things is shared in its commonest meaning only, so its name identifies it."""
    connecting = {name for _, names in CONNECTIONS.values() for name in names}
    uses = Counter(pair for command in commands.values() for pair in rows_of(command).items())
    shared = {}
    for (row, name), count in uses.most_common():
        if count >= SHARED_FROM and name.startswith("-") and name not in connecting:
            shared.setdefault(name, row)
    return {name: row for row, name in uses if shared.get(name) == row}


def settings_taken(command):
    """For each group, the flags that the command has or those that it lacks, whichever are fewer."""
    taken = {parameter.opts[0] for parameter in command.params if is_setting(parameter)}
    parts = []
    for group, topics in (("init's", TOPICS), ("the add-ons'", ADDON_TOPICS)):
        names = [flag.name for flags in topics.values() for flag in flags]
        lacking = [name for name in names if name not in taken]
        if 2 * len(lacking) < len(names):
            parts.append(f"[all of {group}](#settings)" + (f" but {listed(*lacking)}" if lacking else ""))
        elif len(lacking) < len(names):
            parts.append(listed(*(name for name in names if name in taken)))
    return f"Settings: {'; '.join(parts)}." if parts else ""


def command_section(name, command, connections, shared):
    rows, named = rows_of(command), []
    for title, members in connections.items():
        if all(row in rows for row in members):
            named.append(link(title, title.lower()))
            rows = {row: flag for row, flag in rows.items() if row not in members}
    named += [f"`{flag}`" for row, flag in rows.items() if shared.get(flag) == row]
    arguments = [row for row, flag in rows.items() if not flag.startswith("-")]
    own = [row for row, flag in rows.items() if shared.get(flag) != row and row not in arguments]
    yield f"### {name}"
    yield from (wrapped(escaped(paragraph)) for paragraph in command.help.split("\n\n"))
    yield from (wrapped(": ".join(row).replace(r"\|", "|")) for row in arguments)
    yield table(("Flag", "Meaning"), own) if own else ""
    yield wrapped(f"[Shared](#shared-flags): {', '.join(named)}.") if named else ""
    yield wrapped(settings_taken(command))


def shared_sections(connections, shared):
    yield "## Shared flags"
    yield "A flag in a command's own table has the meaning given there."
    yield table(("Flag", "Meaning"), shared.values())
    for title, rows in connections.items():
        yield f"### {title}"
        yield table(("Flag", "Meaning"), rows)


def pattern_of(flags):
    """What the flags of one component have in common with those of another."""
    return tuple((f"`{flag.path.rpartition('.')[2]}`", flag.metavar, escaped(flag.help)) for flag in flags)


def settings_sections():
    [(pattern, _)] = Counter(map(pattern_of, ALL_TOPICS.values())).most_common(1)
    alike = {topic: flags for topic, flags in ALL_TOPICS.items() if pattern_of(flags) == pattern}
    yield "## Settings"
    yield "Each field is under `spec` in [the config file](config.md). `fedctl config schema` gives its type."
    for topic, flags in ALL_TOPICS.items():
        if topic not in alike:
            rows = [(spelt(f.spellings.split(), f.metavar), f"`{f.path}`", escaped(f.help)) for f in flags]
            yield f"### {topic}"
            yield table(("Flag", "Field", "Meaning"), rows)
    yield "### Other components and add-ons"
    yield "Each has a flag for each of these fields of its section:"
    yield table(("Field", "Value", "Meaning"), pattern)
    yield table(
        ("Section", "Flags"),
        [
            (
                f"`{flags[0].path.rpartition('.')[0]}`",
                listed(*(n for f in flags for n in f.spellings.split())),
            )
            for flags in alike.values()
        ],
    )


def resolved(node, definitions):
    node = next((choice for choice in node.get("anyOf", []) if choice.get("type") != "null"), node)
    return definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else node


def type_of(node, definitions):
    node = resolved(node, definitions)
    if "enum" in node:
        return " or ".join(f"`{value}`" for value in node["enum"])
    if node.get("type") == "array":
        return f"list of {type_of(node.get('items', {}), definitions)}"
    keys = ", ".join(node.get("properties", ()))
    return f"{{{keys}}}" if keys else {"object": "mapping"}.get(node.get("type"), node.get("type", "any"))


def fields_of(node, definitions, prefix=""):
    """Each field's path and type."""
    for key, child in resolved(node, definitions)["properties"].items():
        if resolved(child, definitions).get("properties"):
            yield from fields_of(child, definitions, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", type_of(child, definitions)


def field_sections():
    schema = InitFile.model_json_schema(by_alias=True)
    fields = dict(fields_of(schema["properties"]["spec"], schema["$defs"]))
    sections = [component.setting for component in (*COMPONENTS, *ADDONS)]
    inner = [path.removeprefix(f"{sections[0]}.") for path in fields if path.startswith(f"{sections[0]}.")]
    shared = [key for key in inner if all(f"{section}.{key}" in fields for section in sections)]
    listed_once = {f"{section}.{key}" for section in sections for key in shared}
    yield "## Config fields"
    yield "These fields under `spec` have no flag. `fedctl config print` shows the defaults."
    yield table(
        ("Field", "Type"),
        [
            (f"`{path}`", kind)
            for path, kind in fields.items()
            if path not in listed_once and path not in FLAGS
        ],
    )
    unflagged = [key for key in shared if not all(f"{section}.{key}" in FLAGS for section in sections)]
    security = [key for key in unflagged if key.startswith("securityContext.")]
    rows = [(f"`{key}`", fields[f"{sections[0]}.{key}"]) for key in unflagged if key not in security]
    rows.append(("`securityContext`", f"{{{', '.join(key.partition('.')[2] for key in security)}}}"))
    yield wrapped(f"Each of {listed(*sections)} also has [these](config.md#components):")
    yield table(("Field", "Type"), rows)


def commands_page():
    commands = dict(commands_under(typer.main.get_command(app), "fedctl"))
    common = connection_rows(commands), shared_rows(commands)
    blocks = [
        INTRODUCTION,
        "## Commands",
        wrapped(", ".join(link(name, name.removeprefix("fedctl ")) for name in commands)),
        *(block for name, command in commands.items() for block in command_section(name, command, *common)),
        *shared_sections(*common),
        *settings_sections(),
        *field_sections(),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def listed(*commands):
    return ", ".join(f"`{command}`" for command in commands if command) or "Not possible"


def operations_page():
    named = [(operation.name.capitalize(), operation) for operation in operations.OPERATIONS]
    rules = [(name, listed(op.resume), listed(op.undo), listed(*op.also_allowed)) for name, op in named]
    return OPERATIONS_PAGE.format(
        commands=listed(*operations.COMMANDS),
        rules=table(("Under way", "To finish it", "To undo it", "Also allowed"), rules),
        causes=table(("Under way", "Error"), [(name, escaped(op.cause)) for name, op in named]),
    )


def causes_page():
    introduction = (
        "[`fedctl why`](../guides/placement.md) names these, "
        "in the order of the chain. Later releases may add more."
    )
    rows = [(f"`{cause}`", meaning) for cause, meaning in CAUSES.items()]
    return f"# Causes\n\n{introduction}\n\n{table(('`cause`', 'Meaning'), rows)}\n"


PAGES = {"commands.md": commands_page, "operations.md": operations_page, "causes.md": causes_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DIRECTORY / name).write_text(page(), encoding="utf-8")
