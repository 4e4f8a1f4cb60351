"""The errors that a user sees. `fedctl.cli.main` alone turns them into text and an exit code."""

import difflib
from collections.abc import Iterable, Sequence
from typing import Any


class FedctlError(Exception):
    """Something failed. It names the cause, the state left behind and the next command."""

    exit_code = 1

    def __init__(
        self,
        cause: str,
        *,
        details: Sequence[str] = (),
        left: str | None = None,
        next_step: str | None = None,
        result: Any = None,
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.details = list(details)
        self.left = left
        self.next_step = next_step
        self.result = result
        """If only a part of the work failed: what the call would have returned."""

    def then(self, step: str) -> None:
        """Add a step after any that the error has already."""
        self.next_step = f"{self.next_step}. Then {step}" if self.next_step else step

    def __str__(self) -> str:
        lines = [self.cause]
        lines += [f"  {line}" for detail in self.details for line in detail.splitlines()]
        if self.left:
            lines.append(f"State: {self.left}")
        if self.next_step:
            lines.append(f"Next: {self.next_step}")
        return "\n".join(lines)


class InputError(FedctlError):
    """A flag or a file is wrong."""

    exit_code = 2

    @classmethod
    def of(cls, problems: Sequence[str]) -> "InputError":
        if len(problems) == 1:
            return cls(problems[0])
        return cls(f"{len(problems)} problems:", details=[f"- {problem}" for problem in problems])


class RefusedError(FedctlError):
    """The input is well formed, but a check or a guard refuses it."""

    exit_code = 3


class BusyError(FedctlError):
    """Another run is changing the same control plane."""

    exit_code = 4


class CancelledError(FedctlError):
    """A step gave up because another one failed or the user interrupted the run."""

    def __init__(self) -> None:
        super().__init__("cancelled")


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a typo of."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    # difflib undervalues two swapped letters: to it, "esat" is as near to "west" as to "east".
    shuffled = [choice for choice in by_lower_case if sorted(choice) == sorted(word.lower())]
    matches = difflib.get_close_matches(word.lower(), shuffled or by_lower_case, n=1, cutoff=0.5)
    return by_lower_case[matches[0]] if matches else None


def not_one_of(word: str, choices: Iterable[str]) -> str:
    """The sentence for a value outside a closed set."""
    valid = list(choices)
    guess = nearest(word, valid)
    return f"{word!r} is not one of {', '.join(valid)}" + (f"; did you mean {guess!r}?" if guess else "")
