"""Synthetic places, and the cameras that watch them."""

from dataclasses import dataclass
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from reid_engine.data.demo.people import CANVAS, Colour, Figure, Person, shade

SIZE = (64, 128)
_PANORAMA = (640, 170)
_VIEWS = ("front", "back", "left", "right")


@dataclass(frozen=True)
class Place:
    walls: list[Colour]
    grounds: list[Colour]
    props: tuple[str, ...]
    cast: tuple[float, float, float]
    light: float
    saturation: float
    haze: float
    blur: float
    noise: float
    occlusion: float
    cameras: int


PLACES = {
    "demo-campus": Place(
        [(168, 104, 84), (186, 204, 222), (196, 184, 160)], [(176, 170, 158), (112, 146, 84), (150, 148, 146)],
        ("tree", "tree", "window", "post"), (1.05, 1.02, 0.92), 1.05, 1.1, 0.0, 0.35, 2.5, 0.08, 4,
    ),
    "demo-station": Place(
        [(128, 138, 150), (92, 100, 116), (170, 176, 180)], [(104, 106, 114), (138, 138, 134), (78, 80, 88)],
        ("pillar", "sign", "window", "post"), (0.88, 1.0, 1.1), 0.82, 0.75, 0.05, 0.6, 5.0, 0.16, 3,
    ),
    "demo-mall": Place(
        [(226, 210, 182), (200, 166, 130), (232, 226, 216)], [(214, 198, 170), (186, 156, 120), (222, 218, 210)],
        ("sign", "sign", "window", "pillar"), (1.1, 0.98, 0.84), 0.86, 0.95, 0.14, 0.45, 3.0, 0.14, 3,
    ),
    "demo-target": Place(
        [(132, 112, 118), (98, 112, 128), (158, 142, 120)], [(92, 90, 98), (132, 124, 120), (108, 114, 104)],
        ("window", "post", "tree", "sign"), (1.02, 0.92, 1.04), 0.9, 0.85, 0.09, 0.55, 4.0, 0.14, 4,
    ),
}  # fmt: skip


class Camera:
    """Has its own backdrop, colour response and sharpness, and tends to see people from one side."""

    def __init__(self, place: Place, random: Random) -> None:
        self.place = place
        self.backdrop = _panorama(place, random)
        self.view_weights = [random.uniform(0.3, 1) ** 2 for _ in _VIEWS]
        self.blur = place.blur * random.uniform(0.6, 1.4)
        self.haze = place.haze + random.uniform(0, 0.07)
        saturation = place.saturation * random.uniform(0.85, 1.15)
        gains = np.array([gain * random.uniform(0.93, 1.07) for gain in place.cast]) * place.light
        grey = np.tile([0.3, 0.59, 0.11], (3, 1))
        self.response = gains[:, None] * random.uniform(0.86, 1.14) * (saturation * np.eye(3) + (1 - saturation) * grey)
        side_light = np.linspace(-1, 1, SIZE[0])[None, :, None] * random.uniform(-0.3, 0.3)
        self.lighting = (1 + side_light + np.linspace(0.06, -0.08, SIZE[1])[:, None, None]).astype(np.float32)
        self.grain = place.noise * np.random.RandomState(random.getrandbits(32)).randn(256, 128, 3).astype(np.float32)

    def photograph(self, person: Person, random: Random) -> Image.Image:
        left, top = random.randrange(_PANORAMA[0] - SIZE[0]), random.randrange(_PANORAMA[1] - SIZE[1])
        picture = self.backdrop.crop((left, top, left + SIZE[0], top + SIZE[1]))
        if random.random() < self.place.occlusion:
            self._place(picture, Person.draw_lots(random), random, 0.8, random.choice([-27, 27]))
        self._place(picture, person, random, random.uniform(0.88, 1.04), random.uniform(-6, 6))
        if random.random() < self.place.occlusion:
            _obstacle(ImageDraw.Draw(picture), shade(random.choice(self.place.walls), random.uniform(0.5, 1)), random)
        picture = picture.filter(ImageFilter.GaussianBlur(self.blur * random.uniform(0.7, 1.5)))
        response = (self.response.T * random.uniform(0.88, 1.12) * (1 - self.haze)).astype(np.float32)
        x, y = random.randrange(SIZE[0]), random.randrange(SIZE[1])
        pixels = (np.asarray(picture, np.float32) @ response) * self.lighting + 200 * self.haze
        return Image.fromarray((pixels + self.grain[y : y + SIZE[1], x : x + SIZE[0]]).clip(0, 255).astype(np.uint8))

    def _place(self, picture: Image.Image, person: Person, random: Random, scale: float, shift: float) -> None:
        figure = Figure(person, random.choices(_VIEWS, self.view_weights)[0], random.uniform(-1, 1)).render()
        width, height = (round(side * scale * person.height / 2) for side in CANVAS)
        figure = figure.resize((width, height), Image.Resampling.BILINEAR)
        x, y = round((SIZE[0] - width) / 2 + shift), round((SIZE[1] - height) / 2 + random.uniform(-3, 5))
        shadow = (x + width * 0.2, y + height * 0.93, x + width * 0.85, y + height)
        ImageDraw.Draw(picture, "RGBA").ellipse(shadow, (0, 0, 0, 60))
        picture.paste(figure, (x, y), figure)


def _obstacle(pen: ImageDraw.ImageDraw, colour: Colour, random: Random) -> None:
    x, y = random.randint(0, 54), random.randint(88, 108)
    if random.random() < 0.5:
        pen.rectangle((x, 0, x + random.randint(5, 10), 128), colour)
        return
    pen.rectangle((0, y, 64, y + 4), colour)
    for bar in range(x % 10, 64, 10):
        pen.rectangle((bar, y, bar + 2, 128), colour)


def _panorama(place: Place, random: Random) -> Image.Image:
    wall, ground, horizon = random.choice(place.walls), random.choice(place.grounds), random.randint(55, 100)
    image = Image.new("RGB", _PANORAMA, wall)
    pen, (width, height) = ImageDraw.Draw(image), _PANORAMA
    for x in range(0, width, 80):
        pen.rectangle((x, 0, x + 80, horizon), shade(wall, random.uniform(0.8, 1.15)))
    pen.rectangle((0, horizon, width, height), ground)
    for row in range(1, 9):
        pen.line((0, horizon + 1.8 * row**2, width, horizon + 1.8 * row**2), shade(ground, 0.88))
    for x in range(-200, width + 200, 36):
        pen.line((x, horizon, x + (x - width / 2) * 0.5, height), shade(ground, 0.9))
    for x in sorted(random.sample(range(width), 18)):
        _prop(pen, random.choice(place.props), x, horizon, wall, random)
    return image.filter(ImageFilter.GaussianBlur(0.7))


def _prop(pen: ImageDraw.ImageDraw, kind: str, x: int, horizon: int, wall: Colour, random: Random) -> None:
    if kind == "tree":
        pen.rectangle((x - 2, horizon - 34, x + 2, horizon + 6), (84, 62, 44))
        for _ in range(9):
            leaves = shade((70, 120, 62), random.uniform(0.65, 1.3))
            pen.circle((x + random.randint(-15, 15), horizon - random.randint(30, 62)), random.randint(7, 13), leaves)
    elif kind == "window":
        pen.rectangle(
            (x, horizon - 52, x + 28, horizon - 14), shade((110, 136, 158), random.uniform(0.5, 1.5)), (226,) * 3
        )
    elif kind == "sign":
        colour = random.choice([(190, 60, 54), (50, 96, 168), (226, 186, 70), (60, 140, 104)])
        pen.rectangle((x, horizon - 50, x + random.randint(18, 38), horizon - random.randint(12, 36)), colour)
    elif kind == "pillar":
        pen.rectangle((x, 0, x + 15, horizon + 12), shade(wall, 1.2), shade(wall, 0.75))
    else:
        pen.rectangle((x, 8, x + 2, horizon + 20), (58, 60, 66))
