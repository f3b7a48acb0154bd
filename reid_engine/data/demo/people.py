"""Synthetic people: who they are, and how they look from a given side in a given pose."""

import math
from dataclasses import dataclass
from random import Random

from PIL import Image, ImageDraw

Colour = tuple[int, int, int]
Point = tuple[float, float]
CANVAS = (128, 256)

SKINS = [(244, 208, 182), (228, 182, 148), (198, 148, 110), (156, 108, 76), (108, 72, 52)]
HAIRS = [(26, 22, 22), (26, 22, 22), (58, 40, 30), (104, 70, 42), (196, 160, 96), (150, 148, 146), (134, 62, 36)]
TOPS = [
    *[(34, 34, 38), (232, 230, 224)] * 2,
    *[(130, 132, 138), (38, 54, 100), (178, 44, 46), (60, 116, 184), (56, 118, 76), (226, 188, 66)],
    *[(222, 146, 168), (112, 70, 138), (218, 120, 48), (124, 92, 62), (150, 194, 216), (44, 138, 138)],
]
BOTTOMS = [
    *[(30, 30, 34), (48, 66, 108)] * 2,
    (96, 124, 164),
    (106, 106, 110),
    (184, 164, 126),
    (78, 86, 58),
    (216, 214, 208),
]
SHOES = [(28, 26, 26), (236, 236, 232), (98, 66, 42), (150, 150, 156), (170, 48, 48)]


def shade(colour: Colour, factor: float) -> Colour:
    red, green, blue = (min(255, max(0, round(value * factor))) for value in colour)
    return red, green, blue


def _near(colours: list[Colour], random: Random) -> Colour:
    red, green, blue = (min(255, max(0, value + random.randint(-12, 12))) for value in random.choice(colours))
    return red, green, blue


@dataclass(frozen=True)
class Person:
    height: float
    build: float
    skin: Colour
    hair: Colour
    hairstyle: str
    top: Colour
    trim: Colour
    pattern: str
    long_sleeves: bool
    hem: int
    bottom: Colour
    legwear: str
    shoes: Colour
    bag: str
    bag_colour: Colour
    bag_side: int

    @classmethod
    def draw_lots(cls, random: Random) -> "Person":
        return cls(
            height=random.uniform(0.92, 1.02),
            build=random.uniform(0.85, 1.25),
            skin=_near(SKINS, random),
            hair=_near(HAIRS, random),
            hairstyle=random.choice(["short", "short", "short", "long", "long", "bob", "bun", "cap"]),
            top=_near(TOPS, random),
            trim=_near(TOPS, random),
            pattern=random.choice(["plain", "plain", "stripes", "checks", "logo", "jacket", "band", "yoke"]),
            long_sleeves=random.random() < 0.55,
            hem=random.choice([128, 132, 136, 150]),
            bottom=_near(BOTTOMS, random),
            legwear=random.choice(["trousers", "trousers", "trousers", "shorts", "skirt"]),
            shoes=_near(SHOES, random),
            bag=random.choice(["none", "none", "backpack", "backpack", "shoulder", "hand"]),
            bag_colour=_near(TOPS, random),
            bag_side=random.choice([-1, 1]),
        )


class Figure:
    """One sighting. `view` is front, back, left or right, and `stride` runs from -1 to 1."""

    def __init__(self, person: Person, view: str, stride: float) -> None:
        self.person, self.view, self.stride = person, view, stride
        self.sideways = view in ("left", "right")
        self.half = (15 if self.sideways else 23) * person.build
        self.bag_side = person.bag_side * (-1 if view in ("back", "left") else 1)
        self.image = Image.new("RGBA", CANVAS)
        self.pen = ImageDraw.Draw(self.image)

    def render(self) -> Image.Image:
        if self.sideways:
            self._arm(-1)
        if self.view != "back":
            self._behind()
        for side in (-1, 1):
            self._leg(side)
        self._hips()
        self._torso()
        self._bag()
        for side in (1,) if self.sideways else (-1, 1):
            self._arm(side)
        self._head()
        return self.image.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if self.view == "left" else self.image

    def _limb(self, start: Point, end: Point, widths: tuple[float, float], colour: Colour) -> None:
        angle = math.atan2(end[1] - start[1], end[0] - start[0]) + math.pi / 2
        corners = [
            (x + sign * width * math.cos(angle), y + sign * width * math.sin(angle))
            for (x, y), width, sign in (
                (start, widths[0], 1),
                (end, widths[1], 1),
                (end, widths[1], -1),
                (start, widths[0], -1),
            )
        ]
        self.pen.polygon(corners, colour)
        self.pen.circle(start, widths[0], colour)
        self.pen.circle(end, widths[1], colour)

    def _leg(self, side: int) -> None:
        person, swing = self.person, self.stride * side
        if self.sideways:
            hip, knee, ankle = (64.0, 138.0), (66 + 15 * swing, 186.0), (61 + 27 * swing, 236 - 4 * abs(swing))
        else:
            across, lift = 64 + side * 10.5 * person.build, 9 * max(0, swing)
            hip, knee, ankle = (across, 138.0), (across + side, 186 - lift / 2), (across - side * swing * 3, 236 - lift)
        light = 0.82 if side < 0 else 1
        cloth, skin, thick = shade(person.bottom, light), shade(person.skin, light * 0.97), 10.5 * person.build
        covered = person.legwear == "trousers"
        self._limb(knee, ankle, (thick * 0.74, 6) if covered else (thick * 0.62, 4), cloth if covered else skin)
        self._limb(hip, knee, (thick, thick * 0.74), cloth if covered else skin)
        if person.legwear == "shorts":
            self._limb(hip, (0.25 * hip[0] + 0.75 * knee[0], 170), (thick, thick * 0.92), cloth)
        x, y = ankle
        toe = 16 if self.sideways else 7
        self.pen.rounded_rectangle((x - 7, y + 1, x + toe, y + 12), 5, shade(person.shoes, light))

    def _hips(self) -> None:
        half = self.half * 0.9
        flare, low = (9, 182) if self.person.legwear == "skirt" else (1, 146)
        corners = [(64 - half, 122), (64 + half, 122), (64 + half + flare, low), (64 - half - flare, low)]
        self.pen.polygon(corners, self.person.bottom)

    def _torso(self) -> None:
        person, half = self.person, self.half
        cloth = Image.new("RGB", CANVAS, person.top)
        pen = ImageDraw.Draw(cloth)
        if person.pattern in ("stripes", "checks"):
            for y in range(58, 152, 14):
                pen.rectangle((0, y, 128, y + 5), person.trim)
        if person.pattern == "checks":
            for x in range(33, 100, 14):
                pen.rectangle((x, 0, x + 4, 160), person.trim)
        if person.pattern in ("band", "yoke"):
            pen.rectangle((0, 84, 128, 102) if person.pattern == "band" else (0, 40, 128, 76), person.trim)
        if person.pattern == "logo" and self.view == "front":
            pen.rounded_rectangle((53, 74, 75, 98), 6, person.trim)
        if person.pattern == "jacket" and self.view != "back":
            pen.rectangle((58 + half, 50, 128, 160) if self.sideways else (56, 48, 72, 160), person.trim)
        outline = [(9 / half, 49), (0.95, 55), (1, 66), (0.86, 108), (0.96, person.hem)]
        mask = Image.new("1", CANVAS)
        corners = [(64 + side * reach * half, y) for side in (1, -1) for reach, y in outline[::side]]
        ImageDraw.Draw(mask).polygon(corners, 1)
        self.image.paste(cloth, mask=mask)

    def _arm(self, side: int) -> None:
        person, swing = self.person, -self.stride * side
        if self.sideways:
            shoulder, elbow, hand = (63.0, 62.0), (61 + 11 * swing, 99.0), (67 + 22 * swing, 133 - 5 * abs(swing))
        else:
            x = 64 + side * (self.half + 1)
            shoulder, elbow, hand = (
                (x - side * 2, 62.0),
                (x + side * 4, 99.0),
                (x + side * (3 - 3 * swing), 134 - 5 * swing),
            )
        light = 0.72 if self.sideways and side < 0 else 0.88
        sleeve, skin, thick = shade(person.top, light), shade(person.skin, light + 0.08), 6.4 * person.build
        self._limb(elbow, hand, (thick * 0.78, 4), sleeve if person.long_sleeves else skin)
        self._limb(shoulder, elbow, (thick * 0.9, thick * 0.78), sleeve if person.long_sleeves else skin)
        self._limb(shoulder, ((shoulder[0] + elbow[0]) / 2, 81), (thick, thick), sleeve)
        self.pen.ellipse((hand[0] - 4, hand[1] + 1, hand[0] + 4, hand[1] + 12), skin)
        if person.bag == "hand" and side == self.bag_side:
            x, y = hand
            self.pen.arc((x - 6, y + 6, x + 6, y + 26), 180, 360, shade(person.bag_colour, 0.6), 2)
            self.pen.rounded_rectangle((x - 12, y + 15, x + 12, y + 44), 3, person.bag_colour)

    def _behind(self) -> None:
        person = self.person
        if person.bag == "backpack" and self.sideways:
            self.pen.rounded_rectangle((46 - self.half, 60, 66, 118), 10, person.bag_colour)
        if person.hairstyle in ("long", "bob"):
            self._hanging_hair()

    def _hanging_hair(self) -> None:
        low = 80 if self.person.hairstyle == "long" else 48
        self.pen.rounded_rectangle((47, 14, 64 if self.sideways else 81, low), 10, self.person.hair)

    def _bag(self) -> None:
        person, pen, half = self.person, self.pen, self.half
        strap = shade(person.bag_colour, 0.75)
        if person.bag == "backpack" and self.view == "back":
            pen.rounded_rectangle((45, 60, 83, 120), 11, person.bag_colour)
            pen.rounded_rectangle((51, 94, 77, 114), 4, strap)
        elif person.bag == "backpack":
            for side in (1,) if self.sideways else (-1, 1):
                pen.line((64 + side * half * 0.55, 52, 64 + side * half * 0.72, 100), strap, 5)
        elif person.bag == "shoulder":
            x = 64 + self.bag_side * half
            pen.line((64 - self.bag_side * half * 0.6, 53, x, 122), strap, 4)
            pen.rounded_rectangle((x - 13, 118, x + 13, 146), 5, person.bag_colour)

    def _head(self) -> None:
        person, pen = self.person, self.pen
        pen.rounded_rectangle((58, 36, 70, 55), 5, shade(person.skin, 0.86))
        pen.ellipse((51, 10, 77, 44), person.skin)
        if self.view == "back":
            pen.ellipse((50, 8, 78, 40), person.hair)
            if person.hairstyle in ("long", "bob"):
                self._hanging_hair()
        else:
            pen.chord((50, 7, 78, 36), 180, 360, person.hair)
            for x in (72,) if self.sideways else (59, 69):
                pen.circle((x, 27), 1.5, shade(person.skin, 0.35))
            pen.line((71, 37, 75, 37) if self.sideways else (61, 37, 67, 37), shade(person.skin, 0.68), 2)
        if self.sideways:
            pen.ellipse((49, 11, 65, 38), person.hair)
            pen.polygon([(76, 26), (80, 32), (75, 34)], person.skin)
        if person.hairstyle == "bun":
            pen.circle((51 if self.sideways else 64, 10), 7, person.hair)
        if person.hairstyle == "cap":
            pen.chord((49, 5, 79, 37), 180, 360, person.trim)
            if self.view != "back":
                pen.rounded_rectangle(
                    (64 if self.sideways else 48, 19, 88 if self.sideways else 80, 23), 2, person.trim
                )
