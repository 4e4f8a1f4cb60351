"""`images save`, `push` and `mirror` with real registries. Every command names its source."""

import gzip
import hashlib
import json
import os
import random
import re
import shutil
import signal
import socket
import sys
import tarfile
from dataclasses import dataclass

import pytest

from tests.lab.commands import run
from tests.lab.programs import Fedctl
from tests.lab.waiting import eventually
from tests.support import proxies
from tests.support.registries import DOCKER, OCI, PASSWORD, USER, Registry, digest_of, docker_config, log_in
from tests.support.stand_in_ecr import StandInEcr

ARCHITECTURES = ("amd64", "arm64", "s390x")
REPORT_PEAK_MEMORY = """
import pathlib, resource, subprocess, sys
code = subprocess.call(sys.argv[2:])
pathlib.Path(sys.argv[1]).write_text(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
sys.exit(code)
"""


def layers_of(name, architecture):
    """One that all images share, and one of its own."""
    seeds = ("base", name.rpartition("/")[2])
    return [gzip.compress(random.Random(seed + architecture).randbytes(4096), mtime=0) for seed in seeds]


@dataclass
class Site:
    fedctl: Fedctl
    source: Registry
    target: Registry

    def run(self, *words, trusted=True, env=None, **options):
        __tracebackhide__ = True
        result = self.fedctl(
            *self.words(*words, trusted=trusted), env={"DOCKER_CONFIG": None} | (env or {}), **options
        )
        assert PASSWORD not in result.stdout + result.stderr
        return result

    def words(self, command, *words, trusted=True):
        origin = () if command == "push" else ("--private-image-registry", self.origin)
        authorities = (f"--ca-file={each.ca_file}" for each in (self.source, self.target) if trusted)
        return ("images", command, *origin, *authorities, *words)

    @property
    def origin(self):
        return f"{self.source.address}/public"

    def to(self, project):
        return ("--to", f"{self.target.address}/{project}")

    def names(self, registry):
        """What init asks for."""
        return self.fedctl("images", "list", "--private-image-registry", registry).stdout.split()

    def assert_serves(self, project, architectures):
        names = self.names(f"{self.target.address}/{project}")
        assert len(self.target.repositories(project)) == len(names)
        for name in names:
            assert self.target.layers(name) == {each: layers_of(name, each) for each in architectures}


@pytest.fixture(scope="module")
def site(lab, fedctl_for_module, tmp_path_factory):
    with (
        Registry(tmp_path_factory.mktemp("source")) as source,
        Registry(tmp_path_factory.mktemp("target")) as target,
    ):
        site = Site(fedctl_for_module, source, target)
        log_in(site.fedctl.home / ".docker", docker_config(source, target))
        for number, name in enumerate(site.names(site.origin)):
            layers = {each: layers_of(name, each) for each in ARCHITECTURES}
            source.put_index(*source.place_of(name), layers, DOCKER if number % 2 else OCI)
        yield site


@pytest.fixture(scope="module")
def saved(site):
    return site.run("save", site.fedctl.home / "images.tar", "--arch", "amd64,aarch64", "-o", "json").json()


@pytest.fixture(scope="module")
def pushed(site, saved):
    return site.run(
        "push", saved["file"], *site.to("full"), "--sha256", saved["sha256"], "-o", "json", "--debug"
    )


def test_the_archive_is_an_oci_layout_that_other_tools_read(site, saved, tmp_path):
    run("tar", "-xf", saved["file"], "-C", tmp_path)
    assert "index.json: OK" in run("sha256sum", "--check", "SHA256SUMS", cwd=tmp_path).stdout
    assert run("sha256sum", saved["file"]).stdout.split()[0] == saved["sha256"]
    names = site.names(site.origin)
    assert [image["source"] for image in saved["images"]] == names
    config = run(
        "skopeo",
        "--override-arch=arm64",
        "inspect",
        "--config",
        f"oci:{tmp_path}:{names[0].rpartition('/')[2]}",
    )
    assert config.json()["rootfs"]["diff_ids"] == [digest_of(layer) for layer in layers_of(names[0], "arm64")]
    assert not (tmp_path / "blobs/sha256" / digest_of(layers_of(names[0], "s390x")[1])[7:]).exists()
    assert not list(site.fedctl.home.glob(".images.tar*"))


def test_push_gives_the_names_that_init_asks_for(site, pushed):
    site.assert_serves("full", ["amd64", "arm64"])
    for image in pushed.json()["images"]:
        assert digest_of(site.target.manifest(*site.target.place_of(image["name"]))) == image["digest"]
        assert f"[{image['name'].rpartition('/')[2]}] done" in pushed.stderr
    assert not list((site.fedctl.home / "tmp").iterdir())


def test_a_second_push_writes_nothing(site, saved, pushed):
    writes = site.target.log().count('"PUT')
    again = site.run("push", saved["file"], *site.to("full"))
    assert again.stdout.count("unchanged ") == len(saved["images"])
    assert site.target.log().count('"PUT') == writes


def test_a_tag_loses_an_architecture_only_on_request(site, saved):
    pushed = site.run("push", saved["file"], *site.to("narrowed"), "-o", "json")
    refusal = site.run("mirror", *site.to("narrowed"), check=False)
    assert (refusal.returncode, "--arch amd64,arm64" in refusal.stderr) == (3, True), refusal
    assert sorted(site.target.layers(pushed.json()["images"][0]["name"])) == ["amd64", "arm64"]
    uploads = site.target.uploaded()
    assert "replaced " in site.run("mirror", *site.to("narrowed"), "--drop-architectures").stdout
    site.assert_serves("narrowed", ["amd64"])
    assert uploads
    assert site.target.uploaded() == uploads


def test_mirror_goes_through_a_proxy_and_keeps_a_pinned_digest(site, tmp_path):
    types = {each: layers_of("shell", each) for each in ("amd64", "arm64")}
    pinned = site.source.put_index("tools/shell", "1", types, DOCKER)["digest"]
    helper = ("--helper-image", f"{site.source.address}/tools/shell:1@{pinned}")
    with proxies.Proxy(tmp_path, [site.source.port, site.target.port], login=True) as proxy:
        result = site.run("mirror", *site.to("proxied"), *helper, "--debug", env={"HTTPS_PROXY": proxy.url})
        assert set(proxy.asked()) == {site.source.address, site.target.address}
    name = f"{site.target.address}/proxied/shell:1"
    assert digest_of(site.target.manifest("proxied/shell", "1")) == pinned
    assert site.target.layers(name) == types
    assert f"for init, set that to {name}@{pinned}" in result.stderr
    assert proxies.PASSWORD not in result.stderr


def test_a_refusing_proxy_is_reported_and_no_proxy_passes_it_by(site, saved, tmp_path):
    with proxies.Proxy(tmp_path, [], login=True) as proxy:
        words, env = ("save", tmp_path / "x.tar", "--arch=riscv64"), {"HTTPS_PROXY": proxy.url}
        direct = site.run(*words, env=env | {"NO_PROXY": "10.77.0.0/24"}, check=False)
        assert "is not built for riscv64; it has amd64, arm64, s390x" in direct.stderr
        assert (direct.returncode, proxy.asked()) == (3, [])
        refused = site.run(*words, env=env, check=False)
    assert "HTTPS_PROXY and NO_PROXY" in refused.stderr
    assert proxies.PASSWORD not in refused.stderr
    assert not list(tmp_path.glob("*x.tar*"))


def test_a_failed_save_keeps_the_old_file_and_the_next_one_resumes(site, saved, tmp_path):
    file, names = tmp_path / "images.tar", site.names(site.origin)
    file.write_text("last month's")
    last = site.source.blob_file(digest_of(layers_of(names[-1], "arm64")[1]))
    intact = last.read_bytes()
    last.write_bytes(intact[::-1])
    try:
        failure = site.run("save", file, "--arch=amd64", "--arch=arm64", check=False)
    finally:
        last.write_bytes(intact)
    assert (failure.returncode, file.read_text()) == (1, "last month's")
    assert "was not written; the same command reuses" in failure.stderr

    before = len(site.source.downloaded())
    site.run("save", file, "--arch=amd64,arm64")
    assert len(site.source.downloaded()) - before == 3
    assert hashlib.sha256(file.read_bytes()).hexdigest() == saved["sha256"]
    assert list(tmp_path.iterdir()) == [file]


def test_an_interrupted_push_cleans_up_and_can_be_repeated(site, saved):
    words = ("push", saved["file"], *site.to("resumed"))
    process = site.fedctl.start(*site.words(*words), env={"DOCKER_CONFIG": None})
    eventually(lambda: len(site.target.repositories("resumed")) >= 2, interval=0.01)
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == 130
    assert not list((site.fedctl.home / "tmp").iterdir())
    actions = [image["action"] for image in site.run(*words, "-o", "json").json()["images"]]
    assert (actions[0], actions[-1]) == ("unchanged", "pushed")
    site.assert_serves("resumed", ["amd64", "arm64"])


@pytest.mark.parametrize("damage", ["altered", "truncated"])
def test_a_damaged_archive_is_refused_before_any_request(site, saved, tmp_path, damage):
    file = shutil.copy(saved["file"], tmp_path)
    with tarfile.open(file) as tar:
        last_blob = tar.getmembers()[-2].offset_data
    if damage == "truncated":
        os.truncate(file, last_blob + 1)
    else:
        with open(file, "r+b") as stream:  # noqa: PTH123
            stream.seek(last_blob)
            stream.write(b"altered")
    result = site.run("push", file, *site.to(damage), check=False)
    assert (result.returncode, "nothing was pushed" in result.stderr) == (3, True), result
    assert f"/{damage}/" not in site.target.log()


@pytest.mark.parametrize(
    ("password", "cause"), [("wrong-s3cret", f"refused the login of {USER} from"), (None, "wants a login")]
)
def test_a_wrong_or_missing_password(site, saved, tmp_path, password, cause):
    log_in(tmp_path, docker_config(site.target, password=password) if password else {})
    env = {"DOCKER_CONFIG": tmp_path}
    result = site.run("push", saved["file"], *site.to("denied"), "--debug", env=env, check=False)
    assert (result.returncode, cause in result.stderr) == (1, True), result
    assert f"docker login {site.target.address}" in result.stderr
    assert "wrong-s3cret" not in result.stderr
    assert site.target.repositories("denied") == []


def test_a_credential_store_and_dockers_certificate_folder(site, tmp_path):
    helper = tmp_path / "docker-credential-vault"
    helper.write_text(f"#!/bin/sh\necho '{json.dumps({'Username': USER, 'Secret': PASSWORD})}'\n")
    helper.chmod(0o755)
    log_in(tmp_path, {"credsStore": "vault", "auths": {site.source.address: {}}})
    env = {"DOCKER_CONFIG": tmp_path, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    words = ("save", tmp_path / "images.tar", "--arch=all", "-o", "json")
    untrusted = site.run(*words, trusted=False, env=env, check=False)
    assert f"the certificate of {site.source.address} is not trusted" in untrusted.stderr

    (tmp_path / "certs.d" / site.source.address).mkdir(parents=True)
    shutil.copy(site.source.ca_file, tmp_path / "certs.d" / site.source.address)
    for image in site.run(*words, trusted=False, env=env).json()["images"]:
        assert image["digest"] == digest_of(site.source.manifest(*site.source.place_of(image["source"])))


def test_a_missing_image_stops_a_mirror_before_it_writes(site):
    result = site.run("mirror", *site.to("partly"), "--kube-image-tag", "v1.35.99", check=False)
    assert f"kube-apiserver:v1.35.99: {site.source.address} does not have it" in result.stderr
    assert (result.returncode, site.target.repositories("partly")) == (1, [])


def test_a_registry_that_creates_no_repository_on_a_push(site, saved, tmp_path):
    with Registry(tmp_path, tls=False) as plain, StandInEcr(plain) as ecr:
        log_in(tmp_path / "docker", docker_config(ecr))
        push = ("push", saved["file"], "--to", f"{ecr.address}/team", "--insecure-registry", ecr.address)
        env = {"DOCKER_CONFIG": tmp_path / "docker"}
        said = site.run(*push, env=env, check=False).stderr
        assert f"{ecr.address} has no such repository" in said
        (create, *_, first), (_, *listing) = (line.split() for line in re.findall("`(.*?)`", said))
        ecr.created = {
            name.partition("/")[2].partition(":")[0] for name in site.fedctl(*listing).stdout.split()
        }
        assert (create, first in ecr.created) == ("aws", True)
        site.run(*push, env=env)
        assert len(plain.repositories("team")) == len(saved["images"])


def test_a_silent_registry_is_given_up_on(site, lab, saved):
    with socket.create_server((lab.desk_ip, 0)) as silent:
        to = f"{lab.desk_ip}:{silent.getsockname()[1]}"
        result = site.run("push", saved["file"], "--to", to, "--timeout=1s", check=False)
    assert (result.returncode, "not done after 1s" in result.stderr) == (1, True), result


def test_a_large_layer_streams_into_a_plain_http_registry(site, tmp_path):
    layer = os.urandom(2**20) * 200
    site.source.put_image("tools/large", "1", "amd64", [layer])
    report = tmp_path / "peak"

    class Measured(Fedctl):
        def command(self, args):
            # The kernel counts the largest of a process and its children; a fork of pytest would count itself.
            return [sys.executable, "-c", REPORT_PEAK_MEMORY, report, *super().command(args)]

    measured = Site(Measured(tmp_path / "home"), site.source, site.target)
    with Registry(tmp_path, tls=False) as plain:
        log_in(tmp_path / "home/.docker", docker_config(site.source, plain))
        push = ("push", "large.tar", "--to", plain.address)
        for words in (
            ("save", "large.tar", "--helper-image", f"{site.source.address}/tools/large:1"),
            (*push, "--insecure-registry", plain.address),
        ):
            measured.run(*words)
            peak = int(report.read_text()) * 1024
            print(f"{words[0]}: at most {peak / 2**20:.0f} MiB resident")
            assert peak < len(layer) * 0.6
        assert plain.layers(f"{plain.address}/large:1") == {"amd64": [layer]}
        assert f"add --insecure-registry {plain.address}" in measured.run(*push, check=False).stderr
    shutil.rmtree(tmp_path)
