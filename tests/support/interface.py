"""What scripts and programs can use of fedctl, as plain data. Run as a script, it describes the fedctl on the path."""

import dataclasses
import importlib
import inspect
import json

import typer


def commands():
    """By command: each argument, and each spelling of a flag with whether it takes a value."""

    def under(command, name):
        options = [entry for entry in command.params if entry.param_type_name == "option"]
        spellings = {flag: not o.is_flag for o in options for flag in (*o.opts, *o.secondary_opts)}
        arguments = [entry for entry in command.params if entry not in options]
        yield (
            name,
            {
                "switches": " ".join(sorted(flag for flag in spellings if not spellings[flag])),
                "flags": " ".join(sorted(filter(spellings.get, spellings))),
                "arguments": [[entry.required, entry.nargs] for entry in arguments],
                "required": sorted(option.opts[0] for option in options if option.required),
            },
        )
        for word, child in getattr(command, "commands", {}).items():
            yield from under(child, f"{name} {word}")

    return dict(under(typer.main.get_command(importlib.import_module("fedctl.cli.main").app), "fedctl"))


def exit_codes():
    errors = importlib.import_module("fedctl.base.errors")
    found = {name: value.exit_code for name, value in vars(errors).items() if hasattr(value, "exit_code")}
    return found | {"interrupted": importlib.import_module("fedctl.cli.main").INTERRUPTED}


def parameters_of(function):
    """Such as `a b=? *rest c: d:=?`, where a colon marks a parameter that is passed by keyword only."""
    marks = {"VAR_POSITIONAL": "*{}", "VAR_KEYWORD": "**{}", "KEYWORD_ONLY": "{}:"}
    return " ".join(
        marks.get(entry.kind.name, "{}").format(entry.name) + "=?" * (entry.default is not entry.empty)
        for entry in inspect.signature(function).parameters.values()
    )


def describe(value):
    """The parameters of what can be called, and None for any other value."""
    is_ours = getattr(value, "__module__", "").startswith("fedctl")
    if inspect.isclass(value) and hasattr(value, "model_fields"):
        return " ".join(f"{n}:{'' if f.is_required() else '=?'}" for n, f in value.model_fields.items())
    if is_ours and callable(value) and (inspect.isroutine(value) or inspect.isclass(value)):
        try:
            return parameters_of(value)
        except ValueError:
            return "*arguments"
    return None


def member_of(owner, name):
    """Raises AttributeError. A field exists though only an instance has its value."""
    fields = {*getattr(owner, "model_fields", ()), *getattr(owner, "__annotations__", ())}
    if dataclasses.is_dataclass(owner):
        fields |= {field.name for field in dataclasses.fields(owner)}
    return None if inspect.isclass(owner) and name in fields else getattr(owner, name)


def api():
    """Each name of `fedctl.api`, and the public members of its classes."""
    module, found = importlib.import_module("fedctl.api"), {}
    for name in module.__all__:
        found[name] = describe(value := getattr(module, name))
        members = {*vars(value), *vars(value).get("__annotations__", ())} if inspect.isclass(value) else ()
        for member in sorted(member for member in members if not member.startswith("_")):
            found[f"{name}.{member}"] = describe(member_of(value, member))
    return found


if __name__ == "__main__":
    print(json.dumps({"commands": commands(), "exitCodes": exit_codes(), "api": api()}, indent=1))
