"""Text that means something to YAML, JSON, Jinja, a shell or the kubelet."""

from hypothesis import strategies as st

PIECES = [
    *"\"'\\:#&*!|>%@`{}[]()=,;-?/._~<+ $aZ019é中😀",
    *"\n\r\t\x1b\x7f\x85\xa0\u2028\u2029\ufeff\uffff",
    *(
        "{{ 7*7 }}",
        "{% x %}",
        ": ",
        " #",
        "---",
        "--",
        "\n---\nkind: Secret\n",
        "\\n",
        "\\u0041",
        "\\ud83d\\ude00",
    ),
    *("$$", "$(", "$(UNSET)", "${HOME}", "$é"),
]
NOT_TEXT_WHEN_BARE = [
    *("y", "N", "no", "On", "true", "null", "~", "<<", "=", "", ".inf", ".NaN", "10:30", "2026-01-02"),
    *("1", "010", "089", "1.10", "1e3", "1_000", "0x1F", "0_x1", "0o17", "0b1", "0x_", "+.5", "123456e7"),
]

texts = st.one_of(
    st.sampled_from(NOT_TEXT_WHEN_BARE),
    st.lists(st.sampled_from(PIECES + NOT_TEXT_WHEN_BARE), max_size=8).map("".join),
    st.text(max_size=12),
    st.text("abzAZ019-_.", max_size=70),
)


def awkward_text(chance):
    if chance.random() < 0.2:
        return chance.choice(NOT_TEXT_WHEN_BARE)
    if chance.random() < 0.2:
        return "".join(chance.choices("0011_.+-exob", k=chance.randint(1, 5)))
    return "".join(chance.choices(PIECES, k=chance.randint(1, 10)))
