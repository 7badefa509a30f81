"""The report's two kinds of plot, as SVG that report.css colours."""

from collections.abc import Mapping, Sequence


def bars(measure: str, values: Mapping[str, tuple[float, float]]) -> str:
    """A bar for each value, with a whisker for its margin."""
    left, scale = 140, 570 / (max(value + margin for value, margin in values.values()) or 1)
    marks = []
    for row, (name, (value, margin)) in enumerate(values.items()):
        y, low, high = 18 + 32 * row, max(value - margin, 0), value + margin
        width = f"{value * scale:.1f}"
        marks += [
            _text(left - 10, y + 4, name, "end"),
            f'<rect class="s{row}" x="{left}" y="{y - 11}" width="{width}" height="22"/>',
            f'<path class="whisker" d="M{left + low * scale:.1f} {y}H{left + high * scale:.1f}"/>',
            _text(left + high * scale + 8, y + 4, f"{measure} {value:.3f}"),
        ]
    return _svg(measure, 820, 32 * len(values) + 6, marks)


def lines(
    measure: str,
    axis: str,
    labels: Sequence[str],
    series: Mapping[str, Sequence[float]],
    width: int = 820,
) -> str:
    """A line for each series, over evenly spaced labels and from zero."""
    top = max(max(values) for values in series.values()) * 1.1 or 1
    left, right, floor, height = 56, width - (170 if len(series) > 1 else 16), 200, 170
    xs = [left + (right - left) * (place + 0.5) / len(labels) for place in range(len(labels))]
    marks = [_text(0, 14, measure), _text((left + right) / 2, floor + 40, axis, "middle")]
    marks += [_text(x, floor + 20, label, "middle") for x, label in zip(xs, labels, strict=True)]
    for quarter in range(5):
        y, value = floor - height * quarter / 4, top * quarter / 4
        marks.append(f'<path class="grid" d="M{left} {y}H{right}"/>')
        marks.append(_text(left - 8, y + 4, f"{value:.{0 if top > 20 else 3}f}", "end"))
    for number, (name, values) in enumerate(series.items()):
        points = [(x, floor - height * value / top) for x, value in zip(xs, values, strict=True)]
        path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        marks.append(f'<polyline class="s{number}" points="{path}"/>')
        if len(series) > 1:
            points.append((right + 24, 40 + 24 * number))
            marks.append(_text(right + 36, 44 + 24 * number, name))
        marks += [f'<circle class="s{number}" cx="{x:.1f}" cy="{y:.1f}" r="4"/>' for x, y in points]
    return _svg(f"{measure} by {axis}", width, floor + 48, marks)


def _text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{words}</text>'


def _svg(label: str, width: int, height: int, marks: list[str]) -> str:
    drawing = "".join(marks)
    return f'<svg role="img" aria-label="{label}" viewBox="0 0 {width} {height}">{drawing}</svg>'
