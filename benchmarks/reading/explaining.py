"""`why` among 5,000 workloads and 500 imitated members."""

from benchmarks.reading.imitation import NAME, NAMESPACE, imitated_federation
from benchmarks.reading.timing import at_most, delay_by_a_dead_member, medians, timed
from tests.support.placing import deployment

MEMBERS, WORKLOADS = 500, 5000
TARGET = 2


def measure(lab, plane, runs):
    fedctl = plane.fedctl
    direct, asked = ("--kubeconfig", plane.kubeconfig), ("why", f"deployment/{NAME}", "-n", NAMESPACE)
    with imitated_federation(lab, plane) as (member, fleet, workloads):
        plane.api.apply(deployment(NAMESPACE, "unclaimed"))
        fleet.grow_to(MEMBERS)
        workloads.grow_to(WORKLOADS, lambda number: number % MEMBERS)
        commands = {
            "members list": timed(fedctl, "members", "list", *direct, says="member-", count=MEMBERS),
            "why": timed(fedctl, *asked, *direct, says="1 Pod ready"),
            "why, with no policy": timed(
                fedctl, "why", "deployment/unclaimed", "-n", NAMESPACE, *direct, says="no policy", code=1
            ),
        }
        listing, sound, unclaimed = medians(commands, runs)
        medians(
            {
                "why --all": timed(
                    fedctl, "why", "--all", *direct, says=f"of {WORKLOADS + 1:,} objects", code=1
                )
            },
            1,
        )
        member.freeze()
        (dead,) = medians(
            {"why, with a dead member": timed(fedctl, *asked, *direct, says="no answer within")}, 3
        )
    return [
        *at_most("why / members list", sound / listing, TARGET),
        *at_most("why, with no policy / members list", unclaimed / listing, TARGET),
        *delay_by_a_dead_member("why", dead, sound),
    ]
