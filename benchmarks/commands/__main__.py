"""Time every command on federations of three sizes, and fail if one grows too fast, stays silent or fails.

KARMADA_BIN=DIR KARMADA_RELEASES=DIR python -m benchmarks.commands --crds crds.tar.gz
"""

import argparse
import compileall
import itertools
import json
import os
import sys
import tempfile
from pathlib import Path

import fedctl
from benchmarks.commands import catalogue
from benchmarks.commands.federation import NEXT, TUNING, Federation
from benchmarks.commands.report import CALL, COMMAND, SIZES, THEIRS, Report
from benchmarks.commands.terminal import on_a_terminal
from benchmarks.compare.contestants import MeteredKarmadactl
from benchmarks.scale.cost import Metered, MeteredFedctl
from tests.lab import bed
from tests.lab.commands import LabError
from tests.lab.programs import Program
from tests.lab.signals import interrupt_on_termination
from tests.support import releases
from tests.support.paths import CHECKOUT


class MeteredPython(Metered, Program):
    def command(self, args):
        return [*self.launcher, sys.executable, *args]


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--crds", type=Path, help="the official crds.tar.gz, to time karmadactl and adopt")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--ways", nargs="+", choices=(COMMAND, CALL), default=(COMMAND, CALL))
    parser.add_argument("--runs", type=int, default=1, help="of each command (default: 1)")
    arguments = parser.parse_args()
    if "KARMADA_BIN" not in os.environ:
        parser.error("KARMADA_BIN must name a directory of Karmada's binaries")
    if missing := releases.why_missing(NEXT):
        parser.error(missing)
    if arguments.runs < 1:
        parser.error("--runs is at least 1")
    if arguments.crds and not arguments.crds.is_file():
        parser.error(f"there is no file {arguments.crds}")
    return arguments


class Run:
    """Of one size, through the command line or the API, in a home of its own."""

    def __init__(self, lab, report, size, way, home):
        self._lab, self._report, self._size, self._way = lab, report, size, way
        self._fedctl, self._python = MeteredFedctl(home / "user"), MeteredPython(home / "user")

    def _read(self, federation, work, way, program, flags):
        if work.before:
            getattr(federation, work.before)()
        if way == CALL and not work.call:
            return None
        values, env = federation.values, None
        words = [*work.title.split(), *(word.format(**values) for word in work.arguments.split()), *flags]
        if way == CALL:
            program, env = self._python, {"PYTHONPATH": CHECKOUT}
            words = ["-m", "benchmarks.commands.call", work.title, json.dumps(values)]
        excuse = "member-1" if work.asks_every_member and federation.is_imitated else None
        return on_a_terminal(program, words, federation.host, env, excuse=excuse)

    def _time(self, federation, work, way, program, *flags):
        label = f"{work.title} ({self._size}, {way})"
        try:
            reading = self._read(federation, work, way, program, flags)
        except (LabError, AssertionError) as error:
            self._report.failures.append(f"{label} failed")
            print(f"{label} {error}", flush=True)
            return
        if reading:
            self._report.add(self._size, work.title, way, reading)
            print(label, *(f"{name} {value:.2f}" for name, value in reading._asdict().items()), flush=True)

    def own_life(self):
        with (
            self._fedctl,
            self._python,
            Federation(self._lab, self._fedctl, *SIZES[self._size]) as federation,
        ):
            for work in catalogue.LIFE:
                self._time(federation, work, self._way, self._fedctl)
                if work is catalogue.INIT and federation.is_imitated:
                    self._fedctl("init", *TUNING, cluster=federation.host)

    def karmadactl_then_adoption(self, crds):
        home = self._fedctl.home.with_name("karmadactl")
        karmadactl = MeteredKarmadactl(home, self._lab.karmada_bin / "karmadactl", self._lab.desk)
        with karmadactl, Federation(self._lab, karmadactl, *SIZES[self._size]) as federation:
            for work in catalogue.LIFE:
                if work is catalogue.INIT:
                    tuning = TUNING if federation.is_imitated else ()
                    self._time(federation, work, THEIRS, karmadactl, "--crds", crds, *tuning)
                elif work.is_karmadactls_too:
                    self._time(federation, work, THEIRS, karmadactl)
            self._time(federation, catalogue.ADOPT, self._way, self._fedctl)


def main():
    arguments, report = parse_arguments(), Report()
    programs = Path(os.environ["KARMADA_BIN"]).resolve()
    compileall.compile_dir(Path(fedctl.__file__).parent, quiet=1)
    interrupt_on_termination()
    bed.set_up(programs)
    with bed.Lab.for_this_process(programs) as lab:
        lab.enter()
        for _, size, way in itertools.product(range(arguments.runs), arguments.sizes, arguments.ways):
            with tempfile.TemporaryDirectory() as home:
                Run(lab, report, size, way, Path(home)).own_life()
            if arguments.crds:
                with tempfile.TemporaryDirectory() as home:
                    Run(lab, report, size, way, Path(home)).karmadactl_then_adoption(arguments.crds.resolve())
    print(f"\n{report}")
    sys.exit("\n".join(report.misses()) or 0)


if __name__ == "__main__":
    main()
