"""`fedctl config export`, and the first step of the Job that it writes."""

import posixpath
from collections.abc import Iterator
from pathlib import Path

from fedctl.base.changes import differences
from fedctl.base.documents import read_bytes
from fedctl.base.errors import InputError, RefusedError
from fedctl.base.files import real_path, user_path, write_private
from fedctl.base.objects import Obj, Ref, name_of
from fedctl.base.secrecy import Scrubber
from fedctl.config.flags import NAMESPACE, flag_for
from fedctl.config.load import settings as explicit
from fedctl.config.load.init_file import to_file_form
from fedctl.config.load.settings import KEY_FILES, Settings
from fedctl.config.models.config import Config
from fedctl.kube.gate import Gate
from fedctl.manifests import export

# They are not stored in the host, but the Job needs them.
_KEPT = ("karmadaVersion", "waitComponentReadyTimeout", NAMESPACE)


def _local_files(config: Config) -> dict[str, str]:
    paths = [*KEY_FILES, *(["karmadaCRDs"] if "://" not in config.crds else [])]
    return {path: config.at(path) for path in paths if config.at(path)}


def _texts(value: object, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _texts(inner, f"{path}.{key}".removeprefix("."))
    elif isinstance(value, list):
        for inner in value:
            yield from _texts(inner, path)
    elif isinstance(value, str):
        yield path, value


def _with_secrets(settings: Settings) -> list[str]:
    scrubber = Scrubber(for_strangers=False)
    by_name = map(str, differences(settings, scrubber.value(settings)))
    by_form = (path for path, text in _texts(settings) if Scrubber().text(text) != text)
    # The signature of a signed URL is in its query.
    signed = ["karmadaCRDs"] if "?" in settings.get("karmadaCRDs", "") else []
    return list(dict.fromkeys([*by_name, *by_form, *signed]))


def settings_for_the_job(config: Config, files_secret: str) -> Settings:
    settings, given, files = to_file_form(config), config.explicit(), _local_files(config)
    for path in _KEPT:
        if (value := explicit.get(given, path)) is not None:
            explicit.put(settings, path, "0s" if value == 0 else value)
    problems = [] if config.images.fedctl_image else ["--fedctl-image: name the image that the Job is to run"]
    if files and not files_secret:
        problems.append(
            f"the Job cannot read the files of {', '.join(map(flag_for, files))}, and no key is exported; put them "
            "into a Secret in the namespace, under their own names, and pass --files-secret NAME"
        )
    if len({posixpath.basename(file) for file in files.values()}) < len(set(files.values())):
        problems.append(
            "two of the files that the config names have the same name, and a Secret has no directories"
        )
    for path, file in files.items():
        explicit.put(settings, path, posixpath.join(export.FILES_DIRECTORY, posixpath.basename(file)))
    problems += [
        f"spec.{path} seems to hold a password or a token, which must not be exported; "
        "keep it in a Secret, and refer to that with `env` and `valueFrom`"
        for path in _with_secrets(settings)
    ]
    if problems:
        raise InputError.of(problems)
    return settings


def write(directory: Path, files: dict[str, str], source: str = "", *, dry_run: bool) -> list[Path]:
    """The files that change. None is replaced that fedctl did not write, nor an edited one that is not the `source`."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is not a directory")
    present = {name: read_bytes(directory / name) for name in files if (directory / name).exists()}
    if foreign := [name for name, content in present.items() if export.HEADER.encode() not in content[:200]]:
        raise InputError(
            f"{directory} holds files that fedctl did not write: {', '.join(foreign)}",
            next_step="name another directory",
        )
    changed = [name for name, text in files.items() if present.get(name) != text.encode()]
    edited = [
        directory / name
        for name in changed
        if name in present
        and export.is_edited(name, present[name].decode(errors="replace"))
        and not (source and real_path(user_path(source)) == real_path(directory / name))
    ]
    if edited:
        raise RefusedError(
            f"this export would drop your edits of {', '.join(map(str, edited))}",
            next_step=f"to keep those of the config, pass --config {directory / 'config.yaml'}; "
            "to drop them, delete the file first",
        )
    for name in [] if dry_run else changed:
        write_private(directory / name, files[name].encode())
    return [directory / name for name in changed]


def supersede(gate: Gate, namespace: str, job: str) -> list[str]:
    """Deletes the Jobs of earlier configs, and returns their names.

    One that still retries would undo the new config. And one that has finished would keep its config from running
    again, should someone go back to it.
    """

    def created(obj: Obj) -> str:
        return str(obj["metadata"]["creationTimestamp"])

    jobs = gate.cluster.list(Ref("batch/v1", "Job", "", namespace), labels=export.JOBS)
    own = next((created(obj) for obj in jobs if name_of(obj) == job), "")
    return [name_of(obj) for obj in jobs if created(obj) < own and gate.delete(Ref.of(obj))]
