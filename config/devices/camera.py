"""The section of a camera."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from ..base import AnyCase, Delays, DeviceSection, Vector3

ColorName = Literal["red", "orange", "yellow", "green", "cyan", "blue", "purple", "pink"]

# Obstacles are reported in strips that divide -STRIP_SPAN < x/z < STRIP_SPAN, which any Kinect covers.
STRIP_SPAN = 0.52
NEAREST_DEPTH_M = 0.5


class CameraSection(DeviceSection):
    driver: Annotated[Literal["kinect2", "kinect1", "opencv", "simulated"], AnyCase]
    source: str = Field(default="/dev/video0", min_length=1, max_length=4096, pattern=r"^[^\x00-\x1f]+$")
    """`opencv` only: a V4L2 device, the address of a stream such as `rtsp://...`, or a video file."""
    calibration: str | None = Field(default=None, min_length=1, max_length=4096)
    """A lens calibration file from ROS or OpenCV, for following."""
    tracker_weights: str | None = Field(default=None, min_length=1, max_length=4096)
    """A folder with NanoTrack's two networks, which then follows boxes in place of CSRT."""
    calibrates_itself: bool = True
    """The first `track` sways the head to find latency, focal length and roll, or else they are as stated."""
    link_delay_ms: Delays = [80.0]
    """From exposure until the frame reaches the camera process."""
    stale_after_ms: float = Field(default=500.0, ge=100, le=5000)
    """Docking and following stop when the newest frame is this much older than the link delay."""
    restart_after_s: float = Field(default=2.0, ge=0.2, le=60)
    """The camera process is killed and restarted when it has finished no frame for this long."""
    color: Annotated[ColorName, AnyCase] = "red"
    """Colour of the target circle."""
    hue_deg: float | None = Field(default=None, ge=0, le=360)
    """Replaces `color` with an exact hue, such as `gazed detect --pick` prints."""
    target_radius_m: float = Field(default=0.06, ge=0, le=2)
    """Circles that depth shows to be of another size are ignored. 0 accepts any size."""
    position_m: Vector3 = [0.1, 0.0, 0.3]
    """The colour lens: ahead of and left of the axle's centre, and above the floor."""
    pitch_deg: float = Field(default=0.0, ge=-30, le=30)
    """How far the camera looks down."""
    yaw_deg: float = Field(default=0.0, ge=-3, le=3)
    """How far the camera looks to the left."""
    obstacle_height_m: float = Field(default=0.06, ge=0.02, le=1)
    """Anything lower than this counts as floor."""
    floor_has_depth: bool = True
    """Missing depth where the floor should be counts as an obstacle. Set false on a black or shiny floor."""
    headroom_m: float = Field(default=0.3, ge=0, le=3)
    """The robot passes under anything this far above the camera."""
    socket: str | None = Field(default=None, min_length=1, max_length=107)
    """`simulated` only: where `gazed sim` serves frames."""

    @model_validator(mode="after")
    def _above_the_floor(self) -> Self:
        if not self.obstacle_height_m < self.position_m[2] <= 3:
            raise ValueError(
                "position_m[2], the height above the floor, must be over obstacle_height_m, up to 3"
            )
        return self
