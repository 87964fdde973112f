"""Draws speed ratios as bars, in SVG."""

from html import escape

WIDTH, LABELS, ROW = 720, 190, 22


def draw(groups):
    """`groups` maps a heading to {label: ratio}."""
    unit = (WIDTH - LABELS - 60) / max(ratio for ratios in groups.values() for ratio in ratios.values())
    shapes, y = [], 4
    for heading, ratios in groups.items():
        y += ROW
        shapes.append(f'<text x="10" y="{y}" font-weight="bold">{escape(heading)}</text>')
        top = y + 6
        for label, ratio in ratios.items():
            y += ROW
            shapes += [
                f'<text x="{LABELS - 8}" y="{y}" text-anchor="end">{escape(label)}</text>',
                f'<rect x="{LABELS}" y="{y - 13}" width="{ratio * unit:.0f}" height="16" fill="#2b6cb0"/>',
                f'<text x="{LABELS + ratio * unit + 6:.0f}" y="{y}">{ratio:.1f}x</text>',
            ]
        shapes.append(f'<path d="M{LABELS + unit:.0f} {top}V{y + 6}" stroke="#c05621" stroke-width="2"/>')
        y += ROW // 2
    frame = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 4}" font-family="sans-serif"'
    )
    background = '<rect width="100%" height="100%" fill="white"/>'
    return "\n".join([f'{frame} font-size="13">', background, *shapes, "</svg>\n"])
