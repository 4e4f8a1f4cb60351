"""Damage done at random to bytes, and to the values in a document."""

import copy

from tests.support.awkward_text import awkward_text

_ODD_BYTES = (
    b"\0",
    b"\xff",
    b"\x80",
    b"7",
    b"-",
    b"/",
    b"..",
    b" ",
    b"\n",
    b"x",
    b"L",
    b"g",
    b"S",
    b"7" * 11,
)
_ODD_VALUES = (
    None,
    True,
    0,
    -1,
    2**64,
    1.5,
    "",
    "0",
    "../a",
    "a" * 300,
    [],
    {},
    [None],
    [[]],
    [{}],
    {"": {}},
)


def damaged(data, chance, within=None):
    """`within` narrows the damage to the first bytes."""
    for _ in range(chance.randint(1, 3)):
        at, odd = chance.randrange(within or len(data) + 1), chance.choice(_ODD_BYTES)
        odd = chance.choice([odd, odd, chance.randbytes(1), awkward_text(chance).encode()])
        length = chance.choice([1, 8, 512, len(data)])
        data = data[:at] + chance.choice(
            [odd + data[at + len(odd) :]] * 3
            + [odd + data[at:], data[at + length :], data[at : at + length] + data[at:]]
        )
    return data


def with_damaged_header(tar, chance):
    """Its checksum is put right, or no reader would look further."""
    at = chance.choice([at for at in range(0, len(tar), 512) if tar[at + 257 : at + 262] == b"ustar"])
    # The name, size, type, link and prefix.
    field = chance.choice([0, 124, 124, 156, 156, 157, 345])
    block = tar[at : at + field] + damaged(tar[at + field : at + 512], chance, chance.choice([1, 12]))
    block = block[:512].ljust(512, b"\0")
    checksum = b"%06o\0 " % sum(block[:148] + b" " * 8 + block[156:])
    return tar[:at] + block[:148] + checksum + block[156:] + tar[at + 512 :]


def _places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


def altered(document, chance):
    """A copy in which one value is missing, of another type, or taken from elsewhere in it."""
    root = [copy.deepcopy(document)]
    places = list(_places(root))
    (holder, key), (other, other_key) = chance.choices(places, k=2)
    if holder is not root and chance.random() < 0.2:
        del holder[key]
    else:
        odd = chance.choice(_ODD_VALUES)
        holder[key] = copy.deepcopy(chance.choice([odd, odd, awkward_text(chance), other[other_key]]))
    return root[0]
