"""Results as Markdown."""

from collections.abc import Iterable, Sequence


def table(heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [heading, ["---", *["--:"] * (len(heading) - 1)], *rows]
    print("\n" + "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines), flush=True)


def against(measure: str, value: float, *, least: float = 0, most: float = float("inf")) -> None:
    target = f"at least {least:g}" if least else f"at most {most:g}"
    print(
        f"- {measure}: {value:.2f} (target {target}: {'met' if least <= value <= most else 'MISSED'})",
        flush=True,
    )
