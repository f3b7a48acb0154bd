from reid_engine.data.records import Record
from reid_engine.data.splits import first_of_each_camera


def test_a_drawn_split_has_at_most_5000_queries_and_loses_no_image():
    records = [Record(f"{person}/{shot}", str(person)) for person in range(6000) for shot in range(2)]
    query, gallery = first_of_each_camera(records)
    assert (len(query), len(gallery)) == (5000, 7000)
    assert {record.path[-2:] for record in query} == {"/0"}
    assert first_of_each_camera(records) == (query, gallery)
