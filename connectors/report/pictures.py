"""Pictures of the graph itself: before and after a change, and its spectral density."""

import math
from collections.abc import Iterator

import numpy as np
from plotly.graph_objects import Figure

from graphtide.connectors.report.canvas import (
    FAINT,
    MUTED,
    Spec,
    TimeAxis,
    blank,
    figure,
    label,
    safe,
    strokes,
    translucent,
)
from graphtide.connectors.report.scenes import Scene, Side
from graphtide.core.arrays import Floats
from graphtide.core.geometry import spectral

GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
GRID = 70  # cells along a side of the density plot
HIDDEN = {"visible": False, "fixedrange": True}


def before_and_after(scene: Scene, axis: TimeAxis, colours: dict[str, str]) -> Figure:
    """Each community is a disc of dots. A dot keeps its first community's colour, so that it can be followed."""
    if not scene.names:
        return blank("No community took part in this change.")
    sides = {"Before": scene.before, "After": scene.after}
    origins = [
        first or second or "" for first, second in zip(*(side.communities for side in sides.values()), strict=True)
    ]
    hover = [
        safe(name, 60) + (f" and {count - 1:,} more" if count > 1 else "")
        for name, count in zip(scene.names, scene.counts, strict=True)
    ]
    layouts = [_discs(side) for side in sides.values()]
    reach = np.max([np.abs(centre) + radius for _, discs in layouts for centre, radius in discs.values()], axis=0)
    reach += 0.22 * reach[1] + 1  # room for the labels
    traces: list[Spec] = []
    notes, shapes = [], []
    for place, ((title, side), (dots, discs)) in enumerate(zip(sides.items(), layouts, strict=True)):
        panel = {"xaxis": f"x{place + 1}", "yaxis": f"y{place + 1}"}
        refs = {"xref": panel["xaxis"], "yref": panel["yaxis"]}
        lines = {"x": strokes(dots[side.lines, 0].tolist()), "y": strokes(dots[side.lines, 1].tolist())}
        traces.append(panel | lines | {"mode": "lines", "line": {"color": translucent(MUTED, 0.4), "width": 0.7}})
        marker = {
            "color": [colours[origin] for origin in origins],
            "symbol": ["circle" if community else "circle-open" for community in side.communities],
            "size": 7 if reach[1] < 22 else 5,
        }
        points = {"x": dots[:, 0].tolist(), "y": dots[:, 1].tolist(), "hovertext": hover, "hoverinfo": "text"}
        traces.append(panel | points | {"mode": "markers", "marker": marker})
        for community, ((x, y), radius) in discs.items():
            shown = sum(count for count, each in zip(scene.counts, side.communities, strict=True) if each == community)
            text = _caption(community, shown, side.sizes[community]) if community else "in no community"
            anchor, edge = ("top", y - radius) if y < 0 else ("bottom", y + radius)
            notes.append(label(text, x, edge, yanchor=anchor, **refs))
            if community:
                box = {"x0": x - radius, "x1": x + radius, "y0": y - radius, "y1": y + radius}
                fill = {"fillcolor": translucent(colours[community], 0.14), "line": {"width": 0}, "layer": "below"}
                shapes.append({"type": "circle"} | box | fill | refs)
        heading = f"<b>{title}</b>, as of {axis.words(side.end)}"
        notes.append(
            label(heading, 0.25 + place / 2, 1, xref="paper", yref="paper", xanchor="center", yanchor="bottom")
        )
    divider = {"type": "line", "xref": "paper", "yref": "paper", "x0": 0.5, "x1": 0.5, "y0": 0.05, "y1": 0.95}
    return figure(
        traces,
        height=230 if max(len(discs) for _, discs in layouts) <= 2 else 330,
        margin={"l": 0, "r": 0, "t": 26, "b": 0},
        annotations=notes,
        shapes=[*shapes, divider | {"line": {"color": FAINT, "width": 1}}],
        dragmode=False,
        **dict(_panels(reach)),
    )


def _caption(community: str, shown: int, size: int) -> str:
    name = f"<b>{safe(community)}</b>"
    return f"{name} ({size:,})" if 2 * shown > size else f"{shown:,} of {name}"


def _panels(reach: Floats) -> Iterator[tuple[str, Spec]]:
    for number, domain in ((1, [0, 0.49]), (2, [0.51, 1])):
        yield f"xaxis{number}", HIDDEN | {"domain": domain, "range": [-reach[0], reach[0]], "anchor": f"y{number}"}
        yield f"yaxis{number}", HIDDEN | {"range": [-reach[1], reach[1]], "scaleanchor": f"x{number}"}


def _discs(side: Side) -> tuple[Floats, dict[str | None, tuple[Floats, float]]]:
    """Where each dot lies, and each disc's centre and radius. Discs sit on an ellipse, and dots on a sunflower."""
    groups: dict[str | None, list[int]] = {name: [] for name in sorted(set(side.communities), key=str)}
    for dot, community in enumerate(side.communities):
        groups[community].append(dot)
    radii = np.sqrt([len(group) for group in groups.values()]) + 0.6
    room = radii + 1.5
    angles = np.pi - 2 * np.pi * (np.cumsum(room) - room / 2 - room[0] / 2) / room.sum()
    centres = np.stack([1.25 * np.cos(angles), np.sin(angles)], axis=1)
    one, other = np.triu_indices(len(groups), 1)
    centres *= np.max((room[one] + room[other]) / np.linalg.norm(centres[one] - centres[other], axis=1), initial=0)
    dots = np.zeros((len(side.communities), 2))
    for centre, group in zip(centres, groups.values(), strict=True):
        turn = np.random.default_rng(0).permutation(len(group))
        spiral = np.sqrt(turn + 0.5) * np.exp(1j * GOLDEN_ANGLE * turn)
        dots[group] = centre + np.stack([spiral.real, spiral.imag], axis=1)
    return dots.round(2), dict(zip(groups, zip(centres.round(2), radii.tolist(), strict=True), strict=True))


def density(ties: Floats, communities: list[str], colours: dict[str, str]) -> Figure:
    """The density of dots in the plane of the Laplacian's second and third eigenvectors."""
    tied = np.flatnonzero(ties.any(axis=0))
    if len(tied) < 4:
        return blank("The last windows hold too few ties within communities for this plot.")
    ties, names = ties[np.ix_(tied, tied)], np.array(communities)[tied]
    # Left as they are, the smallest eigenvectors would pick out the quietest dots and any loose pieces.
    scale = 1 / np.sqrt(ties.sum(axis=0))
    for _ in range(20):
        scale = np.sqrt(scale / (ties @ scale))
    places = spectral.embedding(ties * np.outer(scale, scale))
    width = spectral.default_width(places) / 2
    xs, ys = np.linspace(places.min(axis=0) - 4 * width, places.max(axis=0) + 4 * width, GRID).T
    heights = spectral.density(places, np.stack(np.meshgrid(xs, ys), axis=-1), width)
    contours = {
        "type": "contour",
        "x": xs.round(4).tolist(),
        "y": ys.round(4).tolist(),
        "z": heights.round(2).tolist(),
        "colorscale": [[0, "white"], [1, "#8fa8c4"]],
        "line": {"color": FAINT},
        "showscale": False,
        "showlegend": False,
    }
    dots = [
        dict(zip("xy", places[names == name].round(4).T.tolist(), strict=True))
        | {"mode": "markers", "marker": {"color": colours[name], "size": 6}, "name": safe(name), "hoverinfo": "name"}
        for name in dict.fromkeys(names.tolist())
    ]
    axes = {"showgrid": False, "zeroline": False, "showticklabels": False, "showline": True, "linecolor": FAINT}
    return figure(
        [contours, *dots],
        height=420,
        showlegend=True,
        margin={"l": 96, "r": 24, "t": 10, "b": 40},
        xaxis=axes | {"title": {"text": "second eigenvector"}},
        yaxis=axes | {"title": {"text": "third eigenvector"}},
    )
