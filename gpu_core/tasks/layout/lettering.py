"""Text in any script, for a picture. Pillow's own font has little more than ASCII."""

import unicodedata
from contextlib import suppress
from functools import cache
from itertools import groupby

from PIL import ImageDraw, ImageFont

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

SYSTEM_FONTS = (
    "DejaVuSans.ttf",
    "NotoSans-Regular.ttf",
    "DroidSansFallbackFull.ttf",
    "NotoSansCJK-Regular.ttc",
    "wqy-microhei.ttc",
    "Arial Unicode.ttf",
)
"""Pillow looks for each of these in the system's folders of fonts."""

_NO_CHARACTER = "\U0010ffff"


class Lettering:
    """Writes each character in the first font that has it, and never as an empty box."""

    def __init__(self, size: int) -> None:
        self._fonts: list[Font] = []
        for name in SYSTEM_FONTS:
            with suppress(OSError):
                self._fonts.append(ImageFont.truetype(name, size))
        self._fonts.append(ImageFont.load_default(size))
        self._font_with = cache(self._find_font)

    def spelled(self, text: str) -> str:
        """A character that no font has loses its accents, or else is given by its code point."""
        return "".join(map(self._stand_in, unicodedata.normalize("NFC", text)))

    def write(
        self, pen: ImageDraw.ImageDraw, start: tuple[int, int], text: str, width: int, color: str
    ) -> None:
        """`start` is the left end of the baseline. Text that is too wide ends in an ellipsis."""
        text, (x, y) = self.spelled(text), map(float, start)
        while sum(font.getlength(run) for font, run in self._runs(text)) > width:
            text = text[:-2] + "…"
        for font, run in self._runs(text):
            pen.text((x, y), run, color, font, anchor="ls")
            x += font.getlength(run)

    def _runs(self, text: str) -> list[tuple[Font, str]]:
        runs = groupby(text, self._font_with)
        return [(font or self._fonts[0], "".join(run)) for font, run in runs]

    def _stand_in(self, character: str) -> str:
        for text in (character, unicodedata.normalize("NFKD", character)[0]):
            if self._font_with(text):
                return text
        return f"[U+{ord(character):04X}]"

    def _find_font(self, character: str) -> Font | None:
        """A font draws the same box for all characters that it lacks."""

        def glyph(font: Font, text: str) -> tuple[float, bytes]:
            return font.getlength(text), bytes(font.getmask(text))

        found = (it for it in self._fonts if glyph(it, character) != glyph(it, _NO_CHARACTER))
        return next(found, None)
