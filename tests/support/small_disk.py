"""A real file system that fills up: a small tmpfs, in a mount namespace that ends with the test."""

import contextlib
import os
import subprocess
from pathlib import Path

from tests.lab.programs import Fedctl

PAGE = os.sysconf("SC_PAGE_SIZE")


class SmallDisk:
    """`.fedctl` sees it at `.path`; the test sees it at `.outside`."""

    def __init__(self, folder, pages):
        self.path = folder / "disk"
        self.path.mkdir()
        mount = f'mount -t tmpfs -o size={pages * PAGE} tmpfs "$0" && echo mounted && exec cat'
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._holder = subprocess.Popen(["unshare", "--mount", "sh", "-c", mount, self.path], **pipes)
        assert self._holder.stdout.readline() == b"mounted\n"
        self.outside = Path(f"/proc/{self._holder.pid}/root{self.path}")
        self.fedctl = _Inside(folder / "home", self._holder.pid)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._holder.communicate()

    def leave_free(self, pages):
        with (self.outside / "ballast").open("wb", buffering=0) as ballast:
            with contextlib.suppress(OSError):
                while True:
                    ballast.write(bytes(PAGE))
            ballast.truncate(ballast.tell() - pages * PAGE)

    def files(self):
        return {path.name: path.read_bytes() for path in self.outside.iterdir() if path.name != "ballast"}


class _Inside(Fedctl):
    def __init__(self, home, holder):
        super().__init__(home)
        self._holder = holder

    def command(self, args):
        return ["nsenter", "--mount", f"--target={self._holder}", *super().command(args)]
