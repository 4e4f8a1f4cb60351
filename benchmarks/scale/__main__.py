"""Measure fedctl at two sizes, one ten times the other, and fail if the cost grows faster than the size.

KARMADA_BIN=DIR python -m benchmarks.scale [--only members|backup|move]
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.scale import backup, members, move
from benchmarks.scale.cost import MeteredFedctl
from benchmarks.scale.growth import FACTOR
from tests.lab import bed
from tests.lab.signals import interrupt_on_termination
from tests.support.planes import Plane

PARTS = {"members": members, "backup": backup, "move": move}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", choices=PARTS)
    parser.add_argument("--members", type=int, default=500, help="the larger fleet (default: 500)")
    parser.add_argument("--megabytes", type=int, default=500, help="the larger etcd (default: 500)")
    parser.add_argument("--runs", type=int, help="of each command (default: 5 for members, otherwise 1)")
    arguments = parser.parse_args()
    if "KARMADA_BIN" not in os.environ:
        parser.error("KARMADA_BIN must name a directory of Karmada's binaries")
    if min(arguments.members, arguments.megabytes) < FACTOR or (arguments.runs or 1) < 1:
        parser.error(f"a size is at least {FACTOR}, and --runs at least 1")
    return arguments


def measure(lab, part, size, runs):
    """On a cluster of its own, so that one part's load is not in the other's figures."""
    host = lab.up("host")
    try:
        with tempfile.TemporaryDirectory() as home:
            plane = Plane(MeteredFedctl(Path(home)), host, karmada=True)
            plane.install()
            return part.measure(lab, plane, (size // FACTOR, size), runs or part.RUNS)
    finally:
        host.down()


def main():
    arguments = parse_arguments()
    sizes = {"members": arguments.members, "backup": arguments.megabytes, "move": arguments.megabytes}
    programs = Path(os.environ["KARMADA_BIN"]).resolve()
    interrupt_on_termination()
    bed.set_up(programs)
    growths = []
    with bed.Lab.for_this_process(programs) as lab:
        lab.enter()
        for name in [arguments.only] if arguments.only else PARTS:
            growths += measure(lab, PARTS[name], sizes[name], arguments.runs)
    print("", *growths, sep="\n")
    breaches = [breach for growth in growths for breach in growth.breaches()]
    sys.exit("\n".join(breaches) or 0)


if __name__ == "__main__":
    main()
