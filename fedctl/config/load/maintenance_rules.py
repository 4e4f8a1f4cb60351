"""What each scheduled Job needs of the other settings."""

from collections.abc import Iterator

from fedctl.base.durations import format_duration, parse_duration
from fedctl.config import schedules
from fedctl.config.flags import flag_for
from fedctl.config.models.config import Config

_IMAGE = "images.fedctlImage"
_BACKUP, _DRILL, _DEFRAG, _RENEWAL = (
    f"maintenance.{task}.schedule" for task in ("backup", "drill", "defrag", "renewal")
)
_DESTINATION, _WITHIN = "maintenance.backup.destination", "maintenance.renewal.within"
_VALIDITY = "certificates.validityPeriod"
_NEEDS = (
    (_BACKUP, _DESTINATION, "where the backups go"),
    (
        _BACKUP,
        "maintenance.backup.recipients",
        "a backup holds every key, so a scheduled one is always encrypted",
    ),
    (_DRILL, _DESTINATION, "where the backups are"),
    (_DRILL, "maintenance.drill.identitySecret", "the key that decrypts the backups"),
)
_USED_BY = {
    _DESTINATION: (_BACKUP, _DRILL),
    "maintenance.backup.credentialsSecret": (_BACKUP, _DRILL),
    "maintenance.backup.recipients": (_BACKUP,),
    "maintenance.drill.identitySecret": (_DRILL,),
    _WITHIN: (_RENEWAL,),
}


def _of_renewal(config: Config) -> Iterator[str]:
    margin, validity = config.renewal_margin, parse_duration(config.certificates.validity_period)
    if margin >= validity:
        yield (
            f"{flag_for(_WITHIN)} is not shorter than {flag_for(_VALIDITY)}, "
            "so every run would renew the certificates and restart the control plane"
        )
    elif (gap := schedules.longest_gap(config.maintenance.renewal.schedule)) >= margin:
        yield (
            f"{flag_for(_RENEWAL)} leaves {format_duration(gap)} between runs, and the certificates are due only "
            f"{format_duration(margin)} before they expire; run it more often, or raise {flag_for(_WITHIN)}"
        )


def conflicts(config: Config) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each with the settings that it reads."""
    if config.schedules and not config.images.fedctl_image:
        yield (
            f"{'scheduled maintenance' if set(config.schedules) - {'metrics'} else 'monitoring'} needs "
            f"{flag_for(_IMAGE)}: build fedctl's Dockerfile, and push the image to a registry that the host can use",
            (_IMAGE,),
        )
    for schedule, needed, why in _NEEDS:
        if config.at(schedule) and not config.at(needed):
            yield f"{flag_for(schedule)} needs {flag_for(needed)}: {why}", (schedule, needed)
    for schedule in (_DRILL, _DEFRAG):
        if config.at(schedule) and config.storage == "external":
            yield (
                f"{flag_for(schedule)} cannot be used with an external etcd",
                (schedule, "etcd.external.endpoints"),
            )
    for text in _of_renewal(config) if config.at(_RENEWAL) else ():
        yield text, (_RENEWAL, _WITHIN, _VALIDITY)


def advice(config: Config) -> Iterator[str]:
    for path, users in _USED_BY.items():
        if config.at(path) and not any(map(config.at, users)):
            yield f"{flag_for(path)} has no effect without {' or '.join(map(flag_for, users))}"
    if config.at(_BACKUP) and config.storage == "external":
        yield "with an external etcd, the scheduled backups hold only the keys and the settings"
