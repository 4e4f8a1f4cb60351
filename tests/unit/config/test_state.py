import pytest

from fedctl.config.models.state import State

STATE = State(install_id="0a1b2c3d")


@pytest.mark.parametrize(
    "change", [{"operation": "bogus"}, {"holds_dat": True}, {"addresses": 1}, {"restore": {}}], ids=str
)
def test_a_change_that_could_not_be_read_back_is_refused(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        STATE.replace(**change)


def test_a_wrong_adaptation_is_refused():
    with pytest.raises(ValueError, match="system_priority"):
        STATE.adapted(system_priority="sometimes")
