"""Time `fedctl init` against `karmadactl init`, in turns, each on a fresh cluster.

KARMADA_BIN=FOLDER python -m benchmarks.init_time --crds crds.tar.gz
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

from tests.lab import bed
from tests.lab.programs import Fedctl, Karmadactl
from tests.lab.signals import interrupt_on_termination

# A kubelet delays the first probes of its first seconds at random, which no real host would show.
SETTLING_SECONDS = 10


def time_init(lab, program, *flags):
    host = lab.up("host")
    try:
        time.sleep(SETTLING_SECONDS)
        return program("init", *flags, cluster=host).seconds
    finally:
        host.down()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--crds", type=Path, required=True, help="the official crds.tar.gz, for karmadactl")
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    if "KARMADA_BIN" not in os.environ:
        parser.error("KARMADA_BIN must name a folder of Karmada's programs, with karmadactl")
    programs = Path(os.environ["KARMADA_BIN"]).resolve()
    interrupt_on_termination()
    bed.set_up(programs)
    seconds = {"fedctl": [], "karmadactl": []}
    with bed.Lab.for_this_process(programs) as lab, tempfile.TemporaryDirectory() as scratch:
        lab.enter()
        for run in range(arguments.runs):
            stock = Karmadactl(Path(scratch, f"karmadactl-{run}"), programs / "karmadactl", lab.desk)
            seconds["fedctl"].append(time_init(lab, Fedctl(Path(scratch, f"fedctl-{run}"))))
            seconds["karmadactl"].append(time_init(lab, stock, "--crds", arguments.crds.resolve()))
            print(*(f"{name} {times[-1]:.1f} s" for name, times in seconds.items()), sep=", ", flush=True)
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    for name, times in seconds.items():
        print(f"{name}: median {medians[name]:.1f} s, from {min(times):.1f} to {max(times):.1f} s")
    print(f"ratio: {medians['fedctl'] / medians['karmadactl']:.2f}")


if __name__ == "__main__":
    main()
