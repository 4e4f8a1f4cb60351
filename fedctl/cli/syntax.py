"""Command lines as karmadactl's users write them, and help that groups flags by topic."""

from collections import defaultdict
from typing import Any

from typer.core import TyperCommand, TyperGroup

_TRUE = ("1", "t", "true")
_FALSE = ("0", "f", "false")
# karmadactl takes its logging library's flags on every command. They are accepted, and mean nothing here.
_LOG_SWITCHES = (
    *("--add-dir-header", "--alsologtostderr", "--logtostderr", "--one-output"),
    *("--skip-headers", "--skip-log-headers", "--legacy-stderr-threshold-behavior"),
)
_LOG_SETTINGS = (
    *("--log-backtrace-at", "--log-dir", "--log-file", "--log-file-max-size"),
    *("--stderrthreshold", "--alsologtostderrthreshold", "--vmodule"),
)


def normalise(words: list[str], switches: set[str], settings: set[str]) -> list[str]:
    """Rewrite what Go's flag parser takes and ours does not: `--force=true`, `-n=name`, `--etcd_data`."""
    result: list[str] = []
    rest = iter(words)
    for word in rest:
        name, equals, value = word.partition("=")
        name = name.replace("_", "-")
        if word == "--":
            return [*result, word, *rest]
        if name in settings:
            result += [name, value] if equals else [name, *_next_one(rest)]
        elif name in _LOG_SETTINGS:
            result += [] if equals or _next_one(rest) else [word]
        elif name in switches and value.lower() in (*_TRUE, *_FALSE, *([] if equals else [""])):
            result += [] if value.lower() in _FALSE else [name]
        elif name not in _LOG_SWITCHES:
            result.append(word)
    return result


def _next_one(words: Any) -> list[str]:
    word = next(words, None)
    return [] if word is None else [word]


class Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        switches: set[str] = set()
        settings: set[str] = set()
        for option in self.get_params(ctx):
            if option.param_type_name == "option":
                (switches if getattr(option, "is_flag", False) else settings).update(option.opts)
        return super().parse_args(ctx, normalise(args, switches, settings))

    def format_options(self, ctx: Any, formatter: Any) -> None:
        topics = defaultdict(list)
        for option in self.get_params(ctx):
            if record := option.get_help_record(ctx):
                default = "Arguments" if option.param_type_name == "argument" else "Options"
                topics[getattr(option, "rich_help_panel", None) or default].append(record)
        for topic, records in topics.items():
            with formatter.section(topic):
                formatter.write_dl(records, col_max=34)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        """Examples are meant to be copied, so they are never wrapped."""
        if self.epilog:
            formatter.write(f"\n{self.epilog.strip()}\n")


class Group(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Flags may stand before the command's name, as in `karmadactl --kubeconfig FILE init`."""
        own = {name for option in self.get_params(ctx) for name in option.opts}
        if args and args[0].startswith("-") and args[0] not in own:
            for index, word in enumerate(args):
                if word in self.commands and not _is_value_of_a_flag(args, index):
                    args = [word, *args[:index], *args[index + 1 :]]
                    break
        return super().parse_args(ctx, args)


def _is_value_of_a_flag(args: list[str], index: int) -> bool:
    return args[index - 1] in ("--kubeconfig", "--context", "--karmada-context", "--namespace", "-n")
