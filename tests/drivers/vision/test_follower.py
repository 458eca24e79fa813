import cv2
import numpy as np
import pytest

from gazed.drivers.vision.box import Box
from gazed.drivers.vision.box_tracker import BoxLocator
from gazed.drivers.vision.finders import FAMILIES, MarkerLocator
from gazed.drivers.vision.follower import Follower
from gazed.drivers.vision.scene import SceneFlow, warped
from support.following import Walk, crossing, looking, occlusion

KINDS = ["ball", *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("marker", "box"))]


@pytest.mark.parametrize("kind", KINDS)
def test_a_hidden_target_is_reported_and_found_again(kind):
    before, during, after = occlusion(kind, 0)
    assert before.max() < 4 and np.isnan(during[10:]).all() and after[3:].max() < 5


@pytest.mark.parametrize("kind", KINDS)
def test_a_twin_that_crosses_does_not_take_over(kind):
    assert crossing(kind, 0) < 6


@pytest.mark.parametrize("last_px", [(8, 8), (6, 12), (12, 6)])
def test_a_thing_that_shrinks_faster_than_the_trackers_box_is_not_taken_for_gone(last_px):
    backdrop = cv2.resize(np.random.default_rng(0).integers(60, 140, (15, 20, 3), np.uint8), (160, 120))
    shrinking = np.linspace((20, 20), last_px, 6).round().astype(int).tolist()
    pictures = [
        cv2.ellipse(backdrop.copy(), (80, 60), half_px, 0, 0, 360, (240, 240, 240), -1)
        for half_px in shrinking + [last_px] * 10
    ]
    follower = Follower(BoxLocator(pictures[0], Box(58, 38, 44, 44)))
    assert all(follower.step(picture, k / 30) for k, picture in enumerate(pictures))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_marker_of_any_family_is_found_by_its_number(family):
    dictionary = cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{family}"))
    image = np.full((120, 240, 3), 255, np.uint8)
    for number, left_px in ((4, 20), (9, 140)):
        image[20:92, left_px : left_px + 72] = dictionary.generateImageMarker(number, 72)[..., None]
    [box] = MarkerLocator(9).candidates(image, None, 1.0)
    assert box == pytest.approx(Box(140, 20, 72, 72), abs=1)


def test_the_scene_shifts_as_the_camera_turns_and_a_bare_one_gives_nothing():
    stage, flow, centre_px = Walk("ball", 0).stage, SceneFlow(), np.array([[319.5, 239.5]])
    assert flow.step(stage.render(looking(0.0), []), None) is None
    warp = flow.step(stage.render(looking(0.02), []), None)
    assert (warped(warp, centre_px) - centre_px)[0] == pytest.approx([525 * 0.02, 0], abs=0.15)
    assert [flow.step(np.full((480, 640, 3), 90, np.uint8), None) for _ in range(2)][1] is None
