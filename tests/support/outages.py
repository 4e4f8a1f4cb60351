"""Take a command's cluster away at a point that its own progress marks."""

import time


def through_an_outage(cluster, process, *, after, seconds, timeout):
    """What the command says from then on."""
    next(line for line in process.stderr if after in line)
    cluster.freeze()
    try:
        time.sleep(seconds)
    finally:
        cluster.thaw()
    return "".join(process.communicate(timeout=timeout))
