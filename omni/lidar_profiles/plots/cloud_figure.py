"""A point cloud as an image file."""

from pathlib import Path

from ..core.beams import Floats
from ..core.files import replacing
from .caption import fitted
from .charts import RAMP
from .cloud import BACKGROUND, FROM_ABOVE, FROM_BEHIND, Shading, draw_cloud
from .figure import check_picture

_WIDTH, _HEIGHT, _DPI = 1600, 860, 100
_VIEWS = {"From behind": (FROM_BEHIND, 10, 1080), "From above, front up": (FROM_ABOVE, 1100, 490)}  # left, width
_BOTTOM, _VIEW_HEIGHT = 90, 660
_TEXT, _TEXT_WIDTH_IN = "0.85", 0.97 * _WIDTH / _DPI


def save_cloud(points_m: Floats, shading: Shading, title: str, caption: str, file: str | Path) -> None:
    check_picture(file)
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import ListedColormap, Normalize
    from matplotlib.figure import Figure

    figure = Figure((_WIDTH / _DPI, _HEIGHT / _DPI), _DPI, facecolor=f"#{bytes(BACKGROUND).hex()}")
    figure.text(0.015, 0.955, fitted(title, _TEXT_WIDTH_IN, 18, 1), color="white", size=18, parse_math=False)
    figure.text(0.015, 0.938, fitted(caption, _TEXT_WIDTH_IN, 12, 3), color=_TEXT, size=12, parse_math=False, va="top")
    for name, (view, left, width) in _VIEWS.items():
        rgba, ring_m = draw_cloud(points_m, shading, view, width, _VIEW_HEIGHT)
        axes = figure.add_axes((left / _WIDTH, _BOTTOM / _HEIGHT, width / _WIDTH, _VIEW_HEIGHT / _HEIGHT))
        axes.imshow(rgba, interpolation="none", aspect="auto")
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set_color("0.3")
        axes.set_xlabel(f"{name}; rings every {ring_m:g} m", color=_TEXT, loc="left")
    if shading.limits:
        shades = ScalarMappable(Normalize(*shading.limits), ListedColormap(RAMP / 255))
        bar = figure.colorbar(shades, cax=figure.add_axes((0.36, 0.06, 0.3, 0.018)), orientation="horizontal")
        bar.ax.tick_params(colors=_TEXT)
        bar.set_label(shading.label, color=_TEXT)
    else:
        figure.text(0.51, 0.05, shading.label, color=_TEXT, ha="center")
    with replacing(file) as draft:
        figure.savefig(draft, dpi=_DPI)
