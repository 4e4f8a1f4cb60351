"""Which versions of etcd and Kubernetes may follow one another on the same data."""

import re

Version = tuple[int, int, int]

OLDEST_ETCD = (3, 5, 11)
"""The first with /readyz and /livez, which the probes ask."""
LAST_ETCD_BEFORE_3_6 = (3, 5, 26)
"""Earlier ones may keep removed members in their store, and 3.6 would bring those back."""
ADVISED_BEFORE_3_6 = (3, 5, 32)
"""By etcd's upgrade guide. What the patches in between add concerns v2 data, which Kubernetes has none of."""
FIRST_SOUND_3_6 = (3, 6, 5)
"""Before it, defragmenting and promoting a learner have bugs. From it on, the image has etcdutl."""


def version_in(tag_or_image: str) -> Version | None:
    """None for a digest, or a tag such as `latest`."""
    tag = tag_or_image.partition("@")[0].rpartition("/")[2].rpartition(":")[2]
    found = re.match(r"v?([0-9]{1,4})\.([0-9]{1,4})\.([0-9]{1,4})(?![0-9])", tag)
    return (int(found[1]), int(found[2]), int(found[3])) if found else None


def text_of(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def newer(present: str, offered: str) -> str:
    """Of two tags. One that shows no version is somebody's own build, and stays."""
    old, new = version_in(present), version_in(offered)
    return offered if old and new and new > old else present


def step_fault(old: Version, new: Version) -> str:
    if new[:2] < old[:2]:
        return f"would be downgraded from {text_of(old)} to {text_of(new)}, which cannot read its data"
    if new[:2] > (old[0], old[1] + 1):
        return f"would skip a minor version, from {text_of(old)} to {text_of(new)}"
    return ""
