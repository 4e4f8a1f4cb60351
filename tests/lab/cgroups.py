"""A node's control groups, which hold all of its processes and nothing else."""

import errno
import os
from pathlib import Path

from tests.lab.waiting import eventually

ROOT = Path("/sys/fs/cgroup")


def is_pure_v2():
    return (ROOT / "cgroup.controllers").exists()


def obstacle():
    version_2 = ROOT if is_pure_v2() else ROOT / "unified"
    if not os.access(version_2 / "cgroup.procs", os.W_OK):
        return f"the lab needs a writable cgroup v2 hierarchy, at {ROOT} or {ROOT}/unified"
    return None


def plan(name):
    """The directories of a node's groups, one in each hierarchy."""
    if is_pure_v2():
        # A group with processes of its own, as the caller's is, cannot hand controllers down.
        return [ROOT / name]
    groups = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        groups.append(ROOT / (controllers.removeprefix("name=") or "unified") / own.lstrip("/") / name)
    return groups


def create(groups):
    if is_pure_v2():
        wanted = {"cpu", "cpuset", "hugetlb", "io", "memory", "pids"}
        offered = wanted.intersection((ROOT / "cgroup.controllers").read_text().split())
        (ROOT / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in offered))
    for group in groups:
        group.mkdir()
        if group.is_relative_to(ROOT / "cpuset"):
            for setting in ("cpuset.cpus", "cpuset.mems"):
                (group / setting).write_text((group.parent / setting).read_text())


def version_2_groups(groups):
    return [group for group in groups if (group / "cgroup.freeze").exists()]


def set_frozen(groups, frozen):
    (group,) = version_2_groups(groups)
    (group / "cgroup.freeze").write_text(str(int(frozen)))
    eventually(lambda: f"frozen {int(frozen)}" in (group / "cgroup.events").read_text(), interval=0.02)


def multiply_cpu_share(groups, factor):
    name, default = ("cpu.weight", 100) if is_pure_v2() else ("cpu.shares", 1024)
    (setting,) = [group / name for group in groups if (group / name).exists()]
    setting.write_text(str(default * factor))


def destroy(groups):
    for group in version_2_groups(groups):
        (group / "cgroup.kill").write_text("1")
    eventually(lambda: all(map(try_to_remove, groups)), interval=0.05)


def try_to_remove(group):
    try:
        for folder, _, _ in os.walk(group, topdown=False):
            # runc freezes a container for a moment, and under cgroup v1 a frozen process cannot die.
            if (freezer := Path(folder, "freezer.state")).exists():
                freezer.write_text("THAWED")
            Path(folder).rmdir()
    except OSError as error:
        if error.errno != errno.EBUSY:
            raise
    return not group.exists()
