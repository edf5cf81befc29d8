from pathlib import Path

import pytest
from PIL import Image, ImageDraw

from gpu_core.tasks.layout import lettering
from gpu_core.tasks.layout.lettering import Lettering


def written(text):
    picture = Image.new("L", (300, 30))
    Lettering(18).write(ImageDraw.Draw(picture), (0, 20), text, 200, "white")
    return picture


@pytest.mark.parametrize("names", [("café", "cafè"), ("東京", "大阪"), ("\u0378", "\u0379")])
def test_names_that_differ_beyond_ascii_look_different(names):
    assert len({written(name).tobytes() for name in names}) == 2


def test_the_systems_fonts_are_used():
    if not Path("/usr/share/fonts/truetype/droid").is_dir():
        pytest.skip("it needs Debian's fonts-dejavu-core and fonts-droid-fallback")
    assert Lettering(18).spelled("café 東京 Москва") == "café 東京 Москва"


def test_without_fonts_no_character_is_a_box(monkeypatch):
    monkeypatch.setattr(lettering, "SYSTEM_FONTS", ("none.ttf",))
    assert Lettering(18).spelled("café 東") == "cafe [U+6771]"


def test_long_text_is_cut_to_its_width():
    assert 150 < written("東京 long" * 9).getbbox()[2] <= 200
