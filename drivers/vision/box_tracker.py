"""Follows a box with one of OpenCV's trackers, notices when it is gone, and finds it again."""

import itertools
from pathlib import Path
from typing import Any

import cv2

from ...config.errors import InputError
from ..camera.frame import Image
from .appearance import Colors, Template
from .box import Box, chosen_box

NANO_SOURCE = "NanoTrack/models/nanotrackv2 of github.com/HonglinChu/SiamTrackers"
# Likeness is 1 for the target as it was. Whatever it lacks of the first figure adds up to doubt.
DOUBTED_BELOW, LOST_AT_DOUBT, BACK_ABOVE, SURE_ABOVE = 0.5, 0.6, 0.62, 0.72
GONE_BELOW = 0.2
COLOR_WEIGHT, TELLING_CONTRAST = 0.75, 0.3
SAME_SHAPE, CENTRED_SHAPE, FOUND_SHAPE = 0.88, 0.78, 0.6
"""Correlations at which it is surely the same, its first picture centres the box, and a search has it."""
APART_SIZES, RIVAL_SIZES, WIDEST_SEARCH_SIZES = 0.9, 2.2, 10.0
FINDS, RIVAL_FRAMES, CORE_SHARE = 3, 3, 0.65
FRAMES_PER_SIZE_STEP, SIZE_STEPS = 10, 3
"""The longer a thing has been unseen, the nearer or farther it may have come."""
RENEW_FRAMES, COLOR_GAIN = 5, 0.04
# A find's score is its correlation times its likeness.
DECOY_MARGIN, FOUND_SHARE, TWIN_SCORE = 1.15, 0.8, 0.8


def new_tracker(weights: Path | None) -> Any:
    """CSRT, or NanoTrack from a folder with its two networks."""
    contrib: Any = cv2
    if weights is None:
        if not hasattr(cv2, "TrackerCSRT"):
            raise InputError(
                "This OpenCV has no CSRT tracker. Uninstall every opencv package with pip, "
                "then install opencv-contrib-python-headless."
            )
        return contrib.TrackerCSRT.create()
    settings = contrib.TrackerNano_Params()
    for key, word in (("backbone", "backbone"), ("neckhead", "head")):
        files = sorted(weights.glob(f"*{word}*.onnx"))
        if len(files) != 1:
            raise InputError(f"{weights} must hold one *{word}*.onnx, as {NANO_SOURCE} does.")
        setattr(settings, key, str(files[0]))
    try:
        return contrib.TrackerNano.create(settings)
    except cv2.error:
        raise InputError(f"{weights} holds no working NanoTrack. Copy {NANO_SOURCE} again.") from None


class BoxLocator:
    """The first picture that it is asked about is the one in which the box was drawn."""

    def __init__(self, image: Image, box: Box, weights: Path | None = None) -> None:
        box = chosen_box(box, image)
        self._tracker, self._tracked = new_tracker(weights), box
        # CSRT would learn the background. NanoTrack learns nothing, and often finds its way back.
        self._runs_while_lost = weights is not None
        self._first = self._recent = self._best = Template(image, box)
        core = Template(image, box, CORE_SHARE)
        self._core = core if core.ambiguity(image, box) < FOUND_SHAPE else None
        """Without the background, for whatever has a pattern of its own."""
        self._colors, self._seen_colors = Colors(image, box), Colors(image, box)
        self._doubt, self._frames, self._likeness, self._shape = 0.0, 0, 1.0, 1.0
        self._unseen_frames = 0
        self._usual = TWIN_SCORE
        """The score that the target has had of late."""
        self._own: Box | None = None
        self._last_sure, self._decoys = (image, box), dict[Template, float]()
        self._restart(image, box)

    def candidates(self, image: Image, expected: Box | None, reach_sizes: float) -> list[Box]:
        if not expected:
            self._own = self._tracked
            return [self._own]
        self._frames += 1
        was_lost = self._doubt >= LOST_AT_DOUBT
        own = self._own = None if was_lost and not self._runs_while_lost else self._track(image, was_lost)
        boxes = [own] if own else []
        if was_lost or not own:
            template = (self._core or self._first, self._recent, self._first)[self._frames % 3]
            steps = min(self._unseen_frames // FRAMES_PER_SIZE_STEP, SIZE_STEPS)
            finds = self._search(image, template, expected, min(reach_sizes, WIDEST_SEARCH_SIZES), steps)
            least = self._decoy_score(template)
        elif self._frames % RIVAL_FRAMES == 0:
            finds, least = (
                self._search(image, self._best, own, RIVAL_SIZES),
                SAME_SHAPE * self._shape * self._likeness,
            )
        else:
            return boxes
        return boxes + [
            box for score, box in finds if score > least and not (own and own.sizes_from(box) < APART_SIZES)
        ]

    def accept(self, image: Image, box: Box | None) -> None:
        self._unseen_frames = 0 if box else self._unseen_frames + 1
        if not box:
            self._doubt = LOST_AT_DOUBT
        elif box != self._own:
            self._restart(image, box)
        elif self._likeness > DOUBTED_BELOW:
            self._colors.learn(self._seen_colors, COLOR_GAIN)
            if self._likeness > SURE_ABOVE:
                self._last_sure, self._decoys = (image, box), {}
                self._usual += (self._shape * self._likeness - self._usual) / RENEW_FRAMES
                if self._frames % RENEW_FRAMES == 0:
                    self._recent = Template(image, box)

    def _search(
        self, image: Image, template: Template, near: Box, reach_sizes: float, steps: int = 0
    ) -> list[tuple[float, Box]]:
        best = itertools.islice(template.matches(image, near, reach_sizes), FINDS)
        if steps:
            best = (template.resized(image, box, steps) for _, box in best)
        finds = [
            (shape, self._judge(Colors(image, box), shape), box) for shape, box in best if shape > FOUND_SHAPE
        ]
        return [(shape * likeness, box) for shape, likeness, box in finds if likeness > SURE_ABOVE]

    def _decoy_score(self, template: Template) -> float:
        """To be the target, a find must beat whatever stood beside the target when that was last seen."""
        if template not in self._decoys:
            image, box = self._last_sure
            finds = self._search(image, template, box, WIDEST_SEARCH_SIZES, SIZE_STEPS)
            best = max((score for score, find in finds if box.sizes_from(find) > APART_SIZES), default=0.0)
            self._decoys[template] = min(max(DECOY_MARGIN * best, FOUND_SHARE * self._usual), TWIN_SCORE)
        return self._decoys[template]

    def _restart(self, image: Image, box: Box) -> None:
        try:
            self._tracker.init(image, [round(value) for value in box.clipped(image)])
            self._tracked, self._doubt = box, 0.0
        except cv2.error:
            self._doubt = LOST_AT_DOUBT

    def _track(self, image: Image, was_lost: bool) -> Box | None:
        try:
            is_found, (x, y, w, h) = self._tracker.update(image)
        except cv2.error:
            is_found, (x, y, w, h) = False, self._tracked
        box = self._tracked = Box(x, y, w, h) if is_found and min(w, h) > 1 else self._tracked
        self._seen_colors, self._shape = Colors(image, box), self._recent.match(image, box)[0]
        self._likeness = self._judge(self._seen_colors, self._shape)
        if self._likeness < SURE_ABOVE and not was_lost:
            # A thing that turns or shrinks fills less of the tracker's box, and is no less there.
            seen = Colors(image, self._colors.focus(image, box, CORE_SHARE))
            if (likeness := self._judge(seen, self._shape)) > self._likeness:
                self._seen_colors, self._likeness = seen, likeness
        core_shape, core = self._core.match(image, box) if self._core else (0.0, box)
        self._best = self._core if self._core and core_shape > min(self._shape, SAME_SHAPE) else self._recent
        if core_shape > CENTRED_SHAPE:
            # To a fraction of a pixel, and without the tracker's drift.
            box = core
        if core_shape > SAME_SHAPE:
            # Whatever the light has done to its colours.
            self._likeness = max(self._likeness, core_shape)
        if self._likeness > (BACK_ABOVE if was_lost else SURE_ABOVE):
            self._doubt = 0.0
        elif self._likeness < GONE_BELOW:
            self._doubt = LOST_AT_DOUBT
        elif not was_lost:
            self._doubt = max(self._doubt + DOUBTED_BELOW - self._likeness, 0.0)
        return box if self._doubt < LOST_AT_DOUBT else None

    def _judge(self, seen: Colors, shape: float) -> float:
        """Mostly by colour, unless the surroundings have the same."""
        color, contrast = self._colors.likeness(seen)
        weight = COLOR_WEIGHT * min(max(contrast, 0.0) / TELLING_CONTRAST, 1.0)
        return weight * color + (1 - weight) * shape
