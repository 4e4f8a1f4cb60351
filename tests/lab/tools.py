"""Install the programs that a node runs, from Debian and conda-forge."""

import importlib.util
import os
import shutil
import sys
import tempfile
from pathlib import Path

from tests.lab.commands import LabError, run
from tests.lab.state import STATE, locked

KUBERNETES_VERSION = "1.34.3"
# fedctl supports 1.26, but conda-forge has nothing between 1.25 and this.
OLDEST_KUBERNETES = "1.29.4"
PREFIX_OF_KUBERNETES = {
    each: STATE / f"kubernetes-{each}" for each in (KUBERNETES_VERSION, OLDEST_KUBERNETES)
}
KUBERNETES = PREFIX_OF_KUBERNETES[KUBERNETES_VERSION]
ETCD = STATE / "etcd"
REGISTRY = STATE / "registry"
REGISTRY_PROGRAM = REGISTRY / "usr/bin/docker-registry"
NGINX, NJS = STATE / "nginx", STATE / "njs"
SEAWEEDFS = STATE / "seaweedfs"
PROMETHEUS, PROMTOOL = STATE / "prometheus", STATE / "promtool"
PROMETHEUS_PROGRAM, PROMTOOL_PROGRAM = PROMETHEUS / "bin/prometheus", PROMTOOL / "usr/bin/promtool"
KUBERNETES_BIN, DEBIAN_ETCD_BIN = KUBERNETES / "bin", ETCD / "usr/bin"
ETCD_BIN = Path(os.environ.get("ETCD_BIN") or DEBIAN_ETCD_BIN).resolve()
ETCD_PROGRAMS = ("etcd", "etcdctl", "etcdutl")
CNI_BIN = Path("/usr/lib/cni")
DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
PACKAGE_OF = {
    "containerd": "containerd",
    "runc": "runc",
    str(CNI_BIN / "bridge"): "containernetworking-plugins",
    "iptables": "iptables",
    "conntrack": "conntrack",
    "ip": "iproute2",
    "busybox": "busybox",
    "modprobe": "kmod",
    "skopeo": "skopeo",
    "tinyproxy": "tinyproxy-bin",
}
DOWNLOAD_SECONDS = 1200
RATTLER = "py-rattler==0.30.0"


def search_path():
    """PATH with the lab's programs first, and with the system directories that `su` leaves out."""
    return os.pathsep.join([str(KUBERNETES_BIN), str(ETCD_BIN), os.environ["PATH"], "/usr/sbin", "/sbin"])


def search_path_in_node(kubernetes):
    """A cluster's own etcd is always Debian's."""
    return os.pathsep.join(
        [str(PREFIX_OF_KUBERNETES[kubernetes] / "bin"), str(DEBIAN_ETCD_BIN), search_path()]
    )


def find(program):
    return shutil.which(program, path=search_path())


def is_installed(folder):
    return (folder / "complete").exists()


def require_etcd():
    """A wrong ETCD_BIN is an error, lest a run be taken for a test of an etcd that it never used."""
    if missing := [name for name in ETCD_PROGRAMS if not shutil.which(ETCD_BIN / name)]:
        raise LabError(f"ETCD_BIN names {ETCD_BIN}, which lacks {', '.join(missing)}")


def etcd_version():
    return run(ETCD_BIN / "etcd", "--version").stdout.partition("\n")[0].removeprefix("etcd Version: ")


def obstacle():
    """Why `install` cannot work here, or None."""
    needs_apt = not all(map(is_installed, (ETCD, REGISTRY, PROMTOOL, NGINX, NJS))) or not all(
        map(find, PACKAGE_OF)
    )
    if needs_apt and not (find("apt-get") and DEBIAN_KEYRING.exists()):
        return "the lab installs its programs with Debian's apt-get, which this machine lacks"
    needs_conda = not all(map(is_installed, (*PREFIX_OF_KUBERNETES.values(), SEAWEEDFS, PROMETHEUS)))
    if needs_conda and not find("micromamba") and not importlib.util.find_spec("pip"):
        return "the lab needs micromamba, or pip to fetch it with: run `make venv` and use .venv/bin/python"
    return None


def install(say):
    with locked("tools"):
        install_debian_packages(PACKAGE_OF, say)
        for folder, title, fetch in (
            (KUBERNETES, f"Kubernetes {KUBERNETES_VERSION}", fetch_kubernetes),
            (
                PREFIX_OF_KUBERNETES[OLDEST_KUBERNETES],
                f"Kubernetes {OLDEST_KUBERNETES}",
                fetch_oldest_kubernetes,
            ),
            (ETCD, "etcd", fetch_etcd),
            (REGISTRY, "docker-registry", lambda: unpack_debian_package("docker-registry", REGISTRY)),
            (NGINX, "nginx", lambda: unpack_debian_package("nginx", NGINX)),
            (NJS, "njs", lambda: unpack_debian_package("libnginx-mod-http-js", NJS)),
            # conda-forge's package has only the server.
            (PROMTOOL, "promtool", lambda: unpack_debian_package("prometheus", PROMTOOL)),
            (PROMETHEUS, "Prometheus", lambda: install_from_conda_forge(PROMETHEUS, ["prometheus=2.34"])),
            (SEAWEEDFS, "SeaweedFS", lambda: install_from_conda_forge(SEAWEEDFS, ["seaweedfs=4.18"])),
        ):
            if not is_installed(folder):
                say(f"installing {title} in {folder}")
                shutil.rmtree(folder, ignore_errors=True)
                fetch()
                (folder / "complete").touch()
    require_etcd()
    if not Path("/proc/sys/net/bridge").exists():
        run(find("modprobe"), "br_netfilter")


def install_debian_packages(package_of, say):
    """Install the packages whose program is missing, and only those: Docker brings its own containerd."""
    missing = [package for program, package in package_of.items() if not find(program)]
    if missing:
        say(f"installing {', '.join(missing)} with apt-get")
        apt_get("update")
        apt_get("install", "--yes", "--no-remove", "--no-install-recommends", *missing)


def apt_get(*args, **options):
    env = os.environ | {"DEBIAN_FRONTEND": "noninteractive", "PATH": search_path()}
    command = ("apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300", *args)
    return run(*command, env=env, timeout=DOWNLOAD_SECONDS, **options).stdout


def fetch_kubernetes():
    fetch_from_conda_forge(KUBERNETES_VERSION, ("server", "node", "client"), "coredns")


def fetch_oldest_kubernetes():
    fetch_from_conda_forge(OLDEST_KUBERNETES, ("server", "node"))


def fetch_from_conda_forge(version, parts, *others):
    packages = [*(f"kubernetes-{part}={version}" for part in parts), *others]
    install_from_conda_forge(PREFIX_OF_KUBERNETES[version], packages)


def install_from_conda_forge(prefix, packages):
    create = ("create", "--yes", "--prefix", prefix, "--override-channels")
    with tempfile.TemporaryDirectory(dir=STATE) as scratch:
        micromamba = find("micromamba") or fetch_micromamba(Path(scratch))
        run(micromamba, *create, "-c", "conda-forge", *packages, timeout=DOWNLOAD_SECONDS)


def fetch_micromamba(scratch):
    """Debian 12 has no micromamba, but the conda project's own library is on PyPI and can install it."""
    library, prefix = scratch / "library", scratch / "prefix"
    run(sys.executable, "-m", "pip", "install", "--target", library, RATTLER, timeout=DOWNLOAD_SECONDS)
    script, env = Path(__file__).with_name("get_micromamba.py"), os.environ | {"PYTHONPATH": str(library)}
    run(sys.executable, "-P", script, prefix, env=env, timeout=DOWNLOAD_SECONDS)
    return prefix / "bin/micromamba"


def unpack_debian_package(name, folder):
    """Installing it would start its server on every address of the machine."""
    folder.mkdir(parents=True)
    apt_get("update")
    apt_get("-oAPT::Sandbox::User=root", "download", name, cwd=folder)
    (package,) = folder.glob("*.deb")
    run("dpkg-deb", "--extract", package, folder)
    package.unlink()


def fetch_etcd():
    """Unpack Debian 13's etcd 3.5. Debian 12's is 3.4, which has no /readyz and no etcdutl."""
    apt_get("update")
    mirrors = apt_get("indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian").split()
    if not mirrors:
        raise LabError("the lab takes etcd from a Debian mirror, and apt's sources name none")
    scratch = ETCD / "apt"
    for folder in ("lists/partial", "cache/archives/partial"):
        (scratch / folder).mkdir(parents=True)
    (scratch / "sources.list").write_text(f"deb [signed-by={DEBIAN_KEYRING}] {mirrors[0]} trixie main\n")
    apart = [
        f"-oDir::Etc::SourceList={scratch}/sources.list",
        "-oDir::Etc::SourceParts=-",
        f"-oDir::State::Lists={scratch}/lists",
        f"-oDir::Cache={scratch}/cache",
        "-oAPT::Sandbox::User=root",
    ]
    apt_get(*apart, "update")
    apt_get(*apart, "download", "etcd-server", "etcd-client", cwd=scratch)
    for package in scratch.glob("*.deb"):
        run("dpkg-deb", "--extract", package, ETCD)
    shutil.rmtree(scratch)
