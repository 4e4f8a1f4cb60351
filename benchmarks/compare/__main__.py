"""Time fedctl and karmadactl in turns, and fail if fedctl misses a target.

KARMADA_BIN=DIR python -m benchmarks.compare --crds crds.tar.gz
"""

import argparse
import compileall
import json
import os
import sys
import tempfile
from pathlib import Path

import fedctl
from benchmarks.compare import chart, cold
from benchmarks.compare.contestants import Ours, Theirs
from benchmarks.compare.course import PARTS, Course
from benchmarks.compare.report import Report, table
from tests.lab import bed
from tests.lab.signals import interrupt_on_termination

PROGRAMS = ("fedctl", "karmadactl", cold.PULL_ALONE)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--crds", type=Path, help="the official crds.tar.gz, for karmadactl")
    parser.add_argument("--karmadactl", type=Path, help="default: the one in KARMADA_BIN")
    parser.add_argument("--runs", type=int, default=5, help="of each program (default: 5)")
    parser.add_argument("--members", type=int, default=100, help="in the fleet (default: 100)")
    parser.add_argument(
        "--parts", nargs="+", choices=PARTS, default=PARTS, help="init is warm; cold has an empty node"
    )
    parser.add_argument(
        "--programs", nargs="+", choices=PROGRAMS, default=PROGRAMS, help="pull: the images alone"
    )
    parser.add_argument("--megabits", type=int, default=100, help="per second, for cold (default: 100)")
    parser.add_argument("--timeline", action="store_true", help="print the steps of each install")
    parser.add_argument("--json", type=Path, help="write every run's figures here")
    parser.add_argument("--chart", type=Path, help="write an SVG here")
    arguments = parser.parse_args()
    if "KARMADA_BIN" not in os.environ:
        parser.error("KARMADA_BIN must name a directory of Karmada's binaries")
    arguments.folder = Path(os.environ["KARMADA_BIN"]).resolve()
    arguments.karmadactl = (arguments.karmadactl or arguments.folder / "karmadactl").resolve()
    if "karmadactl" in arguments.programs:
        if not arguments.crds:
            parser.error("karmadactl needs --crds")
        for path in (arguments.karmadactl, arguments.crds):
            if not path.is_file():
                parser.error(f"there is no file {path}")
    if "cold" not in arguments.parts and set(arguments.programs) == {cold.PULL_ALONE}:
        parser.error("pull needs cold among --parts")
    if min(arguments.runs, arguments.members, arguments.megabits) < 1:
        parser.error("--runs, --members and --megabits are at least 1")
    for path in filter(None, (arguments.json, arguments.chart)):
        if not path.parent.is_dir():
            parser.error(f"there is no directory {path.parent}")
    return arguments


def contestant_for(program, home, lab, arguments):
    if program == "karmadactl":
        return Theirs(home, arguments.karmadactl, lab.desk, arguments.crds.resolve())
    return Ours(home) if program == "fedctl" else None


def one_run(lab, program, arguments, work):
    with tempfile.TemporaryDirectory() as home:
        contestant = contestant_for(program, Path(home), lab, arguments)
        with Course(lab, contestant, arguments.members, prints_timeline=arguments.timeline) as course:
            work(course)
    print(
        f"{program}:", ", ".join(f"{name} {value:.2f}" for name, value in course.figures.items()), flush=True
    )
    return {"program": program, "figures": course.figures, "phases": course.phases}


def warm_runs(lab, arguments):
    parts = [part for part in arguments.parts if part not in ("cold", "upkeep")]
    programs = [program for program in arguments.programs if program != cold.PULL_ALONE]
    for program in programs * arguments.runs if parts else ():
        yield one_run(lab, program, arguments, lambda course: course.run(parts))


def upkeep_runs(lab, arguments):
    if "upkeep" in arguments.parts and "fedctl" in arguments.programs:
        for _ in range(arguments.runs):
            yield one_run(lab, "fedctl", arguments, Course.run_upkeep)


def cold_runs(lab, arguments):
    if "cold" not in arguments.parts:
        return
    folder = lab.folder / "registry"
    folder.mkdir()
    with cold.registry(folder, arguments.folder, arguments.megabits) as registry:
        print(table(("Image", "Compressed"), cold.sizes(registry)), end="\n\n", flush=True)
        for program in list(arguments.programs) * arguments.runs:
            yield one_run(lab, program, arguments, lambda course: course.run_cold(registry))


def main():
    arguments = parse_arguments()
    # As pip does for an installed copy.
    compileall.compile_dir(Path(fedctl.__file__).parent, quiet=1)
    interrupt_on_termination()
    bed.set_up(arguments.folder)
    runs = []
    with bed.Lab.for_this_process(arguments.folder) as lab:
        lab.enter()
        for finished in (run for part in (warm_runs, upkeep_runs, cold_runs) for run in part(lab, arguments)):
            runs.append(finished)
            if arguments.json:
                arguments.json.write_text(json.dumps(runs, indent=1))
    report = Report(runs)
    print(f"\n{report}")
    if arguments.chart:
        arguments.chart.write_text(chart.draw(report))
    sys.exit("\n".join(report.misses()) or 0)


if __name__ == "__main__":
    main()
