import math

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gazed.drivers.camera.color import NAMED_HUES, Hues
from gazed.drivers.camera.finder import find_circles, sharpened
from support.pictures import BLUE, RED, as_jpeg, backdrop, paint


def assert_found(image, u, v, radius, within_px=0.5, hues=NAMED_HUES["red"]):
    circle = sharpened(image, hues, find_circles(image, hues)[0])
    assert math.hypot(circle.u - u, circle.v - v) < within_px
    assert circle.radius_px == pytest.approx(radius, abs=2 * within_px)


def vivid(hue_deg):
    return 255 * cv2.cvtColor(np.float32([[[hue_deg, 0.85, 0.85]]]), cv2.COLOR_HSV2BGR)[0, 0]


@settings(max_examples=60)
@given(st.floats(100, 220), st.floats(100, 140), st.floats(4, 95))
def test_the_centre_is_found_to_a_fraction_of_a_pixel(u, v, radius):
    assert_found(paint(backdrop(), u, v, radius), u, v, radius, within_px=0.25)


@pytest.mark.parametrize("name", NAMED_HUES)
def test_each_name_finds_its_colour_among_the_others(name):
    image = backdrop(640)
    for place, hues in enumerate(NAMED_HUES.values()):
        paint(image, 50 + 75 * place, 120, 25, vivid(hues.centre_deg))
    assert_found(image, 50 + 75 * list(NAMED_HUES).index(name), 120, 25, hues=NAMED_HUES[name])


@pytest.mark.parametrize("hues", [NAMED_HUES["red"], Hues(0), Hues(360)])
def test_red_is_whole_across_the_wrap(hues):
    image = paint(backdrop(), 160, 120, 40, vivid(352))
    image[:, 160:] = paint(backdrop(), 160, 120, 40, vivid(7))[:, 160:]
    assert_found(image, 160, 120, 40, hues=hues)


@pytest.mark.parametrize("gains", [(0.6, 0.9, 1.2), (1.25, 1, 0.7), (0.9, 1.2, 0.9), (0.35, 0.35, 0.35)])
def test_cast_shadow_highlight_and_jpeg_together(gains):
    image = paint(paint(backdrop(), 150.3, 110.6, 30), 140, 100, 8, (255, 255, 255))
    image[:, 160:] //= 2
    assert_found(as_jpeg(cv2.transform(image, np.diag(gains)), 40), 150.3, 110.6, 30, within_px=1.2)


@pytest.mark.parametrize(("width", "height", "radius"), [(640, 480, 2.5), (1920, 1080, 3), (1921, 1079, 4)])
def test_a_target_a_few_pixels_wide(width, height, radius):
    image = as_jpeg(paint(backdrop(width, height), 400.4, 300.7, radius), 90)
    assert_found(image, 400.4, 300.7, radius, within_px=0.7)


def test_a_disc_seen_from_sixty_degrees():
    assert_found(paint(backdrop(), 160, 120, 40, aspect=0.5), 160, 120, 40)


def test_larger_things_of_the_same_colour_are_passed_over():
    image = backdrop(640, 480)
    for corners, u in ((3, 100), (4, 300), (5, 500)):
        paint(image, u, 120, 80, corners=corners)
    image[400:430, 20:600] = RED
    assert_found(paint(image, 320, 300, 12), 320, 300, 12)


def test_a_ball_that_touches_a_bar_of_its_colour():
    image = paint(backdrop(), 160, 100, 40)
    image[135:147, 20:300] = RED
    assert_found(image, 160, 100, 40, within_px=1.5)


def test_a_disc_inside_a_frame_of_its_colour():
    image = cv2.rectangle(paint(backdrop(), 160, 120, 30), (60, 30), (260, 210), RED, 9)
    assert_found(image, 160, 120, 30)


def test_a_striped_ball():
    image = paint(backdrop(), 160, 120, 40, (235, 245, 250))
    image[98:142] = paint(backdrop(), 160, 120, 40)[98:142]
    assert_found(image, 160, 120, 40, within_px=1.5)


def test_a_ball_that_seams_cut_into_pieces():
    image = paint(backdrop(), 160, 120, 70)
    image[116:124, 90:231] = image[50:191, 156:164] = 20
    assert_found(image, 160, 120, 70, within_px=1.5)


def test_a_ball_that_two_others_half_hide():
    image = paint(paint(paint(backdrop(), 160, 110, 40), 130, 155, 40, BLUE), 200, 150, 40, BLUE)
    assert_found(image, 160, 110, 40, within_px=1.5)


@pytest.mark.parametrize(
    "image",
    [
        backdrop(),
        paint(backdrop(), 160, 120, 40, BLUE),
        paint(paint(backdrop(), 160, 120, 40), 160, 120, 32, (255, 255, 255)),
        cv2.rectangle(paint(backdrop(), 160, 90, 40), (120, 90), (199, 170), RED, cv2.FILLED),
        *(paint(backdrop(), 160, 120, 50, corners=corners) for corners in (3, 4, 5, 6)),
        np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8),
        *(np.full((*shape, 3), RED, np.uint8) for shape in ((1, 1), (2, 900), (240, 320))),
    ],
)
def test_no_target(image):
    assert find_circles(image, NAMED_HUES["red"]) == []
