import io
import zipfile

import pytest

from reid_engine import ReidError, uploads


def archive(*names):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        for name in names:
            packed.writestr(name, b"0" * 100)
    return buffer


@pytest.mark.parametrize("name", ["../out.jpg", "/etc/out.jpg", "a\\..\\..\\out.jpg", "C:\\out.jpg"])
def test_an_archive_cannot_write_outside_its_folder(name, home):
    with pytest.raises(ReidError, match="leads outside"):
        uploads.unpack(archive("fine.jpg", name), "data.zip")
    assert not (home / "uploads").exists()


@pytest.mark.parametrize(("limit", "value"), [("MAX_ARCHIVE_FILES", 2), ("MAX_UNPACKED_BYTES", 200)])
def test_the_limits_hold(limit, value, monkeypatch):
    monkeypatch.setattr(uploads, limit, value)
    assert (uploads.unpack(archive("a.jpg", "ann\\b.jpg"), "data.zip") / "ann" / "b.jpg").is_file()
    with pytest.raises(ReidError, match="more than"):
        uploads.unpack(archive("a.jpg", "b.jpg", "c.jpg"), "data.zip")


def test_what_is_not_an_archive_leaves_nothing_behind(home):
    with pytest.raises(ReidError, match=r"data\.zip cannot be unpacked"):
        uploads.unpack(io.BytesIO(b"text"), "data.zip")
    assert list(home.glob("uploads/*")) == []
