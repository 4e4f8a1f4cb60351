"""Any text in an argument, a variable, a label or a name comes out as the same text, or is refused."""

import pytest

from fedctl.manifests.arguments import as_text
from tests.support.awkward_text import texts
from tests.support.seeded import for_all
from tests.support.stand_in_kubelet import expanded


@for_all(400, texts)
def test_the_kubelet_expands_an_escaped_text_to_the_text(text):
    assert expanded(as_text(text)) == text


@pytest.mark.parametrize(
    ("text", "escaped"),
    [("pa$$word", "pa$$$$word"), ("$(POD_IP)", "$(POD_IP)"), ("$(a$$b)", "$(a$$b)"), ("$é $a", "$$é $a")],
)
def test_only_what_the_kubelet_would_alter_is_escaped(text, escaped):
    assert as_text(text) == escaped
