"""A line chart as SVG, with each line named at its end."""

from html import escape

WIDTH, HEIGHT = 760, 360
LEFT, RIGHT, TOP, BOTTOM = 50, 560, 50, 310
COLOURS = ["#8a8a8a", "#d9822b", "#1f6fb2"]

Line = list[tuple[float, float]]


def line_chart(title: str, x_label: str, lines: dict[str, Line]) -> str:
    x_max = max(x for line in lines.values() for x, _ in line)
    y_max = max(y for line in lines.values() for _, y in line)

    def left(x: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * x / x_max, 1)

    def top(y: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * y / y_max, 1)

    def text(x: float, y: float, words: str, style: str) -> str:
        return f'<text x="{x}" y="{y}" {style}>{escape(words)}</text>'

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" '
        'font-family="sans-serif" font-size="13" fill="#333">',
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>',
        text(LEFT, 26, title, 'font-size="16" font-weight="bold"'),
        text((LEFT + RIGHT) / 2, HEIGHT - 10, x_label, 'text-anchor="middle"'),
    ]
    for step in range(5):
        x, y = x_max * step / 4, y_max * step / 4
        parts += [
            f'<path d="M{LEFT} {top(y)}H{RIGHT}" stroke="#e4e4e4"/>',
            text(LEFT - 8, top(y) + 4, f"{y:.0f}", 'text-anchor="end"'),
            text(left(x), BOTTOM + 18, f"{x:,.0f}", 'text-anchor="middle"'),
        ]
    for colour, (name, line) in zip(COLOURS, lines.items()):
        points = " ".join(f"{left(x)},{top(y)}" for x, y in line)
        parts += [
            f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2.5"/>',
            text(RIGHT + 8, top(line[-1][1]) + 4, name, f'fill="{colour}"'),
        ]
    return "\n".join([*parts, "</svg>", ""])
