import io

import numpy as np
import pytest
from PIL import Image, ImageCms

from reid_engine import ReidError
from reid_engine.data import images
from reid_engine.data.images import decode, load_pixels
from tests.support import write_image


def encoded(image, kind="PNG", **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


SIZE = (8, 16)
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
ORANGE = Image.new("RGB", SIZE, (200, 100, 0))


@pytest.mark.parametrize(
    ("content", "colour"),
    [
        (encoded(Image.new("L", SIZE, 90)), (90, 90, 90)),
        (encoded(Image.new("1", SIZE, 1)), (255, 255, 255)),
        (encoded(Image.new("I;16", SIZE, 128 * 257)), (128, 128, 128)),
        (encoded(Image.new("F", SIZE, 0.2), "TIFF"), (51, 51, 51)),
        (encoded(Image.new("RGBA", SIZE, (0, 0, 0, 0))), (255, 255, 255)),
        (encoded(Image.new("LA", SIZE, (0, 128))), (127, 127, 127)),
        (encoded(Image.new("P", SIZE, 0), transparency=0), (255, 255, 255)),
        (encoded(ORANGE.quantize(), "GIF"), (200, 100, 0)),
        (encoded(ORANGE.convert("CMYK"), "JPEG"), (200, 100, 0)),
        (encoded(ORANGE, "JPEG", progressive=True, icc_profile=SRGB), (200, 100, 0)),
        (encoded(ORANGE, "JPEG", icc_profile=b"not a profile"), (200, 100, 0)),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else str(value),
)
def test_every_mode_looks_as_in_a_viewer(content, colour):
    assert np.abs(np.asarray(decode(content), int) - colour).max() <= 2


def test_orientation_is_applied():
    sideways = Image.new("RGB", (16, 8), "black")
    sideways.paste("white", (0, 0, 8, 8))
    exif = Image.Exif()
    exif[0x0112] = 6
    upright = load_pixels([encoded(sideways, "JPEG", exif=exif)], (16, 8), "bilinear")[0]
    assert upright[:6].min() > 240
    assert upright[10:].max() < 15


@pytest.mark.parametrize("kept", [0, 3, 700, -300])
def test_a_truncated_file_is_named(tmp_path, kept):
    path = write_image(tmp_path / "cut.jpg", size=(64, 128))
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(ReidError, match=r"cut\.jpg"):
        load_pixels([write_image(tmp_path / "fine.jpg")] * 40 + [path], (8, 4), "bicubic")


def test_the_pixel_limit_holds(monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 128)
    assert decode(encoded(ORANGE)).size == SIZE
    with pytest.raises(ReidError, match="million pixels"):
        decode(encoded(Image.new("RGB", (43, 3))))


def test_many_cores_decode_in_processes_to_the_same_pixels_and_errors(tmp_path, monkeypatch):
    paths = [write_image(tmp_path / f"{seed}.png", seed) for seed in range(41)]
    expected = images.load_pixels(paths, (20, 10), "bicubic")
    for name, value in (
        ("_cores", lambda: 2),
        ("_MOST_THREADS", 1),
        ("_WORTH_PROCESSES", 8),
        ("ThreadPoolExecutor", 0),
    ):
        monkeypatch.setattr(images, name, value)
    with pytest.raises(ReidError, match=r"absent\.png"):
        images.load_pixels([*paths, tmp_path / "absent.png"], (20, 10), "bicubic")
    monkeypatch.chdir(tmp_path)
    assert np.array_equal(images.load_pixels([path.name for path in paths], (20, 10), "bicubic"), expected)
