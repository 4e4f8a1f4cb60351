"""Time `why`, the forecast, `get`, `preview` and `promote`, and fail if one misses its target.

KARMADA_BIN=DIR python -m benchmarks.reading [--only why|forecast|get|preview|promote]
"""

import argparse
import compileall
import os
import sys
import tempfile
from pathlib import Path

import fedctl
from benchmarks.reading import across_members, explaining, forecasting, previewing, promoting
from benchmarks.scale.cost import MeteredFedctl
from tests.lab import bed
from tests.lab.signals import interrupt_on_termination
from tests.support.planes import Plane

PARTS = {
    "why": explaining,
    "forecast": forecasting,
    "get": across_members,
    "preview": previewing,
    "promote": promoting,
}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--runs", type=int, default=5, help="of each command (default: 5)")
    arguments = parser.parse_args()
    if "KARMADA_BIN" not in os.environ:
        parser.error("KARMADA_BIN must name a directory of Karmada's binaries")
    if arguments.runs < 1:
        parser.error("--runs is at least 1")
    return arguments


def main():
    arguments, misses = parse_arguments(), []
    programs = Path(os.environ["KARMADA_BIN"]).resolve()
    compileall.compile_dir(Path(fedctl.__file__).parent, quiet=1)
    interrupt_on_termination()
    bed.set_up(programs)
    with bed.Lab.for_this_process(programs) as lab:
        lab.enter()
        for name in [arguments.only] if arguments.only else PARTS:
            with lab.up("host") as host, tempfile.TemporaryDirectory() as home:
                plane = Plane(MeteredFedctl(Path(home)), host, karmada=True)
                plane.install()
                misses += PARTS[name].measure(lab, plane, arguments.runs)
    sys.exit("\n".join(misses) or 0)


if __name__ == "__main__":
    main()
