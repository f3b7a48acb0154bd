"""Writing one demo domain as a Market-style folder."""

from pathlib import Path
from random import Random

from reid_engine import progress
from reid_engine.data.demo.people import Person
from reid_engine.data.demo.scenes import PLACES, Camera

TRAINING_PEOPLE, TEST_PEOPLE, DISTRACTORS = 140, 100, 100
CAMERAS_A_PERSON, SHOTS = 3, 4


def generate(name: str, folder: Path) -> None:
    random = Random(name)
    cameras = [Camera(PLACES[name], random) for _ in range(PLACES[name].cameras)]
    for split in ("bounding_box_train", "query", "bounding_box_test"):
        (folder / split).mkdir(parents=True)

    def shoot(split: str, person: Person, number: int, camera: int, shot: int) -> None:
        picture = cameras[camera].photograph(person, random)
        picture.save(folder / split / f"{number:04}_c{camera + 1}_{shot:03}.jpg", quality=88)

    everyone = TRAINING_PEOPLE + TEST_PEOPLE
    for number in range(1, everyone + 1):
        person = Person.draw_lots(random)
        for camera in random.sample(range(len(cameras)), CAMERAS_A_PERSON):
            for shot in range(SHOTS):
                tested = "query" if shot == 0 else "bounding_box_test"
                shoot("bounding_box_train" if number <= TRAINING_PEOPLE else tested, person, number, camera, shot)
        progress.report(f"Drawing {name}", number, everyone)
    for shot in range(DISTRACTORS):
        shoot("bounding_box_test", Person.draw_lots(random), 0, random.randrange(len(cameras)), shot)
