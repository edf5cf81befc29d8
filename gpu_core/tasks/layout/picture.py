"""Drawing a layout: a dot for each point on its first two axes, and a legend."""

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from gpu_core.results.map import COLORS
from gpu_core.tasks.layout.evaluate import Classes
from gpu_core.tasks.layout.lettering import Lettering

_SIDE, _MARGIN, _LEGEND_WIDTH = 1200, 30, 300
_LINE, _FONT_SIZE, _SWATCH = 30, 18, 7
_OVERSAMPLING = 2  # smooths the dots, and mixes the colours of those that share a pixel
_INKED_SHARE = 0.12
_LARGEST_RADIUS = 12
_LONGEST_NAME = 40

_PAPER, _GREY, _TEXT = "#ffffff", "#c4c8ce", "#22262b"
_PALETTE = (_PAPER, _GREY, *COLORS)
_OTHER, _FIRST_COLOR = 1, 2


def draw(positions: np.ndarray, classes: Classes | None) -> Image.Image:
    """The commonest classes get a colour each. The others, and points without one, are grey."""
    if classes is None or classes.of_point.max() < 0:
        return _dots(positions, np.full(len(positions), _FIRST_COLOR, np.uint8))
    present = np.unique(classes.of_point[classes.of_point >= 0])[: len(COLORS)].tolist()
    spare = (color for color in range(len(COLORS)) if color not in present)
    color_of = {index: index if index < len(COLORS) else next(spare) for index in present}
    ink_of_class = np.full(len(classes.names) + 1, _OTHER, np.uint8)  # the last is for no class
    ink_of_class[present] = [_FIRST_COLOR + color for color in color_of.values()]
    inks = ink_of_class[classes.of_point]

    entries = [(classes.names[index].as_py(), COLORS[color]) for index, color in color_of.items()]
    # Sorting by length first puts numbers in their order.
    entries.sort(key=lambda entry: (entry[0].isdigit() and len(entry[0]), entry[0]))
    if (inks == _OTHER).any():
        entries.append(("other or none", _GREY))
    picture = Image.new("RGB", (_SIDE + _LEGEND_WIDTH, _SIDE), _PAPER)
    picture.paste(_dots(positions, inks))
    _legend(ImageDraw.Draw(picture), entries)
    return picture


def _dots(positions: np.ndarray, inks: np.ndarray) -> Image.Image:
    side = _SIDE * _OVERSAMPLING
    plane = positions[:, :2].astype(np.float64)
    low, high = plane.min(axis=0), plane.max(axis=0)
    plane -= (low + high) / 2
    plane *= (side - 2 * _MARGIN * _OVERSAMPLING) / ((high - low).max() or 1)
    x, y = np.rint(plane).astype(np.int32).T
    pixels = (side // 2 - y) * side + side // 2 + x

    # The highest turn wins a pixel. Turns are random, so that no class hides another, but grey
    # dots come first.
    order = np.random.default_rng(0).permutation(len(inks))
    order = order[np.argsort(inks[order] != _OTHER, kind="stable")]
    pixels, turns = pixels[order], np.arange(1, len(order) + 1, dtype=np.int32)
    radius = np.clip(side * (_INKED_SHARE / (np.pi * len(inks))) ** 0.5, 1, _LARGEST_RADIUS)
    down, across = np.mgrid[-int(radius) : int(radius) + 1, -int(radius) : int(radius) + 1]
    winners = np.zeros(side * side, np.int32)
    for offset in (down * side + across)[np.hypot(down, across) <= radius]:
        np.maximum.at(winners, pixels + offset, turns)

    canvas = Image.fromarray(np.insert(inks[order], 0, 0)[winners].reshape(side, side))
    canvas.putpalette([channel for color in _PALETTE for channel in ImageColor.getrgb(color)])
    return canvas.convert("RGB").reduce(_OVERSAMPLING)


def _legend(pen: ImageDraw.ImageDraw, entries: list[tuple[str, str]]) -> None:
    lettering, width = Lettering(_FONT_SIZE), _LEGEND_WIDTH - _LINE - _MARGIN
    for line, (name, color) in enumerate(entries):
        y = (_SIDE - _LINE * (len(entries) - 1)) // 2 + _LINE * line
        pen.circle((_SIDE + _SWATCH, y), _SWATCH, color)
        text = " ".join(name[:_LONGEST_NAME].split())
        lettering.write(pen, (_SIDE + _LINE, y + _FONT_SIZE // 3), text, width, _TEXT)
