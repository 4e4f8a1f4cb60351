"""The lab's image of fedctl: the project's wheel on this machine's Python, run as the Dockerfile says."""

import functools
import hashlib
import importlib.metadata
import json
import os
import re
import shutil
import sys
import sysconfig
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path

from packaging.requirements import Requirement

from tests.lab.commands import run
from tests.lab.images import add_file
from tests.lab.state import STATE, locked

NAME = "registry.example.com/fedctl:lab"
CHECKOUT = Path(__file__).resolve().parents[2]
_LIBRARY = Path(f"usr/local/lib/python{sysconfig.get_python_version()}")
_PACKAGES = _LIBRARY / "site-packages"
_NOT_IN_SLIM = shutil.ignore_patterns(
    "site-packages", "test", "tests", "idlelib", "config-*", "__pycache__", "*.a"
)


def _requirements():
    """The installed distributions that `fedctl[s3]` needs."""
    project, found = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"], {}
    waiting = list(map(Requirement, [*project["dependencies"], *project["optional-dependencies"]["s3"]]))
    while waiting:
        wanted = waiting.pop()
        if not wanted.marker or wanted.marker.evaluate({"extra": ""}):
            distribution = importlib.metadata.distribution(wanted.name)
            if found.setdefault(distribution.name, distribution) is distribution:
                waiting += map(Requirement, distribution.requires or [])
    return [found[name] for name in sorted(found)]


def _copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def _fill_with_python(root):
    _copy(Path(sys.executable).resolve(), python := root / "usr/local/bin/python3")
    shutil.copytree(sysconfig.get_path("stdlib"), root / _LIBRARY, ignore=_NOT_IN_SLIM)
    for file in (file for distribution in _requirements() for file in distribution.files):
        if not {"..", "__pycache__"} & set(file.parts):
            _copy(file.locate(), root / _PACKAGES / file)
    loaded = run("ldd", Path(sys.executable).resolve(), *root.rglob("*.so"), check=False).stdout
    for library in set(re.findall(r"(/\S+) \(0x", loaded)):
        if not library.startswith(str(root)):
            _copy(library, root / library.lstrip("/"))
    (root / "tmp").mkdir()
    python.chmod(0o755)


def _fill_with_the_wheel(root):
    with tempfile.TemporaryDirectory() as folder:
        run(
            sys.executable,
            "-m",
            "hatchling",
            "build",
            "--target=wheel",
            f"--directory={folder}",
            cwd=CHECKOUT,
        )
        (wheel,) = Path(folder).glob("*.whl")
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(root / _PACKAGES)
    (entry,) = next(importlib.metadata.distributions(path=[str(root / _PACKAGES)])).entry_points
    script = root / "opt/fedctl/bin" / entry.name
    script.parent.mkdir(parents=True)
    script.write_text(f"#!/usr/local/bin/python3\nfrom {entry.module} import {entry.attr}\n{entry.attr}()\n")


def _readable_by_all(entry):
    entry.mode, entry.uid, entry.gid = 0o755, 0, 0
    return entry


def _write_layer(fill, path):
    with tempfile.TemporaryDirectory(dir=STATE) as root:
        fill(Path(root))
        # As pip does. The root file system is read-only, so each run would compile everything again.
        run(
            sys.executable,
            "-m",
            "compileall",
            "-qq",
            "--invalidation-mode=unchecked-hash",
            root,
            check=False,
            timeout=900,
        )
        with tarfile.open(draft := path.with_suffix(".draft"), "w") as tar:
            for entry in sorted(Path(root).iterdir()):
                tar.add(entry, entry.name, filter=_readable_by_all)
    draft.rename(path)


def _layer(name, fill, inputs):
    """Kept for as long as its inputs stay the same."""
    folder = STATE / "fedctl-image"
    path = (
        folder
        / f"{name}-{hashlib.sha256(repr([inputs, Path(__file__).read_text()]).encode()).hexdigest()[:16]}.tar"
    )
    with locked("fedctl-image"):
        if not path.exists():
            folder.mkdir(exist_ok=True)
            for outdated in sorted(folder.glob(f"{name}-*"), key=os.path.getmtime)[:-3]:
                outdated.unlink()
            _write_layer(fill, path)
    return path


def settings():
    """What the Dockerfile's last stage sets."""
    last_stage = (CHECKOUT / "Dockerfile").read_text().rpartition("\nFROM ")[2]
    said = dict(re.findall(r"^(ENV|USER|ENTRYPOINT) (.*)", last_stage, re.M))
    return {"Env": said["ENV"].split(), "User": said["USER"], "Entrypoint": json.loads(said["ENTRYPOINT"])}


@functools.cache
def _layers():
    sources = [
        path
        for name in ("fedctl", "crds")
        for path in sorted((CHECKOUT / name).rglob("*.*"))
        if path.suffix != ".pyc"
    ]
    return [
        _layer(
            "python",
            _fill_with_python,
            [sys.version, [(each.name, each.version) for each in _requirements()]],
        ),
        _layer(
            "wheel", _fill_with_the_wheel, [sys.version, [(path.name, path.read_bytes()) for path in sources]]
        ),
    ]


def load(cluster):
    """Returns the image's name."""
    layers, machine = _layers(), os.uname().machine
    digests = []
    for layer in layers:
        with layer.open("rb") as file:
            digests.append(f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}")
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine),
        "os": "linux",
        "config": settings(),
        "rootfs": {"type": "layers", "diff_ids": digests},
    }
    manifest = [{"Config": "config.json", "RepoTags": [NAME], "Layers": [layer.name for layer in layers]}]
    with tempfile.NamedTemporaryFile(dir=cluster.folder) as archive:
        with tarfile.open(archive.name, "w") as tar:
            for layer in layers:
                tar.add(layer, layer.name)
            add_file(tar, "config.json", json.dumps(config).encode())
            add_file(tar, "manifest.json", json.dumps(manifest).encode())
        cluster.import_image(Path(archive.name))
    return NAME
