"""What a cluster looked like when a test failed."""

from tests.lab.commands import CommandError

RECENT_EVENTS = 40


def describe(cluster):
    if cluster.is_frozen:
        return "frozen"
    try:
        pods = cluster.run("get", "pods", "--all-namespaces", "--output=wide", timeout=15)
        events = cluster.run("events", "--all-namespaces", timeout=15)
    except CommandError as error:
        return str(error)
    return "\n".join([pods.stdout or pods.stderr, *events.stdout.splitlines()[-RECENT_EVENTS:]])
