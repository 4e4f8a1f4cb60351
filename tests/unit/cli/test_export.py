"""`fedctl config export`, and the image that it names."""

import json
from pathlib import Path

import pytest
import yaml

from fedctl.config.load.init_file import as_file
from tests.lab import fedctl_image

IMAGE = "--fedctl-image=registry.example.com/fedctl:1"


@pytest.fixture
def export(cli, home):
    def run(spec, *flags):
        (file := home / "karmada.yaml").write_text(json.dumps(as_file(spec)))
        return cli("config", "export", str(home / "out"), "--config", str(file), *flags)

    return run


def written(home):
    return {path.name: list(yaml.safe_load_all(path.read_text())) for path in Path(home, "out").glob("*")}


def test_it_writes_a_job_for_each_config_and_nothing_of_this_machine(export, cli, home):
    spec = {"hostCluster": {"context": "mine"}, "karmadaDataPath": "/mine", "waitComponentReadyTimeout": "0s"}
    assert export(spec, IMAGE).code == 0
    first = written(home)
    assert "mine" not in json.dumps(first)
    assert "Secret" not in [obj.get("kind") for objects in first.values() for obj in objects]
    assert json.loads(cli("config", "validate", str(home / "out/config.yaml"), "-o=json").out)[
        "settings"
    ] == {
        "images": {"fedctlImage": IMAGE.partition("=")[2]},
        "waitComponentReadyTimeout": 0,
    }
    assert export(spec, IMAGE).out.startswith("Nothing to change")
    assert (export(spec | {"profile": "ha"}, IMAGE, "--dry-run").code, written(home)) == (0, first)

    export(spec | {"profile": "ha"}, IMAGE)
    assert written(home)["job.yaml"][0]["metadata"]["name"] != first["job.yaml"][0]["metadata"]["name"]


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"certificates": {"caCertFile": "ca.crt", "caKeyFile": "ca.key"}}, "--files-secret"),
        ({"proxy": {"httpsProxy": "http://me:hunter22@proxy.test:3128"}}, "spec.proxy.httpsProxy"),
        (
            {"maintenance": {"env": [{"name": "AWS_SECRET_ACCESS_KEY", "value": "hunter22"}]}},
            "spec.maintenance.env",
        ),
        ({"karmadaCRDs": "https://files.test/crds.tar.gz?signature=hunter22"}, "spec.karmadaCRDs"),
        ({"profile": "large"}, "profile"),
    ],
)
def test_a_secret_or_a_wrong_value_is_refused_and_nothing_is_written(export, home, spec, cause):
    result = export(spec, IMAGE)
    assert (result.code, cause in result.err, "hunter22" in result.err, written(home)) == (
        2,
        True,
        False,
        {},
    ), result


def test_the_users_key_files_come_from_their_secret(export, home):
    export(
        {"certificates": {"caCertFile": "pki/ca.crt", "caKeyFile": "pki/ca.key"}},
        IMAGE,
        "--files-secret=own-ca",
    )
    files = written(home)
    assert files["config.yaml"][0]["spec"]["certificates"]["caKeyFile"] == "/etc/fedctl/files/ca.key"
    assert {"name": "files", "secret": {"secretName": "own-ca"}} in files["job.yaml"][0]["spec"]["template"][
        "spec"
    ]["volumes"]


def test_it_needs_an_image_and_replaces_no_file_of_the_users(export, home):
    assert "--fedctl-image" in export({}).err
    (home / "out").mkdir()
    (home / "out/kustomization.yaml").write_text("resources: [mine.yaml]")
    assert (export({}, IMAGE).code, written(home)) == (
        2,
        {"kustomization.yaml": [{"resources": ["mine.yaml"]}]},
    )


def test_the_image_is_listed_once_it_is_named_and_does_not_run_as_root(cli):
    assert "fedctl" not in cli("images", "list").out
    assert IMAGE.partition("=")[2] in cli("images", "list", IMAGE).out.split()
    assert int(fedctl_image.settings()["User"].partition(":")[0]) > 0


def test_an_edit_is_kept_or_the_export_is_refused(export, cli, home):
    export({}, IMAGE)
    file, newer = home / "out/config.yaml", IMAGE.replace(":1", ":2")
    file.write_text(edited := file.read_text() + "  profile: ha\n")

    refused = export({}, newer)
    assert (refused.code, file.read_text()) == (3, edited)
    advised = refused.err.partition("pass ")[2].partition(";")[0].split()
    assert cli("config", "export", home / "out", *advised, newer).code == 0
    spec = written(home)["config.yaml"][0]["spec"]
    assert (spec["profile"], spec["images"]["fedctlImage"][-2:]) == ("ha", ":2")


def test_the_kustomization_lacks_the_namespace_and_its_job_outlasts_a_refusal(export, home):
    export({}, IMAGE)
    files = written(home)
    assert "namespace.yaml" not in files["kustomization.yaml"][0]["resources"]
    rules = files["job.yaml"][0]["spec"]["podFailurePolicy"]["rules"]
    assert [rule["onExitCodes"]["values"] for rule in rules if rule["action"] == "FailJob"] == [[2]]
