"""A server program that a test runs on the lab's desk."""

import socket
import subprocess

from tests.lab.network import DESK_IP
from tests.lab.waiting import eventually


class Server:
    """On the desk's own address, since clients keep loopback away from a proxy and nodes cannot reach it."""

    def __init__(self, folder):
        self.folder, self._log = folder, folder / "log"
        with socket.create_server((DESK_IP, 0)) as placeholder:
            self.port = placeholder.getsockname()[1]
        self.address = f"{DESK_IP}:{self.port}"

    def command(self):
        raise NotImplementedError

    def log(self):
        return self._log.read_text()

    def __enter__(self):
        with self._log.open("a") as log:
            command = ["setpriv", "--pdeathsig=KILL", *self.command()]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        eventually(self._listens, timeout=30, interval=0.05)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _listens(self):
        assert self._process.poll() is None, self.log()
        with socket.create_connection((DESK_IP, self.port), timeout=5):
            return True
