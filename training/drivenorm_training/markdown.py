"""Tables for the pages that studies and benchmarks write."""

from collections.abc import Iterable, Sequence


def markdown_table(
    header: Sequence[str], rows: Iterable[Iterable[object]] = (), *, is_numeric: bool = False
) -> str:
    """In a numeric table, all columns but the first are aligned right."""
    rule = "---", *["--:" if is_numeric else "---"] * (len(header) - 1)
    return "\n".join(map(markdown_row, (header, rule, *rows)))


def markdown_row(cells: Iterable[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"
