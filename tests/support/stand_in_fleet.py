"""A stand-in for many member clusters: one real cluster, served under many paths with an identity for each.

The members share every object, so they are fit for joining and no more.
"""

import asyncio
import contextlib
import json
import re
import ssl
import sys
import uuid
from pathlib import Path

from tests.lab.commands import run
from tests.lab.network import DESK_IP
from tests.support.servers import Server

_NUMBERED = re.compile(rb"(\S+ )/(\d+)(?=/)")
_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)


class StandInFleet(Server):
    def __init__(self, folder, cluster):
        folder.mkdir()
        super().__init__(folder)
        self._cluster = cluster
        cluster.kubectl("create", "serviceaccount", "fleet")
        binding = ("--clusterrole=cluster-admin", "--serviceaccount=default:fleet")
        cluster.kubectl("create", "clusterrolebinding", "fleet", *binding)
        self._token = cluster.kubectl("create", "token", "fleet", "--duration=24h").strip()
        key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", folder / "key")
        run("openssl", "req", "-x509", *key, "-subj", "/CN=fleet", "-out", folder / "certificate")

    def command(self):
        identity = self._cluster.get("namespace", "kube-system")["metadata"]["uid"]
        arguments = (self.folder, self.port, self._cluster.ip, identity)
        here = ("env", "--chdir", Path(__file__).parents[2])
        return [*here, sys.executable, "-m", __name__, *map(str, arguments)]

    def kubeconfig(self, number):
        cluster = {"server": f"https://{self.address}/{number}", "insecure-skip-tls-verify": True}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "member",
            "clusters": [{"name": "member", "cluster": cluster}],
            "users": [{"name": "member", "user": {"token": self._token}}],
            "contexts": [{"name": "member", "context": {"cluster": "member", "user": "member"}}],
        }
        path = self.folder / f"{number}.config"
        path.write_text(json.dumps(config))
        return path


class _Relay:
    """One client's connection. It carries one request at a time, so an answer is for the latest member."""

    def __init__(self, identity):
        self._identity = self._shown_as = identity.encode()

    async def requests(self, client, server):
        while True:
            head = await client.readuntil(b"\r\n\r\n")
            numbered, length = _NUMBERED.match(head), _LENGTH.search(head)
            # As long as the real one, so that no length in JSON's or protobuf's framing changes.
            self._shown_as = str(uuid.UUID(int=int(numbered[2]))).encode()
            body = await client.readexactly(int(length[1])) if length else b""
            server.write(numbered[1] + head[numbered.end() :] + body)

    async def answers(self, server, client):
        while data := await server.read(2**18):
            client.write(data.replace(self._identity, self._shown_as))
            await client.drain()


async def _serve(folder, port, ip, identity):
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving.load_cert_chain(Path(folder, "certificate"), Path(folder, "key"))
    dialling = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    dialling.check_hostname, dialling.verify_mode = False, ssl.CERT_NONE

    async def attend(from_client, to_client):
        from_server, to_server = await asyncio.open_connection(ip, 6443, ssl=dialling)
        relay = _Relay(identity)
        flows = (relay.requests(from_client, to_server), relay.answers(from_server, to_client))
        tasks = list(map(asyncio.ensure_future, flows))
        with contextlib.closing(to_client), contextlib.closing(to_server):
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    await (await asyncio.start_server(attend, DESK_IP, int(port), ssl=serving, backlog=1024)).serve_forever()


if __name__ == "__main__":
    asyncio.run(_serve(*sys.argv[1:]))
