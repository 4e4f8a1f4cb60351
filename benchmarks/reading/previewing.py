"""`preview` among 5,000 workloads and 500 imitated members, for one policy and for all of them."""

from benchmarks.reading.imitation import NAMESPACE, NAMESPACES, imitated_federation
from benchmarks.reading.timing import at_most, medians, timed
from benchmarks.scale.members import ORIGINAL
from fedctl.base.documents import dump_yaml
from tests.support import placing as make

MEMBERS, WORKLOADS, SECONDS = 500, 5000, 10


def _changes():
    """Each with what its preview must say, and its exit code."""
    placement, web = {"replicaScheduling": make.BY_ROOM}, make.deployment(NAMESPACE, f"web-{NAMESPACES * 4}")
    labelling = {"labelsOverrider": [{"operator": "add", "value": {"reviewed": "yes"}}]}
    for_all = make.override(web, labelling, selecting={"name": ""}) | {
        "kind": "ClusterOverridePolicy",
        "metadata": {"name": "all"},
    }
    away = placement | {"clusterAffinity": {"exclude": [ORIGINAL]}}
    others = [
        make.deployment(f"team-{number % NAMESPACES}" if number % NAMESPACES else NAMESPACE, f"web-{number}")
        for number in range(1, WORKLOADS)
    ]
    return {
        "one policy": ([make.policy(web, make.on("esat"))], "1 object affected", 3),
        "an override of every workload": ([for_all], f"{WORKLOADS:,} objects affected", 0),
        "every policy": ([make.policy(obj, away) for obj in others], "objects affected", 3),
    }


def measure(lab, plane, runs):
    fedctl, commands = plane.fedctl, {}
    for number, (title, (objects, says, code)) in enumerate(_changes().items()):
        (path := fedctl.home / f"{number}.yaml").write_text(dump_yaml(*objects))
        words = ("preview", "-f", path, "--kubeconfig", plane.kubeconfig)
        commands[f"preview of {title}"] = timed(fedctl, *words, says=says, code=code)
    with imitated_federation(lab, plane) as (_, fleet, workloads):
        fleet.grow_to(MEMBERS)
        workloads.grow_to(WORKLOADS, lambda number: number % 4 and number // 4 % MEMBERS)
        found = zip(commands, medians(commands, runs), strict=True)
    return [miss for title, seconds in found for miss in at_most(f"{title}, seconds", seconds, SECONDS)]
