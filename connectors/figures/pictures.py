"""Pictures of the graph itself: before and after a change, and its spectral density."""

import math
from collections import Counter

import numpy as np
from plotly.graph_objects import Figure

from graphtide.connectors.answers.shapes import Case, Point, Timeline
from graphtide.connectors.figures.canvas import FAINT, MUTED, Spec, blank, colours, figure, label, safe, strokes
from graphtide.core.geometry import spectral

GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
DOTS = 300  # besides the ends of the ties that are drawn
GRID = 70  # cells along a side of the density plot
HIDDEN = {"visible": False, "fixedrange": True}


def before_and_after(case: Case, timeline: Timeline) -> Figure:
    """Each community is a disc of its members. A dot keeps its first community's colour, so that it can be followed."""
    if not case.members:
        return blank(safe(case.description))
    ties = [each.heaviest if each else [] for each in (case.ties_before, case.ties_after)]
    tied, step = (
        {end for side in ties for tie in side for end in (tie.source, tie.target)},
        len(case.members) // DOTS + 1,
    )
    dots = [each for place, each in enumerate(case.members) if each.node in tied or not place % step]
    palette = colours(timeline, (each.before or each.after for each in dots))
    traces, notes, axes = list[Spec](), list[Spec](), dict[str, Spec]()
    for number, (side, heaviest) in enumerate(zip(("before", "after"), ties, strict=True), 1):
        panel, sizes = (
            {"xaxis": f"x{number}", "yaxis": f"y{number}"},
            Counter(getattr(each, side) for each in case.members),
        )
        places, tops = _discs({each.node: getattr(each, side) for each in dots})
        lines = [(places[tie.source], places[tie.target]) for tie in heaviest]
        ends = {"x": strokes((a.real, b.real) for a, b in lines), "y": strokes((a.imag, b.imag) for a, b in lines)}
        traces.append(panel | ends | {"mode": "lines", "line": {"color": MUTED, "width": 0.5}, "opacity": 0.5})
        points = {"x": [places[each.node].real for each in dots], "y": [places[each.node].imag for each in dots]}
        marker = {"color": [palette[each.before or each.after] for each in dots], "size": 6}
        hover = {"hovertext": [safe(each.node, 60) for each in dots], "hoverinfo": "text"}
        traces.append(panel | points | hover | {"mode": "markers", "marker": marker})
        for community, top in tops.items():
            caption = f"<b>{safe(community or 'in none')}</b> ({sizes[community]:,})"
            notes.append(label(caption, top.real, top.imag, xref=f"x{number}", yref=f"y{number}", yanchor="bottom"))
        notes.append(
            label(f"<b>{side.title()}</b>", number / 2 - 0.25, 1, xref="paper", yref="paper", yanchor="bottom")
        )
        axes[f"xaxis{number}"] = HIDDEN | {"domain": [number / 2 - 0.49, number / 2 - 0.01], "anchor": f"y{number}"}
        axes[f"yaxis{number}"] = HIDDEN | {"scaleanchor": f"x{number}"}
    return figure(traces, height=380, title=safe(case.description, 120), annotations=notes, **axes)


def _discs(communities: dict[str, str | None]) -> tuple[dict[str, complex], dict[str | None, complex]]:
    """Where each node lies, and the top of each disc. Discs sit on a circle, and their dots on a sunflower."""
    groups: dict[str | None, list[str]] = {name: [] for name in sorted(set(communities.values()), key=str)}
    for node, community in communities.items():
        groups[community].append(node)
    room = np.sqrt([len(group) for group in groups.values()]) + 2
    centres = -np.exp(-2j * np.pi * (np.cumsum(room) - room / 2 - room[0] / 2) / room.sum())
    one, other = np.triu_indices(len(groups), 1)
    centres *= np.max((room[one] + room[other]) / np.abs(centres[one] - centres[other]), initial=0)
    places: dict[str, complex] = {}
    for centre, group in zip(centres, groups.values(), strict=True):
        turn = np.random.default_rng(0).permutation(len(group))
        places |= zip(group, (centre + np.sqrt(turn + 0.5) * np.exp(1j * GOLDEN_ANGLE * turn)).tolist(), strict=True)
    return places, dict(zip(groups, (centres + 1j * (room - 1.5)).tolist(), strict=True))


def density(points: list[Point], timeline: Timeline) -> Figure:
    if not points:
        return blank("This phase holds too few ties within communities for this plot.")
    places, names = np.array([(each.x, each.y) for each in points]), np.array([each.community for each in points])
    width, palette = spectral.default_width(places) / 2, colours(timeline, names.tolist())
    xs, ys = np.linspace(places.min(axis=0) - 4 * width, places.max(axis=0) + 4 * width, GRID).T
    contours = {
        "type": "contour",
        "x": xs.round(4).tolist(),
        "y": ys.round(4).tolist(),
        "z": spectral.density(places, np.stack(np.meshgrid(xs, ys), axis=-1), width).round(2).tolist(),
        "colorscale": [[0, "white"], [1, "#8fa8c4"]],
        "line": {"color": FAINT},
        "showscale": False,
        "showlegend": False,
    }
    dots = [
        dict(zip("xy", places[names == name].T.tolist(), strict=True))
        | {"mode": "markers", "marker": {"color": palette[name], "size": 6}, "name": safe(name), "hoverinfo": "name"}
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
