import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from storage.errors import InputError
from storage.readers.images.pixels import BrokenImage, decode
from tests.pictures import photograph

PHOTO = photograph(13)
GREY = PHOTO.convert("L")


def saved(image, form="PNG", **options):
    image.save(content := io.BytesIO(), form, **options)
    return content.getvalue()


def distance(content, expected):
    return np.abs(np.asarray(decode("x", content)[0], float) - np.asarray(expected.convert("RGB"))).mean()


def deep(scale, kind=np.uint16):
    return Image.fromarray((np.asarray(GREY, float) * scale).astype(kind))


@pytest.mark.parametrize(
    ("image", "form", "expected", "slack"),
    [
        (GREY, "PNG", GREY, 0),
        (GREY.convert("1"), "PNG", GREY.convert("1"), 0),
        (PHOTO.quantize(), "GIF", PHOTO, 5),
        (PHOTO.convert("RGBA"), "PNG", PHOTO, 0),
        (PHOTO.convert("CMYK"), "JPEG", PHOTO, 10),
        (PHOTO.convert("CMYK"), "TIFF", PHOTO, 0),
        (deep(257), "PNG", GREY, 0),
        (deep(257, ">u2"), "TIFF", GREY, 0),
        (deep(16), "PNG", GREY, 1),
        (deep(1 / 255, np.float32), "TIFF", GREY, 0),
    ],
)
def test_every_mode_shows_the_same_picture(image, form, expected, slack):
    assert distance(saved(image, form), expected) <= slack


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_what_is_transparent_is_white(mode):
    image = Image.new("RGBA", (2, 1), (0, 0, 0, 0))
    image.putpixel((1, 0), (0, 0, 0, 255))
    assert np.asarray(decode("x", saved(image.convert(mode)))[0])[0, :, 0].tolist() == [255, 0]


@pytest.mark.parametrize(("orientation", "turn"), [(3, 180), (6, 90), (8, 270)])
@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF"])
def test_exif_turns_it_upright(orientation, turn, form):
    exif = Image.Exif()
    exif[274] = orientation
    content = saved(PHOTO.rotate(turn, expand=True), form, exif=exif)
    assert decode("x", content)[1] == PHOTO.size
    assert distance(content, PHOTO) < 10


def test_a_large_jpeg_may_come_smaller_but_tells_its_size():
    image, size = decode("x", saved(PHOTO.resize((1200, 900)), "JPEG"), least=200)
    assert (image.size, size) == ((300, 225), (1200, 900))


@given(st.sampled_from(["PNG", "JPEG", "BMP", "WEBP", "GIF", "TIFF"]), st.floats(0, 0.9))
def test_a_file_cut_short_is_broken(form, share):
    content = saved(PHOTO, form)
    with pytest.raises(BrokenImage, match=r"cut\.png is damaged"):
        decode("cut.png", content[: int(share * len(content))])


@pytest.mark.parametrize("side", [9_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    content = saved(GREY)
    header = b"IHDR" + struct.pack(">II", side, side) + content[24:29]
    with pytest.raises(InputError, match=r"big\.png has more than 80,000,000 pixels"):
        decode("big.png", content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
