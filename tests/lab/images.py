"""Wrap local programs as container images, under the names that an installer asks for.

Each follows its official Dockerfile. tests/README.md names those, and lists what still differs.
"""

import hashlib
import io
import json
import os
import re
import struct
import tarfile
from dataclasses import dataclass
from pathlib import Path

from tests.lab import tools
from tests.lab.commands import run

KUBE_REGISTRIES = ("registry.k8s.io", "registry.cn-hangzhou.aliyuncs.com/google_containers")
KUBE_TAG, ETCD_TAG, KARMADA_TAG = "v1.35.2", "3.6.6-0", "v1.18.2"
NGINX_IMAGE = "docker.io/library/nginx:1.30.0-alpine"
PAUSE_IMAGE = "docker.io/lab/pause:1"
SHELL_IMAGE = "docker.io/library/busybox:1"
IDLE = ["sh", "-c", "trap exit TERM; sleep inf & wait"]
# cap_net_bind_service=+ep, as the kernel stores it: revision 2, effective, capability 10.
BIND_LOW_PORTS = struct.pack("<5I", 0x02000001, 1 << 10, 0, 0, 0).decode()
FILE_CAPABILITIES = {"usr/local/bin/kube-apiserver": BIND_LOW_PORTS}
PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Kubernetes built the earlier images of etcd itself. From this version on, they are etcd's own.
FIRST_ETCD_OWN_IMAGE = (3, 6, 5)
# The runtime takes a container's group from these, where the Pod names only a user.
ALPINE_USERS = {"root": 0, "nobody": 65534}
DISTROLESS_USERS = ALPINE_USERS | {"nonroot": 65532}


@dataclass(frozen=True)
class Image:
    names: list[str]
    programs: dict[str, str]
    """Path in the image: path on this machine."""
    command: list[str] | None = None
    entry_point: list[str] | None = None
    working_directory: str = "/"
    stop_signal: str = ""


def busybox():
    return {"/bin/busybox": tools.find("busybox")}


def shell_images():
    return [
        Image([PAUSE_IMAGE, SHELL_IMAGE], busybox(), IDLE),
        Image(["docker.io/library/alpine:3.21.3"], busybox(), ["/bin/sh"]),
    ]


def kubernetes_names(image):
    return [f"{registry}/{image}" for registry in KUBE_REGISTRIES]


def etcd_image(tag, without=None, programs=None):
    """etcd's image under a tag such as 3.5.16-0, from a directory of programs: by default, ETCD_BIN.

    `without` names the programs to leave out: by default, those that the official image of that tag lacks.
    """
    version = re.match(r"(\d+)\.(\d+)\.(\d+)-", tag)
    is_etcds_own = not version or tuple(map(int, version.groups())) >= FIRST_ETCD_OWN_IMAGE
    if without is None:
        without = () if is_etcds_own else ("etcdutl",)
    folder, names = Path(programs or tools.ETCD_BIN), kubernetes_names(f"etcd:{tag}")
    files = {
        f"/usr/local/bin/{name}": str(folder / name) for name in tools.ETCD_PROGRAMS if name not in without
    }
    if is_etcds_own:
        return Image(names, files, ["/usr/local/bin/etcd"], working_directory="/var/lib/etcd/")
    return Image(names, files | {"/bin/sh": tools.find("bash"), "/bin/cp": tools.find("cp")})


def server_image(program):
    files = {f"/usr/local/bin/{program}": tools.find(program), "/go-runner": tools.find("kube-log-runner")}
    return Image(kubernetes_names(f"{program}:{KUBE_TAG}"), files, entry_point=["/go-runner"])


def nginx_image():
    module = "usr/lib/nginx/modules/ngx_http_js_module.so"
    files = {"/usr/sbin/nginx": str(tools.NGINX / "usr/sbin/nginx"), f"/{module}": str(tools.NJS / module)}
    return Image([NGINX_IMAGE], busybox() | files, ["nginx", "-g", "daemon off;"], stop_signal="SIGQUIT")


def kubernetes_images():
    """Those that a control plane needs besides Karmada's."""
    servers = map(server_image, ("kube-apiserver", "kube-controller-manager"))
    return [etcd_image(ETCD_TAG), *servers, nginx_image()]


def karmada_image_name(program):
    return f"docker.io/karmada/{program}:{os.environ.get('KARMADA_TAG') or KARMADA_TAG}"


def karmada_images(folder):
    """Each has BusyBox, as the official ones are built on Alpine."""
    return [
        Image(
            [karmada_image_name(program.name)],
            busybox() | {f"/bin/{program.name}": str(program)},
            ["/bin/sh"],
        )
        for program in sorted(folder.glob("karmada-*"))
        if program.is_file()
    ]


def root_file_system(programs):
    # /bin/sh brings in the loader, which ldd leaves out for a position-independent Go program.
    loaded = run("ldd", "/bin/sh", *programs.values(), check=False).stdout
    libraries = {path: path for path in re.findall(r"(/\S+) \(0x", loaded)}
    applets = run(programs["/bin/busybox"], "--list").stdout.split() if "/bin/busybox" in programs else []
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", dereference=True) as tar:
        for inside, outside in (programs | libraries).items():
            tar.add(outside, inside.lstrip("/"), filter=runnable_by_all)
        for applet in sorted(set(applets) - {"busybox"}):
            link = tarfile.TarInfo(f"bin/{applet}")
            link.type, link.linkname = tarfile.SYMTYPE, "busybox"
            tar.addfile(link)
        for path, text in account_files(ALPINE_USERS if applets else DISTROLESS_USERS).items():
            add_file(tar, path, text.encode())
        scratch = tarfile.TarInfo("tmp")
        scratch.type, scratch.mode = tarfile.DIRTYPE, 0o1777
        tar.addfile(scratch)
    return buffer.getvalue()


def account_files(users):
    homes = {"root": "/root", "nonroot": "/home/nonroot"}
    accounts = [
        f"{name}:x:{uid}:{uid}::{homes.get(name, '/')}:/sbin/nologin\n" for name, uid in users.items()
    ]
    groups = [f"{name}:x:{uid}:\n" for name, uid in users.items()]
    return {"etc/passwd": "".join(accounts), "etc/group": "".join(groups)}


def add_file(tar, name, data):
    entry = tarfile.TarInfo(name)
    entry.size = len(data)
    tar.addfile(entry, io.BytesIO(data))


def runnable_by_all(entry):
    entry.mode, entry.uid, entry.gid = 0o755, 0, 0
    if capability := FILE_CAPABILITIES.get(entry.name):
        entry.pax_headers = {"SCHILY.xattr.security.capability": capability}
    return entry


def write_archive(image, path):
    """Write `image` as `docker save` would."""
    layer = root_file_system(image.programs)
    machine = os.uname().machine
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine),
        "os": "linux",
        "config": {
            "Env": [PATH],
            "User": "0",
            "Entrypoint": image.entry_point,
            "Cmd": image.command,
            "WorkingDir": image.working_directory,
            "StopSignal": image.stop_signal,
        },
        "rootfs": {"type": "layers", "diff_ids": ["sha256:" + hashlib.sha256(layer).hexdigest()]},
    }
    manifest = [{"Config": "config.json", "RepoTags": image.names, "Layers": ["layer.tar"]}]
    members = {
        "layer.tar": layer,
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    with tarfile.open(path, "w") as tar:
        for name, data in members.items():
            add_file(tar, name, data)
