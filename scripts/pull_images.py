"""Fetch Karmada's images for the demo, over the machine's own network: a lab node has no route out."""

import re
import time

from tests.lab import images, machine, tools
from tests.lab.commands import CommandError, LabError, run

OFFICIAL_REGISTRY = "docker.io/karmada"
PROGRAMS = (*machine.CONTROL_PLANE_PROGRAMS, "karmada-agent")
ANSWER_SECONDS, PULL_SECONDS = 20, 600


def source_of(registry, program):
    """skopeo's name for an image. A registry is taken as `fedctl init --private-image-registry` takes it."""
    place = registry.removeprefix("http://").removeprefix("https://").rstrip("/")
    return f"docker://{place}/{images.karmada_image_name(program).rpartition('/')[2]}"


def pull(registry, folder, say):
    """Archives of the control plane's images and the agent's, under their official names."""
    tools.install_debian_packages({"skopeo": "skopeo"}, say)
    verify = str(not registry.startswith("http://")).lower()
    sources = {program: source_of(registry, program) for program in PROGRAMS}
    # Asking for the manifests first keeps the wait short where the registry is blocked or lacks an image.
    for source in sources.values():
        skopeo("inspect", "--raw", f"--tls-verify={verify}", source, seconds=ANSWER_SECONDS)
    deadline = time.monotonic() + PULL_SECONDS
    archives = []
    for program, source in sources.items():
        say(f"pulling {source.removeprefix('docker://')}")
        archives.append(folder / f"{program}.tar")
        target = f"docker-archive:{archives[-1]}:{images.karmada_image_name(program)}"
        seconds = max(1, round(deadline - time.monotonic()))
        skopeo("copy", "--retry-times=2", f"--src-tls-verify={verify}", source, target, seconds=seconds)
    return archives


def skopeo(*args, seconds):
    try:
        result = run(tools.find("skopeo"), *args, check=False, timeout=seconds)
    except CommandError:
        raise LabError(f"it did not answer in full within {seconds} s") from None
    if result.returncode:
        raise LabError(cause_in(result.stderr))


def cause_in(log):
    """skopeo's last line, less its log fields and the "Error parsing" that it puts before any cause."""
    line = log.strip().rpartition("\n")[2].replace('\\"', "'")
    return re.sub(r"^.* msg=\"(Error parsing image name '.*?': )?", "", line).rstrip('"')
