"""Time fedctl and karmadactl in turns, and fail if fedctl misses a target.

KARMADA_BIN=FOLDER python -m benchmarks.compare --crds crds.tar.gz
"""

import argparse
import compileall
import json
import os
import sys
import tempfile
from pathlib import Path

import fedctl
from benchmarks.compare import chart
from benchmarks.compare.contestants import Ours, Theirs
from benchmarks.compare.course import PARTS, Course
from benchmarks.compare.report import Report
from tests.lab import bed
from tests.lab.signals import interrupt_on_termination

PROGRAMS = ("fedctl", "karmadactl")


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--crds", type=Path, required=True, help="the official crds.tar.gz, for karmadactl")
    parser.add_argument("--karmadactl", type=Path, help="default: the one in KARMADA_BIN")
    parser.add_argument("--runs", type=int, default=5, help="of each program (default: 5)")
    parser.add_argument("--members", type=int, default=100, help="in the fleet (default: 100)")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=PROGRAMS)
    parser.add_argument("--json", type=Path, help="write every run's figures here")
    parser.add_argument("--chart", type=Path, help="write an SVG here")
    arguments = parser.parse_args()
    if "KARMADA_BIN" not in os.environ:
        parser.error("KARMADA_BIN must name a folder of Karmada's programs")
    arguments.folder = Path(os.environ["KARMADA_BIN"]).resolve()
    arguments.karmadactl = (arguments.karmadactl or arguments.folder / "karmadactl").resolve()
    for path in (arguments.karmadactl, arguments.crds):
        if not path.is_file():
            parser.error(f"there is no file {path}")
    if min(arguments.runs, arguments.members) < 1:
        parser.error("--runs and --members are at least 1")
    return arguments


def one_run(lab, program, arguments):
    with tempfile.TemporaryDirectory() as home:
        if program == "fedctl":
            contestant = Ours(Path(home))
        else:
            contestant = Theirs(Path(home), arguments.karmadactl, lab.desk, arguments.crds.resolve())
        with Course(lab, contestant, arguments.members) as course:
            course.run(list(arguments.parts))
    print(
        f"{program}:", ", ".join(f"{work} {value:.2f}" for work, value in course.figures.items()), flush=True
    )
    return {"program": program, "figures": course.figures, "phases": course.phases}


def main():
    arguments = parse_arguments()
    # As pip does for an installed copy.
    compileall.compile_dir(Path(fedctl.__file__).parent, quiet=1)
    interrupt_on_termination()
    bed.set_up(arguments.folder)
    runs = []
    with bed.Lab.for_this_process(arguments.folder) as lab:
        lab.enter()
        for program in list(arguments.programs) * arguments.runs:
            runs.append(one_run(lab, program, arguments))
            if arguments.json:
                arguments.json.write_text(json.dumps(runs, indent=1))
    report = Report(runs)
    print(f"\n{report}")
    if arguments.chart:
        arguments.chart.write_text(chart.draw(report))
    sys.exit("\n".join(report.misses()) or 0)


if __name__ == "__main__":
    main()
