from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reid_engine import ReidError, open_dataset
from tests.support import write_images

CLEAN = (
    "path,person_id,camera_id,split\n"
    "crops/é1.jpg,Zoë,door,train\ncrops/2.jpg,NA,door,query\ncrops/3.jpg,NA,yard,gallery\ncrops/4.jpg,007,yard,gallery\n"
)
SAVED_AS = {
    "excel utf-8": ("\ufeff" + CLEAN.replace("\n", "\r\n")).encode(),
    "excel windows": CLEAN.replace(",", ";").encode("cp1252"),
    "excel unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r").encode(),
    "title and empty rows": ("My crops, spring\n,,,\n\n" + CLEAN.replace("query\n", "query\n,,,\n\n")).encode(),
    "separator line": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "letter case": CLEAN.replace("path,person_id,camera_id", "Path,Person ID,CAMERA_ID")
    .replace("query", "Query")
    .encode(),
    "spaces and quotes": CLEAN.replace(",", " , ").replace("door ", '"door"').encode(),
    "whole numbers with a point": CLEAN.replace("007", "007.0").encode(),
    "backslashes": CLEAN.replace("/", "\\").encode(),
    "extra columns": "".join(f"x,{line},,\n" for line in CLEAN.splitlines()).encode(),
    "other row order": "\n".join([CLEAN.splitlines()[0], *CLEAN.splitlines()[:0:-1]]).encode(),
}


@pytest.fixture
def manifest(tmp_path):
    write_images(tmp_path / "crops", ["é1.jpg", "2.jpg", "3.jpg", "4.jpg"])
    return tmp_path / "list.csv"


@pytest.mark.parametrize("kind", SAVED_AS)
def test_a_manifest_as_people_save_it(manifest, kind):
    manifest.write_bytes(SAVED_AS[kind])
    for reference in (manifest, manifest.parent):
        dataset = open_dataset(reference)
        assert [[(r.person, r.camera) for r in split] for split in (dataset.train, dataset.query, dataset.gallery)] == [
            [("Zoë", "door")],
            [("NA", "door")],
            [("NA", "yard"), ("007", "yard")],
        ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("person_id", "who", "no header row with the columns path and person_id"),
        ("3.jpg", "9.jpg", "Line 4 .* no file"),
        ("query", "qurey", "Line 3 .* 'qurey'"),
        (",query", ",", "Line 3 .* no split"),
        ("Zoë", "Smith, Zoë", "Line 2 .* more cells"),
        ("4.jpg", "3.jpg", "Line 5 .* again with another person"),
    ],
)
def test_an_ambiguous_manifest_names_the_cause(manifest, old, new, message):
    manifest.write_text(CLEAN.replace(old, new), encoding="utf-8")
    with pytest.raises(ReidError, match=message):
        open_dataset(manifest)


@given(
    st.integers(0, len(CLEAN)), st.integers(0, 9), st.binary(max_size=12) | st.sampled_from([b'"', b"\0", b",", b"\n"])
)
def test_a_damaged_manifest_opens_or_is_refused_plainly(manifest, start, length, inserted):
    manifest.write_bytes(CLEAN.encode()[:start] + inserted + CLEAN.encode()[start + length :])
    with suppress(ReidError):
        assert 1 <= len(open_dataset(manifest).images) <= 4
