"""Measure the memory and CPU of every container that fedctl starts.

KARMADA_BIN=DIR python -m benchmarks.footprint
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

from benchmarks.compare.report import table
from benchmarks.footprint.meter import Meter
from tests.lab import bed
from tests.lab.programs import Fedctl
from tests.lab.signals import interrupt_on_termination
from tests.lab.waiting import eventually
from tests.support.enrolment import Line, workload
from tests.support.planes import Plane

NAMESPACE, MEMBER = "karmada-system", "member"
SETTLING_SECONDS = 15
HELPER_INTERVAL = 0.01
SEARCHED = {
    "apiVersion": "search.karmada.io/v1alpha1",
    "kind": "ResourceRegistry",
    "metadata": {"name": "workloads"},
    "spec": {
        "targetCluster": {"clusterNames": [MEMBER]},
        "resourceSelectors": [
            {"apiVersion": "apps/v1", "kind": "Deployment"},
            {"apiVersion": "v1", "kind": "Pod"},
        ],
    },
}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--workloads", type=int, default=36, help="Deployments to propagate (default: 36)")
    parser.add_argument("--seconds", type=int, default=45, help="of each quiet measurement (default: 45)")
    arguments = parser.parse_args()
    if "KARMADA_BIN" not in os.environ:
        parser.error("KARMADA_BIN must name a directory of Karmada's binaries")
    if min(arguments.workloads, arguments.seconds) < 1:
        parser.error("--workloads and --seconds are at least 1")
    return arguments


def at_rest(meter, seconds):
    time.sleep(SETTLING_SECONDS)
    with meter.measuring() as uses:
        time.sleep(seconds)
    return uses


def add_member(plane, member):
    printed = plane.fedctl("token", "create", "--print-register-command", "--kubeconfig", plane.kubeconfig)
    plane.fedctl(*Line.printed_in(printed.stdout).words, "--cluster-name", MEMBER, cluster=member)
    plane.run("addons", "enable", "all", "--cluster", MEMBER, "--member-kubeconfig", member.kubeconfig)
    plane.api.apply(SEARCHED)


def propagate(api, count):
    def ready_replicas():
        return sum(each.get("status", {}).get("readyReplicas", 0) for each in api.get("deployments")["items"])

    api.apply(*(obj for number in range(count) for obj in workload(f"app-{number}", [MEMBER])))
    eventually(lambda: ready_replicas() == count, timeout=600, interval=2)


def helpers_of_a_restore(plane):
    """The snapshot's size, and the Use of each container that only a restore starts."""
    meter = Meter(NAMESPACE, plane.host)
    lasting = meter.read()
    made = plane.run("backup", "backup.tar.gz", "--output=json").json()
    with meter.measuring(HELPER_INTERVAL) as uses:
        plane.run("restore", made["file"], "--yes", timeout=900)
    return made["snapshot"]["bytes"], {name: use for name, use in uses.items() if name not in lasting}


def stages_of(plane, member, arguments):
    meter = Meter(NAMESPACE, plane.host, member)
    plane.install()
    plane.run("addons", "enable", "all")
    stages = {"No member": at_rest(meter, arguments.seconds)}
    add_member(plane, member)
    with meter.measuring() as stages["Propagating"]:
        propagate(plane.api, arguments.workloads)
    stages["Afterwards"] = at_rest(meter, arguments.seconds)
    return stages


def rows(stages):
    for name in sorted({name for uses in stages.values() for name in uses}):
        own = [uses.get(name) for uses in stages.values()]
        yield f"`{name}`", *(f"{use.mebibytes:.0f} MiB, {use.millicores:.0f}m" if use else "" for use in own)


def main():
    arguments = parse_arguments()
    programs = Path(os.environ["KARMADA_BIN"]).resolve()
    interrupt_on_termination()
    bed.set_up(programs)
    with bed.Lab.for_this_process(programs) as lab, tempfile.TemporaryDirectory() as home:
        lab.enter()
        plane = Plane(Fedctl(Path(home)), lab.up("host"), karmada=True, namespace=NAMESPACE)
        stages = stages_of(plane, lab.up(MEMBER), arguments)
        print(table(("Container", *stages), rows(stages)), flush=True)
        size, helpers = helpers_of_a_restore(plane)
    peaks = [(f"`{name}`", f"{use.mebibytes:.0f} MiB") for name, use in sorted(helpers.items())]
    print("", table((f"Helper, for a snapshot of {size / 1e6:.0f} MB", "Memory"), peaks), sep="\n")


if __name__ == "__main__":
    main()
