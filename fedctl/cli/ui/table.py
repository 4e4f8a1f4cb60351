"""Tables as kubectl prints them: one line a row, never wrapped, so that `awk` and `grep` can read them."""

from collections.abc import Iterable, Sequence

from fedctl.base.text import one_line


class Table:
    """Rows that come later, as in a watch, keep the widths of the earlier ones."""

    def __init__(self) -> None:
        self._widths: dict[int, int] = {}

    def print(self, rows: Iterable[Sequence[str]]) -> None:
        lines = [[one_line(cell) for cell in row] for row in rows]
        for line in lines:
            self._widths |= {at: max(len(cell), self._widths.get(at, 0)) for at, cell in enumerate(line)}
        for line in lines:
            print("   ".join(cell.ljust(self._widths[at]) for at, cell in enumerate(line)).rstrip())


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    Table().print([header, *rows])
