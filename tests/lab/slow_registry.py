"""A real registry with the lab's images, from which empty nodes pull over a link of limited bandwidth."""

import gzip
import hashlib
import io
import json
import socket
import tarfile
import tempfile
from pathlib import Path

from tests.lab import images, network, stores, tools
from tests.lab.commands import run
from tests.lab.state import STATE, locked
from tests.support.registries import DOCKER, Registry, digest_of, docker_config

CACHE = STATE / "compressed"
LAYERS = ("base.tar.gz", "programs.tar.gz")
DOCKERS_GZIP_LEVEL = 6
QUEUE_SECONDS = 0.02


def _layers_of(archive, program):
    """The image's config and two layers: its base, and the files whose names start with `program`."""
    base, own = io.BytesIO(), io.BytesIO()
    with (
        tarfile.open(archive) as saved,
        tarfile.open(fileobj=base, mode="w") as base_tar,
        tarfile.open(fileobj=own, mode="w") as own_tar,
    ):
        (manifest,) = json.load(saved.extractfile("manifest.json"))
        for layer in manifest["Layers"]:
            with tarfile.open(fileobj=saved.extractfile(layer)) as files:
                for entry in files:
                    # Equal bases then have one digest, and a node pulls that layer once.
                    entry.mtime = 0
                    entry.pax_headers.pop("mtime", None)
                    target = own_tar if Path(entry.name).name.startswith(program) else base_tar
                    target.addfile(entry, files.extractfile(entry) if entry.isfile() else None)
        config = json.load(saved.extractfile(manifest["Config"]))
    return config, (base.getvalue(), own.getvalue())


def _compress(image, folder):
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        archive = Path(scratch, "image.tar")
        images.write_archive(image, archive)
        config, layers = _layers_of(archive, Path(image.names[0]).name.partition(":")[0])
    config["rootfs"]["diff_ids"] = [digest_of(layer) for layer in layers]
    (folder / "config.json").write_text(json.dumps(config))
    for name, layer in zip(LAYERS, layers, strict=True):
        (folder / name).write_bytes(gzip.compress(layer, DOCKERS_GZIP_LEVEL, mtime=0))


def _compressed(image):
    """The config and the layers, which are compressed once for all runs."""
    folder = CACHE / hashlib.sha256(repr(image).encode()).hexdigest()[:16]
    wanted = stores.Store("", [image]).fingerprint() + digest_of(Path(__file__).read_bytes())
    stamp = folder / "fingerprint"
    with locked("compressed"):
        if not stamp.exists() or stamp.read_text() != wanted:
            folder.mkdir(parents=True, exist_ok=True)
            stamp.unlink(missing_ok=True)
            _compress(image, folder)
            stamp.write_text(wanted)
        return [(folder / name).read_bytes() for name in ("config.json", *LAYERS)]


class SlowRegistry(Registry):
    """A context manager, for a process that is on the desk. `serve` connects a node to it."""

    def __init__(self, folder, held, *, megabits=100):
        super().__init__(folder)
        self._held, self.megabits = held, megabits
        self._layers = {}

    def __enter__(self):
        super().__enter__()
        try:
            for image in self._held:
                self._push(image)
        except BaseException:
            self.__exit__()
            raise
        return self

    def _push(self, image):
        config, *layers = _compressed(image)
        for name in image.names:
            # A mirror is asked for the name without its registry.
            repository, tag = name.partition("/")[2].split(":")
            self._layers[name] = [self.put_blob(repository, layer, DOCKER["layer"]) for layer in layers]
            described = self.put_blob(repository, config, DOCKER["config"])
            self.put_manifest(
                repository, tag, DOCKER["manifest"], config=described, layers=self._layers[name]
            )

    def size_of(self, *names):
        """The bytes that an empty node downloads for these images. A shared layer counts once."""
        return sum(
            {layer["digest"]: layer["size"] for name in names for layer in self._layers[name]}.values()
        )

    def serve(self, node, only=()):
        """Make this the mirror of each registry in the images' names, or of `only` those, for a node."""
        self._limit_link_to(node)
        credentials = docker_config(self)["auths"][self.address]["auth"]
        mirror = f'host."https://{self.address}"'
        for registry in only or {name.partition("/")[0] for name in self._layers}:
            folder = node.folder / "certs.d" / registry
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "hosts.toml").write_text(
                f'[{mirror}]\ncapabilities = ["pull", "resolve"]\nca = {json.dumps(str(self.ca_file))}\n'
                f'[{mirror}.header]\nAuthorization = "Basic {credentials}"\n'
            )

    def _limit_link_to(self, node):
        """All of this registry's packets share one class. HTB sends those without a class at once."""
        (far_end,) = json.loads(network.ip("-n", node.network_namespace, "-json", "link", "show", "eth0"))
        link = f"dev {socket.if_indextoname(far_end['link_index'])}"
        queue = round(self.megabits * 1e6 / 8 * QUEUE_SECONDS)
        # The kernel hands over up to 64 KiB as one packet, and a shorter queue would drop it.
        queue = max(queue, 2**17)
        commands = (
            f"qdisc add {link} root handle 1: htb",
            f"class add {link} parent 1: classid 1:1 htb rate {self.megabits}mbit"
            f" burst {queue} cburst {queue} quantum 65536",
            f"qdisc add {link} parent 1:1 bfifo limit {queue}",
            f"filter add {link} parent 1: protocol ip u32 match ip src {network.DESK_IP}"
            f" match ip sport {self.port} 0xffff flowid 1:1",
        )
        run(tools.find("tc"), "-n", node.desk, "-batch", "-", stdin="\n".join(commands) + "\n")
