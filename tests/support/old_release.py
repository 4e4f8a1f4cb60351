"""The older release of Karmada from which tests upgrade."""

import dataclasses
import os
from pathlib import Path

from tests.lab import images
from tests.support.planes import OFFICIAL_CRDS

PROGRAMS, VERSION = os.environ.get("KARMADA_OLD_BIN"), "v1.17.5"
CRDS = OFFICIAL_CRDS.parents[1] / VERSION / OFFICIAL_CRDS.name
IS_AT_HAND = bool(PROGRAMS) and CRDS.exists()
WHY_NOT = f"KARMADA_OLD_BIN does not name the programs of {VERSION}, or {CRDS} is missing"
INIT_FLAGS = (f"--karmada-version={VERSION}", f"--crds={CRDS}")


def load_images(host, *members):
    """The agent's goes to the members, and every other to the host."""
    archive = host.folder / "image.tar"
    for image in images.karmada_images(Path(PROGRAMS)):
        old = dataclasses.replace(
            image, names=[f"{name.rpartition(':')[0]}:{VERSION}" for name in image.names]
        )
        if clusters := (members if "agent" in old.names[0] else [host]):
            images.write_archive(old, archive)
        for cluster in clusters:
            cluster.import_image(archive)
