"""Figures as docs/performance.md holds them: Markdown tables, and one chart."""

from typing import NamedTuple


class Row(NamedTuple):
    """One figure of each contender, ours first.  The target is for the second."""

    job: str
    kind: str
    unit: str
    figures: list
    target: float | None = None

    def ratios(self):
        """How many times better ours is than each of the others."""
        ours, *others = self.figures
        return [ours / it if self.unit == "runs/s" else it / ours for it in others]


def cost_rows(job, costs, target=None):
    return [
        Row(job, "Wall time", "ms", [it.wall for it in costs], target),
        Row(job, "CPU time", "ms", [it.cpu for it in costs], target),
    ]


def amount(figure, unit):
    return f"{figure:,.{0 if figure >= 100 else 1 if figure >= 10 else 2}f} {unit}"


def verdict(target, met):
    return f"{target}: {'met' if met else '**missed**'}"


def print_table(headings, lines):
    print()
    print(f"| {' | '.join(headings)} |".replace("  ", " "))
    print("|---" * len(headings) + "|")
    for cells in lines:
        print(f"| {' | '.join(cells)} |".replace("  ", " "))


def print_comparison(contenders, rows):
    targeted = any(row.target for row in rows)
    lines = []
    for row, before in zip(rows, [None, *rows]):
        ours, *others = (amount(it, row.unit) for it in row.figures)
        cells = ["" if before and before.job == row.job else row.job, row.kind, ours]
        cells += [f"{text} ({ratio:.2f})" for text, ratio in zip(others, row.ratios())]
        if targeted:
            cells.append(verdict(row.target, row.ratios()[0] >= row.target) if row.target else "")
        lines.append(cells)
    print_table(["", "", *(it.name for it in contenders), *["Target"] * targeted], lines)


def chart(peer, rows):
    """An SVG with a bar for each row's ratio to the peer, and a mark at its target."""
    left, top, pitch, span = 260, 40, 22, 340
    scale = span / max(max(row.ratios()[0], row.target) for row in rows)
    height = top + pitch * len(rows) + 12
    shapes = [
        f'<rect width="660" height="{height}" fill="#fff"/>',
        f'<text x="10" y="22">Times as fast as {peer}. The black marks are the targets.</text>',
    ]
    for number, row in enumerate(rows):
        y, ratio = top + pitch * number, row.ratios()[0]
        end = left + max(ratio, row.target) * scale
        colour = "#e69f00" if row.kind == "CPU time" else "#56b4e9"
        label = "" if number and rows[number - 1].job == row.job else row.job.replace("`", "")
        shapes += [
            f'<text x="10" y="{y + 13}">{label}</text>' * bool(label),
            f'<text x="{left - 8}" y="{y + 13}" text-anchor="end">{row.kind}</text>',
            f'<rect x="{left}" y="{y}" width="{ratio * scale:.0f}" height="17" fill="{colour}"/>',
            f'<rect x="{left + row.target * scale - 1:.0f}" y="{y - 1}" width="2" height="19"/>',
            f'<text x="{end + 6:.0f}" y="{y + 13}">{ratio:.2f}</text>',
        ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="660" height="{height}"'
        ' font-family="sans-serif" font-size="13">\n'
        + "".join(f"{shape}\n" for shape in shapes if shape)
        + "</svg>\n"
    )
