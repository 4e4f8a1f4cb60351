"""Promoting 200 objects of one member, against `karmadactl promote` in a loop."""

import time

from benchmarks.compare.contestants import MeteredKarmadactl
from benchmarks.reading.timing import at_most, medians
from fedctl.base.objects import Ref
from fedctl.base.parallel import map_at_once
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from tests.lab.waiting import eventually
from tests.support import placing as make
from tests.support.random_copies import managed_among

APPLICATIONS, TARGET = 50, 0.2


def _application(namespace, name):
    """One node cannot run that many Pods."""
    web = make.deployment(namespace, name)
    web["spec"]["paused"] = True
    return [web, *(made(namespace, name) for made in (make.service, make.config_map, make.secret))]


def measure(lab, plane, runs):
    fedctl, direct = plane.fedctl, ("--kubeconfig", plane.kubeconfig)
    karmadactl = MeteredKarmadactl(fedctl.home / "karmadactl", lab.karmada_bin / "karmadactl", lab.desk)

    def ours(namespace, _):
        fedctl("promote", "--all", "-n", namespace, "-C", "east", *direct)

    def theirs(namespace, objects):
        """Its time is its own, without that of the fence around it."""
        plane.api.apply(make.namespace_object(namespace))
        started, seconds = time.monotonic(), 0
        for ref in map(Ref.of, objects):
            karmadactl("promote", ref.kind.lower(), ref.name, "-n", namespace, "-C", "east", *direct)
            seconds += karmadactl.last_cost.seconds
        return time.monotonic() - started - seconds

    def until_managed(promote):
        namespace = f"{promote.__name__}-{time.monotonic_ns()}"
        objects = [obj for at in range(APPLICATIONS) for obj in _application(namespace, f"app-{at}")]
        member.create(make.namespace_object(namespace))
        map_at_once(member.create, objects, 4)
        kinds, started = {Ref.of(obj)._replace(name="") for obj in objects}, time.monotonic()
        overhead = promote(namespace, objects) or 0

        def managed():
            return managed_among({Ref.of(obj): obj for kind in kinds for obj in member.list(kind)})

        eventually(lambda: len(managed()) == len(objects), 300)
        return time.monotonic() - started - overhead

    with lab.up("east", preload=False) as east, Cluster(load_target(str(east.kubeconfig))) as member:
        fedctl("join", "east", "--cluster-kubeconfig", east.kubeconfig, *direct)
        mine, loop = medians(
            {
                "fedctl promote": lambda: until_managed(ours),
                "karmadactl promote": lambda: until_managed(theirs),
            },
            runs,
        )
    return at_most("fedctl promote / karmadactl promote", mine / loop, TARGET)
