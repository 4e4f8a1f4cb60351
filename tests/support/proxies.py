"""A real HTTP proxy: tinyproxy."""

import re

from tests.lab import tools
from tests.lab.network import DESK_IP
from tests.support.servers import Server

USER, PASSWORD = "ada", "proxy-s3cret"


class Proxy(Server):
    """It tunnels to `ports` only. With `login` it wants USER and PASSWORD."""

    def __init__(self, folder, ports, *, login=False):
        super().__init__(folder)
        self._rules = [f"ConnectPort {port}" for port in ports or [0]]
        self._rules += [f"BasicAuth {USER} {PASSWORD}"] if login else []
        self.url = f"http://{USER}:{PASSWORD}@{self.address}" if login else f"http://{self.address}"

    def command(self):
        lines = [f"Listen {DESK_IP}", f"Port {self.port}", "LogLevel Connect", "MaxClients 200", *self._rules]
        (self.folder / "tinyproxy.conf").write_text("".join(f"{line}\n" for line in lines))
        return [tools.find("tinyproxy"), "-d", "-c", self.folder / "tinyproxy.conf"]

    def asked(self):
        """The HOST:PORT of each tunnel that a client wanted, granted or not."""
        return re.findall(r"Request \(file descriptor \d+\): CONNECT (\S+)", self.log())

    def granted(self):
        return self.log().count("Established connection to host")
