"""An etcd on the lab's desk, as a site would run one apart from the host."""

import socket

from tests.lab import tools
from tests.lab.commands import run
from tests.lab.network import DESK_IP
from tests.support.servers import Server
from tests.unit.kube.certificates import issue


class ExternalEtcd(Server):
    def __init__(self, folder, *, client_certificates):
        super().__init__(folder)
        self.url, self.client_certificates = f"https://{self.address}", client_certificates
        authority = issue("site-etcd-ca", authority=True)
        issued = {
            "ca": authority,
            "other-ca": issue("other-ca", authority=True),
            "server": issue("server", authority, names=[DESK_IP]),
            "client": issue("client", authority),
        }
        for name, pair in issued.items():
            (folder / f"{name}.crt").write_text(pair.pem)
            (folder / f"{name}.key").write_text(pair.key_pem)

    def command(self):
        with socket.create_server(("127.0.0.1", 0)) as placeholder:
            peer = f"http://127.0.0.1:{placeholder.getsockname()[1]}"
        demanding = ["--client-cert-auth", f"--trusted-ca-file={self.folder}/ca.crt"]
        return [
            tools.find("etcd"),
            *(f"--data-dir={self.folder}/data", "--unsafe-no-fsync", f"--listen-peer-urls={peer}"),
            *(f"--listen-client-urls={self.url}", f"--advertise-client-urls={self.url}"),
            *(f"--cert-file={self.folder}/server.crt", f"--key-file={self.folder}/server.key"),
            *(demanding if self.client_certificates else []),
        ]

    def flags(self, prefix, *, authority="ca", as_client=True):
        """For `fedctl init`."""
        client = (
            f"--external-etcd-client-cert-path={self.folder}/client.crt",
            f"--external-etcd-client-key-path={self.folder}/client.key",
        )
        return (
            f"--external-etcd-servers={self.url}",
            f"--external-etcd-key-prefix={prefix}",
            f"--external-etcd-ca-cert-path={self.folder}/{authority}.crt",
            *(client if as_client and self.client_certificates else ()),
        )

    def keys(self, prefix):
        files = {"cacert": "ca.crt", "cert": "client.crt", "key": "client.key"}
        access = [f"--endpoints={self.url}", *(f"--{flag}={self.folder}/{f}" for flag, f in files.items())]
        listing = run(tools.find("etcdctl"), *access, "get", "--prefix", "--keys-only", prefix)
        return set(listing.stdout.split())
