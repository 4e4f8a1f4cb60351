"""The targets, and the runs set against them."""

import statistics
from typing import NamedTuple

from benchmarks.compare import cold


class Target(NamedTuple):
    work: str
    title: str
    limit: float | None
    against: tuple[str, str] | None = None
    """The program and the work of which `limit` is a multiple. Default: karmadactl at the same work."""


_FIRST_INIT = ("fedctl", "init")
TARGETS = (
    Target(cold.WORK, "`init` on an empty node, until usable", 0.35),
    Target("init", "`init`, until usable", 0.2),
    Target("init again", "`init` with nothing to change", 0.15, _FIRST_INIT),
    Target("argument", "Changing one scheduler argument", 0.6, _FIRST_INIT),
    Target("renew", "`certs renew`", 1.2, _FIRST_INIT),
    Target("rotate", "`encryption rotate`", 1.5, _FIRST_INIT),
    Target("rotate-ca", "`certs rotate-ca`, with a push and a pull member", 5, _FIRST_INIT),
    Target("join", "`join`, until Ready", 0.5),
    Target("register", "`register`, until Ready", 0.33),
    Target("fleet", "A fleet of push members, until Ready", 0.33),
    Target("unjoin", "`unjoin`, until the Cluster is gone", 0.33),
    Target("unregister", "`unregister`, until the Cluster is gone", 0.33),
    Target("cordon", "`cordon`", 3.5),
    Target("uncordon", "`uncordon`", 3.5),
    Target("token list", "`token list`", 3.5),
    Target("get", "`get`, on one member", 3.5),
    Target("help", "`--help`", 3),
    Target("unknown flag", "An unknown flag", 3),
    # It checks every setting before it answers, and benchmarks/README.md shows that this cannot fit into 3.
    Target("wrong value", "A flag with a wrong value", None),
)
MEMORY_LIMIT = 100


def spread(values, unit="s"):
    if not values:
        return ""
    median = statistics.median(values)
    digits = 0 if unit == "MB" else 1 if median >= 10 else 2
    return f"{median:.{digits}f} {unit} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def table(heading, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows))


class Report:
    def __init__(self, runs):
        """Each run is a dict with its `program`, its `figures` by work and its `phases`."""
        self._runs = runs

    def values(self, program, work, section="figures"):
        return [
            run[section][work] for run in self._runs if run["program"] == program and work in run[section]
        ]

    def median(self, program, work):
        return statistics.median(self.values(program, work))

    def _baseline(self, target):
        return target.against or ("karmadactl", target.work)

    @property
    def measured(self):
        return [t for t in TARGETS if self.values("fedctl", t.work) and self.values(*self._baseline(t))]

    def ratio(self, target):
        return self.median("fedctl", target.work) / self.median(*self._baseline(target))

    def misses(self):
        found = [
            f"{target.title}: {self.ratio(target):.3f} is above {target.limit}"
            for target in self.measured
            if target.limit and self.ratio(target) > target.limit
        ]
        peak = max(self.values("fedctl", "memory"), default=0)
        return found + (
            [f"init's memory: {peak:.0f} MB is above {MEMORY_LIMIT}"] if peak > MEMORY_LIMIT else []
        )

    def _rows(self):
        for target in TARGETS:
            times = [spread(self.values(program, target.work)) for program in ("fedctl", "karmadactl")]
            of_what = " of a first `init`" if target.against else ""
            ratio = f"{self.ratio(target):.2f}{of_what}" if target in self.measured else ""
            if any(times):
                yield target.title, *times, ratio, str(target.limit or "")
        if self.values("fedctl", "memory"):
            peaks = [spread(self.values(program, "memory"), "MB") for program in ("fedctl", "karmadactl")]
            yield "Peak memory of `init`", *peaks, "", f"{MEMORY_LIMIT} MB"

    def _pulling_alone(self):
        if not (values := self.values(cold.PULL_ALONE, cold.WORK)):
            return ""
        shares = [
            f"{statistics.median(values) / self.median(program, cold.WORK):.2f} of {program}'s time"
            for program in ("fedctl", "karmadactl")
            if self.values(program, cold.WORK)
        ]
        return ", ".join([f"Pulling the images alone takes {spread(values)}", *shares]) + "."

    def __str__(self):
        phases = dict.fromkeys(phase for run in self._runs for phase in run["phases"])
        times = [(phase, spread(self.values("fedctl", phase, "phases"))) for phase in phases]
        rows = list(self._rows())
        works = table(("Work", "fedctl", "karmadactl", "Ratio", "At most"), rows) if rows else ""
        sections = (works, self._pulling_alone(), table(("Phase", "Time"), times) if times else "")
        return "\n\n".join(filter(None, sections))
