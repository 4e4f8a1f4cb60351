"""The table of readings, and the bounds on them."""

import collections
import statistics

from benchmarks.commands.terminal import Reading
from benchmarks.compare.report import table

GROWTH, SILENCE_SECONDS = 12, 2
COMMAND, CALL, THEIRS = "command", "API", "karmadactl"
SIZES = {"small": (0, 0), "tenth": (50, 500), "large": (500, 5000)}
"""The imitated members and workloads."""


class Report:
    def __init__(self):
        self._readings = collections.defaultdict(list)
        self.failures = []

    def add(self, size, title, way, reading):
        self._readings[size, title, way].append(reading)

    def typical(self, size, title, way):
        """The median time, and the worst of the rest."""
        if not (readings := self._readings.get((size, title, way))):
            return None
        seconds, megabytes, silences = zip(*readings, strict=True)
        return Reading(statistics.median(seconds), max(megabytes), max(silences))

    def misses(self):
        found = list(self.failures)
        for size, title, way in (key for key in self._readings if key[-1] != THEIRS):
            reading, tenth = self.typical(size, title, way), self.typical("tenth", title, way)
            if way == COMMAND and reading.silence > SILENCE_SECONDS:
                found.append(f"{title} ({size}) is silent for {reading.silence:.1f} s")
            for what in ("seconds", "megabytes") if size == "large" and tenth else ():
                if (ratio := getattr(reading, what) / getattr(tenth, what)) > GROWTH:
                    found.append(f"{title} ({way}) takes {ratio:.1f} times the {what} at ten times the size")
        return found

    def _row(self, size, title):
        command, call, theirs = (self.typical(size, title, way) for way in (COMMAND, CALL, THEIRS))
        costs = [f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB" if cost else "" for cost in (command, call)]
        ratio = f"{command.seconds / theirs.seconds:.2f}" if command and theirs else ""
        return f"`{title}`", size, *costs, f"{command.silence:.1f} s" if command else "", ratio

    def __str__(self):
        rows = [self._row(*key) for key in dict.fromkeys((size, title) for size, title, _ in self._readings)]
        return table(
            ("Command", "Size", "Command line", "API", "Longest silence", "Of karmadactl's time"), rows
        )
