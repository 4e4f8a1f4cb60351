"""The settings of scheduled maintenance."""

from datetime import timedelta

import pyrage
import pytest

from fedctl.base.errors import InputError
from fedctl.config import schedules
from fedctl.config.load import rules
from tests.unit.samples import EXTERNAL, config_of

IMAGE = "--fedctl-image=registry.example.com/fedctl:1"
KEY = pyrage.x25519.Identity.generate()
BACKUP = f"{IMAGE} --backup-schedule=@daily --backup-recipients={KEY.to_public()}"


@pytest.mark.parametrize(
    "text", ["0 2 * * *", "@daily", "*/7 1-3,22 ? JAN-mar mon", "0 0 29 2 *", "0 0 * * */7"]
)
def test_a_schedule_that_kubernetes_takes(text):
    assert schedules.schedule(f" {text.replace(' ', '  ')}\n") == text


@pytest.mark.parametrize(
    "text",
    [
        "daily",
        "0 2 * *",
        "0 0 2 * * *",
        "60 * * * *",
        "0 0 L * *",
        "0 0 * * 5#2",
        "0 0 30 2 *",
        "0 0 * * 7",
        "TZ=UTC @daily",
    ],
)
def test_one_that_it_does_not_or_that_never_comes(text):
    with pytest.raises(ValueError, match=r"is not a schedule|takes only 0"):
        schedules.schedule(text)


@pytest.mark.parametrize(
    ("text", "gap"),
    [
        ("* * * * *", timedelta(minutes=1)),
        ("0 1,2 * * *", timedelta(hours=23)),
        ("0 0 * * 1-5", timedelta(days=3)),
        ("* * 1 * *", timedelta(days=30, minutes=1)),
    ],
)
def test_the_longest_gap(text, gap):
    assert schedules.longest_gap(text) == gap


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ("--defrag-schedule=@daily", "needs --fedctl-image"),
        (BACKUP, "needs --backup-destination"),
        (f"{IMAGE} --backup-schedule=@daily --backup-destination=pvc://own", "always encrypted"),
        (f"{BACKUP} --backup-destination=/backups", "or pvc://NAME"),
        (f"{BACKUP}x --backup-destination=pvc://own", "--backup-recipients: the key is incomplete"),
        (f"{BACKUP} --backup-destination=pvc://own --drill-schedule=@daily", "needs --drill-identity-secret"),
        (f"{IMAGE} {EXTERNAL} --defrag-schedule=@daily", "cannot be used with an external etcd"),
        (f"{IMAGE} --renewal-schedule=@yearly", "leaves 366d between runs"),
        (f"{IMAGE} --renewal-schedule=@daily --renewal-within=365d", "every run would renew"),
    ],
)
def test_settings_that_cannot_work(flags, problem):
    with pytest.raises(InputError, match=problem):
        config_of(flags)


@pytest.mark.parametrize(
    "flag", [f"--backup-recipients={KEY}", "--backup-destination=s3://me:hunter22@host/"], ids=["key", "url"]
)
def test_an_error_never_quotes_a_secret(flag):
    with pytest.raises(InputError) as raised:
        config_of(flag)
    assert ("AGE-SECRET" in str(raised.value), "hunter22" in str(raised.value)) == (False, False)


def test_a_setting_without_its_schedule_is_warned_of():
    assert list(rules.advice(config_of("--renewal-within=30d"))) == [
        "--renewal-within has no effect without --renewal-schedule"
    ]
