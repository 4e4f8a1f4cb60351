"""Write the generated pages of docs/reference from the code: `python -m scripts.reference`."""

import re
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

Every command also takes `--help`, `--debug`, which logs each request and shows a traceback with an error, and `--yes`.
All have the same [exit codes](../guides/troubleshooting.md#exit-codes), except [`diff`](../guides/diff.md#exit-codes).
The flags that configure a control plane are listed once, under [Settings](#settings). The fields of the config file are
under [Config fields](#config-fields)."""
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


def table(heading, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows))


def link(title):
    return f"[{title}](#{title.lower().replace(' ', '-')})"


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


def settings_taken(command):
    """Whole topics by name, and single flags of the others."""
    taken = {parameter.opts[0] for parameter in command.params if is_setting(parameter)}
    parts = []
    for group, topics in (("init's", TOPICS), ("the add-ons'", ADDON_TOPICS)):
        if all(flag.name in taken for flags in topics.values() for flag in flags):
            parts.append(f"[all of {group}](#settings)")
            continue
        for topic, flags in topics.items():
            names = [f"`{flag.name}`" for flag in flags if flag.name in taken]
            parts += [link(topic)] if len(names) == len(flags) else names
    return f"Settings: {', '.join(parts)}." if parts else ""


def command_section(name, command):
    own = [
        p for p in command.params if not (is_setting(p) or getattr(p, "hidden", False) or p.name == "debug")
    ]
    yield f"### {name}"
    yield from map(escaped, command.help.split("\n\n"))
    yield table(("Flag", "Meaning"), map(parameter_row, own)) if own else ""
    yield settings_taken(command)


def settings_sections():
    yield "## Settings"
    for topic, flags in ALL_TOPICS.items():
        rows = [(spelt(f.spellings.split(), f.metavar), f"`{f.path}`", escaped(f.help)) for f in flags]
        yield f"### {topic}"
        yield table(("Flag", "Field", "Meaning"), rows)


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
    yield "Under `spec` in [the config file](config.md). `fedctl config print` shows the defaults."
    yield table(
        ("Field", "Type", "Flag"),
        [
            (f"`{path}`", kind, f"`{FLAGS[path].name}`" if path in FLAGS else "")
            for path, kind in fields.items()
            if path not in listed_once
        ],
    )
    yield f"Each of {', '.join(f'`{section}`' for section in sections)} also has [these](config.md#components):"
    yield table(("Field", "Type"), [(f"`{key}`", fields[f"{sections[0]}.{key}"]) for key in shared])


def commands_page():
    commands = dict(commands_under(typer.main.get_command(app), "fedctl"))
    blocks = [
        INTRODUCTION,
        "## Commands",
        ", ".join(map(link, commands)),
        *(block for name, command in commands.items() for block in command_section(name, command)),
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
