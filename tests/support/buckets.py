"""A real S3 server on the desk, and a way to it that breaks."""

import contextlib
import json
import secrets
import select
import socket
import socketserver
import struct
import subprocess
from dataclasses import dataclass

import boto3
from botocore.config import Config

from tests.lab import tools
from tests.lab.waiting import eventually
from tests.support.relay import BackgroundServer

PORT = 8333
BUCKET = "backups"


@dataclass(frozen=True)
class Bucket:
    client: object
    env: dict
    """What a user sets for it."""

    def keys(self, prefix):
        listed = self.client.list_objects_v2(Bucket=BUCKET, Prefix=prefix)
        return sorted(entry["Key"] for entry in listed.get("Contents", []))

    def put(self, key, content=b"not fedctl's"):
        self.client.put_object(Bucket=BUCKET, Key=key, Body=content)

    def get(self, key):
        return self.client.get_object(Bucket=BUCKET, Key=key)["Body"].read()


@contextlib.contextmanager
def seaweedfs(directory, address="127.0.0.1"):
    """Pods reach it if `address` is the desk's."""
    access, secret, url = secrets.token_hex(8), secrets.token_hex(16), f"http://{address}:{PORT}"
    identity = {
        "name": "operator",
        "credentials": [{"accessKey": access, "secretKey": secret}],
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
    command = [
        # Its parts talk through sockets of fixed names in /tmp, so two servers would mix up their data.
        *("unshare", "--mount", "sh", "-c", 'mount --bind . /tmp && exec "$@"', "-"),
        *(tools.SEAWEEDFS / "bin/weed", "server", "-dir=/tmp", f"-ip={address}", "-master.peers=none"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=512", "-volume.max=20"),
        *("-s3", f"-s3.port={PORT}", "-s3.port.iceberg=0", "-s3.config=/tmp/s3.json"),
    ]
    client = boto3.client(
        "s3",
        endpoint_url=url,
        aws_access_key_id=access,
        aws_secret_access_key=secret,
        region_name="us-east-1",
        config=Config(retries={"total_max_attempts": 1}),
    )
    env = {
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": access,
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_EC2_METADATA_DISABLED": "true",
    }

    def takes_writes():
        with contextlib.suppress(Exception):
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket=BUCKET)
            return client.put_object(Bucket=BUCKET, Key="ready", Body=bytes(2**16))

    with (
        (directory / "log").open("w") as log,
        subprocess.Popen(command, cwd=directory, stdout=log, stderr=log) as server,
        contextlib.closing(client),
    ):
        try:
            eventually(takes_writes, timeout=120, interval=0.5)
            yield Bucket(client, env)
        finally:
            server.kill()


class _BreakingHandler(socketserver.BaseRequestHandler):
    def handle(self):
        relay = self.server
        with contextlib.suppress(OSError), socket.create_connection(relay.destination) as onward:
            carried = {self.request: 0, onward: 0}
            while True:
                for source in select.select(list(carried), [], [])[0]:
                    if not (data := source.recv(65536)):
                        return
                    carried[source] += len(data)
                    way = "up" if source is self.request else "down"
                    if carried[source] > relay.after and way not in relay.broken:
                        relay.broken.add(way)
                        self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                        self.request.close()
                        return
                    (onward if source is self.request else self.request).sendall(data)


class BreakingRelay(BackgroundServer):
    """In each direction, it resets the first connection that has carried `after` bytes."""

    def __init__(self, destination, after):
        super().__init__(("127.0.0.1", 0), _BreakingHandler)
        self.destination, self.after, self.broken = destination, after, set()
        self.port = self.server_address[1]
