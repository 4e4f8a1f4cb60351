"""A real registry, docker-registry, with a private CA and a password; and a plain client to fill and read it."""

import base64
import hashlib
import json
import re

import requests

from tests.lab import tools
from tests.lab.commands import run
from tests.lab.network import DESK_IP
from tests.support.servers import Server

USER, PASSWORD = "ada", "s3cret:of/the-lab"
# The registry reads only bcrypt, which the standard library lacks. This is PASSWORD at the lowest cost.
PASSWORD_HASH = "$2b$04$FIL89mU.G.j0BTQ39/grqOiwh7p5JWJLMur08pheOWb7AQfnqoWYy"

OCI = {
    "index": "application/vnd.oci.image.index.v1+json",
    "manifest": "application/vnd.oci.image.manifest.v1+json",
    "config": "application/vnd.oci.image.config.v1+json",
    "layer": "application/vnd.oci.image.layer.v1.tar",
}
DOCKER = {
    "index": "application/vnd.docker.distribution.manifest.list.v2+json",
    "manifest": "application/vnd.docker.distribution.manifest.v2+json",
    "config": "application/vnd.docker.container.image.v1+json",
    "layer": "application/vnd.docker.image.rootfs.diff.tar.gzip",
}


def digest_of(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def docker_config(*registries, password=PASSWORD):
    auth = base64.b64encode(f"{USER}:{password}".encode()).decode()
    return {"auths": {registry.address: {"auth": auth} for registry in registries}}


def log_in(folder, config):
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))


class Registry(Server):
    def __init__(self, folder, *, tls=True):
        super().__init__(folder)
        self.ca_file = folder / "ca.crt" if tls else None

    def command(self):
        (self.folder / "htpasswd").write_text(f"{USER}:{PASSWORD_HASH}\n")
        settings = {
            "version": "0.1",
            "log": {"level": "error"},
            "storage": {"filesystem": {"rootdirectory": str(self.folder / "data")}},
            "auth": {"htpasswd": {"realm": "lab", "path": str(self.folder / "htpasswd")}},
            "http": {"addr": self.address} | ({"tls": self._issue_certificate()} if self.ca_file else {}),
        }
        (self.folder / "config.yml").write_text(json.dumps(settings))
        return [tools.REGISTRY_PROGRAM, "serve", self.folder / "config.yml"]

    def _issue_certificate(self):
        new = ("openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256")
        authority = ("-subj", f"/CN=CA of {self.port}", "-addext", "keyUsage=critical,keyCertSign")
        run(*new, *authority, "-keyout", "ca.key", "-out", "ca.crt", cwd=self.folder)
        signed = ("-subj", "/CN=registry", "-CA", "ca.crt", "-CAkey", "ca.key")
        leaf = ("-addext", f"subjectAltName=IP:{DESK_IP}", "-addext", "basicConstraints=CA:FALSE")
        run(*new, *signed, *leaf, "-keyout", "tls.key", "-out", "tls.crt", cwd=self.folder)
        return {"certificate": str(self.folder / "tls.crt"), "key": str(self.folder / "tls.key")}

    def request(self, method, path, **options):
        url = path if "://" in path else f"{'https' if self.ca_file else 'http'}://{self.address}/v2/{path}"
        options |= {"auth": (USER, PASSWORD), "verify": str(self.ca_file or ""), "timeout": 120}
        response = requests.request(method, url, **options)
        assert response.ok, f"{method} {path}: {response.status_code} {response.text}"
        return response

    def put_blob(self, repository, data, media_type):
        location = self.request("POST", f"{repository}/blobs/uploads/").headers["Location"]
        self.request("PUT", location, params={"digest": digest_of(data)}, data=data)
        return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}

    def put_manifest(self, repository, tag, media_type, **fields):
        data = json.dumps({"schemaVersion": 2, "mediaType": media_type, **fields}).encode()
        path = f"{repository}/manifests/{tag or digest_of(data)}"
        self.request("PUT", path, data=data, headers={"Content-Type": media_type})
        return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}

    def put_image(self, repository, tag, architecture, layers, types=OCI):
        platform = {"os": "linux", "architecture": architecture}
        config = platform | {
            "config": {"Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin"]},
            "rootfs": {"type": "layers", "diff_ids": [digest_of(layer) for layer in layers]},
        }
        parts = {
            "config": self.put_blob(repository, json.dumps(config).encode(), types["config"]),
            "layers": [self.put_blob(repository, layer, types["layer"]) for layer in layers],
        }
        return self.put_manifest(repository, tag, types["manifest"], **parts) | {"platform": platform}

    def put_index(self, repository, tag, layers_by_architecture, types=OCI):
        members = [self.put_image(repository, "", *each, types) for each in layers_by_architecture.items()]
        return self.put_manifest(repository, tag, types["index"], manifests=members)

    def place_of(self, name):
        """The repository and the tag of a full name."""
        return name.removeprefix(f"{self.address}/").split(":")

    def manifest(self, repository, reference):
        accepted = {"Accept": ", ".join([*OCI.values(), *DOCKER.values()])}
        return self.request("GET", f"{repository}/manifests/{reference}", headers=accepted).content

    def layers(self, name):
        """What a node of each architecture would pull."""
        repository, tag = self.place_of(name)
        top = json.loads(self.manifest(repository, tag))
        members = [json.loads(self.manifest(repository, each["digest"])) for each in top.get("manifests", [])]
        pulled = {}
        for member in members or [top]:
            config, *layers = (
                self.request("GET", f"{repository}/blobs/{part['digest']}").content
                for part in (member["config"], *member["layers"])
            )
            pulled[json.loads(config)["architecture"]] = layers
        return pulled

    def repositories(self, project):
        """Also those that hold only part of an upload."""
        return sorted(
            path.name for path in self.folder.glob(f"data/docker/registry/v2/repositories/{project}/*")
        )

    def uploaded(self):
        """The digest of each blob that was sent, in order."""
        return [
            f"sha256:{found}"
            for found in re.findall(r'"PUT \S+digest=sha256%3A(\w+)\S* [^"]*" 201', self.log())
        ]

    def downloaded(self):
        return re.findall(r'"GET \S+/blobs/(sha256:\w+) [^"]*" 200', self.log())

    def blob_file(self, digest):
        return self.folder / f"data/docker/registry/v2/blobs/sha256/{digest[7:9]}/{digest[7:]}/data"

    def pull_secret(self, name, namespace):
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "kubernetes.io/dockerconfigjson",
            "metadata": {"name": name, "namespace": namespace},
            "stringData": {".dockerconfigjson": json.dumps(docker_config(self))},
        }
