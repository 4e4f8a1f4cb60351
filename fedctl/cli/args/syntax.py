"""Command lines as karmadactl's users write them."""

import itertools
import re
from typing import Any

from typer.core import TyperCommand, TyperGroup

from fedctl.cli.args import help
from fedctl.cli.args.older_usage import brought_up_to_date, older_flags

WORDS = "words"
"""A key of the context's `meta`: the command line, with each flag and its value as two words."""
_TRUE = ("1", "t", "true")
_FALSE = ("0", "f", "false")
# karmadactl takes its logging library's flags on every command. They are accepted, and mean nothing here.
_LOG_BOOLEANS = (
    *("--add-dir-header", "--alsologtostderr", "--logtostderr", "--one-output"),
    *("--skip-headers", "--skip-log-headers", "--legacy-stderr-threshold-behavior"),
)
_LOG_SETTINGS = (
    *("--log-backtrace-at", "--log-dir", "--log-file", "--log-file-max-size"),
    *("--stderrthreshold", "--alsologtostderrthreshold", "--vmodule"),
)

_KARMADACTL_ONLY = (
    *("annotate", "api-resources", "api-versions", "apply", "attach", "create", "delete", "describe", "edit"),
    *("exec", "explain", "interpret", "label", "options", "patch", "top"),
)


def normalise(words: list[str], switches: dict[str, str], settings: set[str]) -> list[str]:
    """Rewrite what Go's flag parser takes and ours does not: `--force=true`, `-n=name`, `--etcd_data`.

    `switches` gives each spelling its boolean flag's first one, since the last mention decides however it is spelt.
    """
    result: list[str] = []
    switched: dict[str, bool] = {}
    rest = iter(words)
    for word in rest:
        name, equals, value = word.partition("=")
        name = name.replace("_", "-")
        if word == "--":
            result += [word, *rest]
            break
        if name in settings:
            result += [name, value] if equals else [name, *_next_one(rest)]
        elif name in _LOG_SETTINGS:
            result += [] if equals or _next_one(rest) else [word]
        elif name in switches and value.lower() in (*_TRUE, *_FALSE, *([] if equals else [""])):
            switched[switches[name]] = value.lower() not in _FALSE
        elif name not in _LOG_BOOLEANS:
            result.append(word)
    return [name for name, is_on in switched.items() if is_on] + result


def _with_one_meaning_of_wait(words: list[str], *, is_a_switch: bool) -> list[str]:
    """To some commands --wait means "do wait", and to others "for so long". Each takes the other's too."""
    result: list[str] = []
    for word, following in itertools.zip_longest(words, words[1:], fillvalue=""):
        if is_a_switch and re.fullmatch(r"--wait=[0-9].+", word):
            result += ["--wait", "--timeout", word.removeprefix("--wait=")]
        elif is_a_switch and word == "--wait" and following[:1].isdigit():
            result += [word, "--timeout"]
        elif is_a_switch or not (
            word == "--wait=true" or (word == "--wait" and re.match(r"$|--?[a-zA-Z]", following))
        ):
            result.append(word)
    return result


def _next_one(words: Any) -> list[str]:
    word = next(words, None)
    return [] if word is None else [word]


def _options_of(command: Any, ctx: Any, *, switches: bool) -> list[Any]:
    options = [entry for entry in command.get_params(ctx) if entry.param_type_name == "option"]
    return [option for option in options if bool(option.is_flag) == switches]


def _flags_with_a_value(command: Any, ctx: Any) -> set[str]:
    """Of a command, or of all that a group holds."""
    names = {name for option in _options_of(command, ctx, switches=False) for name in option.opts}
    return names.union(*(_flags_with_a_value(sub, ctx) for sub in getattr(command, "commands", {}).values()))


def _as_plain_boolean(help_option: Any) -> Any:
    """Typer converts any other default with pydantic, whose import would double the time of a mistyped flag."""
    if help_option:
        help_option.default = False
    return help_option


class Command(TyperCommand):
    def get_help_option(self, ctx: Any) -> Any:
        return _as_plain_boolean(super().get_help_option(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = _options_of(self, ctx, switches=True)
        switches = {name: option.opts[0] for option in options for name in option.opts}
        for option in options:
            # Dropping `--x=false` would leave a boolean flag that is on by default, so it becomes its opposite.
            offs = (
                {f"{name}={value}" for name in option.opts for value in _FALSE}
                if option.secondary_opts
                else ()
            )
            args = [option.secondary_opts[0] if word.lower() in offs else word for word in args]
        with_a_value = _flags_with_a_value(self, ctx) | older_flags(self.name or "")
        if "--wait" in (*switches, *with_a_value):
            args = _with_one_meaning_of_wait(args, is_a_switch="--wait" in switches)
        ctx.meta[help.SHORT] = "-h" in args and "--help" not in args
        ctx.meta[WORDS] = args = normalise(args, switches, with_a_value)
        if not ctx.resilient_parsing:
            args = brought_up_to_date(self.name or "", args, with_a_value)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        from fedctl.cli.invoking import invoked

        with invoked(ctx):
            return super().invoke(ctx)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """Typer's braces around a required argument read like a template that was not filled in."""
        pieces = (piece.replace("{", "").replace("}", "") for piece in super().collect_usage_pieces(ctx))
        return [piece.replace("...]...", "...]").replace("......", "...") for piece in pieces]

    def get_help(self, ctx: Any) -> str:
        return help.short_help(self, ctx) if ctx.meta.get(help.SHORT) else super().get_help(ctx)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        help.write_flags(self, ctx, formatter)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        """Examples are meant to be copied, so they are never wrapped."""
        if self.epilog:
            formatter.write(f"\n{self.epilog.strip()}\n")


class Group(TyperGroup):
    def get_help_option(self, ctx: Any) -> Any:
        return _as_plain_boolean(super().get_help_option(ctx))

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        help.write_commands(self, ctx, formatter)

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if ctx.parent is None and args[0] in _KARMADACTL_ONLY and not ctx.resilient_parsing:
            ctx.fail(
                f"No such command {args[0]!r}. For that, keep using karmadactl or kubectl "
                "with the control plane's kubeconfig."
            )
        return super().resolve_command(ctx, args)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Flags may stand before the command's name, as in `karmadactl --kubeconfig FILE init`."""
        ctx.meta[help.SHORT] = set(args) <= {"-h"}
        if args[:1] == ["help"]:
            args = [*args[1:], "--help"]
        own = {name for option in self.get_params(ctx) for name in option.opts}
        if args and args[0].startswith("-") and args[0] not in own:
            with_a_value = {*_flags_with_a_value(self, ctx), *_LOG_SETTINGS}
            words, strays = enumerate(args), []
            for index, word in words:
                if word.replace("_", "-") in with_a_value:
                    next(words, None)
                elif word in self.commands:
                    args = [word, *args[:index], *args[index + 1 :]]
                    break
                elif not word.startswith("-"):
                    strays.append(word)
            else:
                if args[0].partition("=")[0].replace("_", "-") in with_a_value and not ctx.resilient_parsing:
                    if strays:
                        self.resolve_command(ctx, strays)
                    ctx.fail("Missing command.")
        return super().parse_args(ctx, args)
