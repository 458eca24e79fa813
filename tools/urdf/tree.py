"""Reads a URDF file as a checked tree of links. Geometry is never opened."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree  # pyright: ignore[reportAttributeAccessIssue]
from urdf_parser_py import urdf
from urdf_parser_py.xml_reflection import core

from ...config.errors import InputError
from ...config.explain import nearest
from ...rt_loop.compiler import Floats
from .frames import Mass, pose, tensor

MAX_FILE_BYTES = 16 << 20
MAX_LINKS = 2000
LARGEST_NUMBER = 1e6
LARGEST_GYRATION_M = 0.7
"""An inertia beyond this radius is a placeholder, such as 1 kg·m² for every link."""
TYPICAL_GYRATION_M = 0.03
EXTRAS_TAG = "gazed"
_READ = {"link": ("inertial",), "joint": ("origin", "axis", "parent", "child", "limit", "dynamics", "mimic")}


class Tree:
    """`notes` gathers what had to be assumed."""

    def __init__(self, path: Path) -> None:
        self.notes: list[str] = []
        root = _read_xml(path)
        self.extras: str | None = root.findtext(EXTRAS_TAG)
        robot = _parse(root)
        self.links: dict[str, Any] = robot.link_map
        self.joint_to: dict[str, Any] = {joint.child: joint for joint in robot.joints}
        """By the child link's name."""
        if len(self.links) < len(robot.links):
            raise InputError("two links have the same name. Rename one.")
        if len(self.joint_to) < len(robot.joints):
            raise InputError("a link is the child of two joints, which closes a loop. Remove one of them.")
        self._children: dict[str, list[Any]] = {}
        for joint in robot.joints:
            self._children.setdefault(joint.parent, []).append(joint)
            for link in {joint.parent, joint.child} - self.links.keys():
                raise InputError(f"joint {joint.name!a} names the link {link!a}, which is missing. Add it.")

    def path_to(self, link: str) -> list[Any]:
        """The joints from the root."""
        if not self.links:
            raise InputError(
                "it has no links. If its xacro only defines a macro, expand a file that uses it."
            )
        if link not in self.links:
            tips = ", ".join(map(ascii, [name for name in self.links if name not in self._children][:12]))
            raise InputError(
                f"there is no link {link!a}. Its tips are {tips}.{nearest(link, list(self.links))}"
            )
        joints = []
        while joint := self.joint_to.get(link):
            joints.append(joint)
            link = joint.parent
            if len(joints) > len(self.joint_to):
                raise InputError(f"the joints above {link!a} form a loop. Remove one of them.")
        return joints[::-1]

    def placed(self, link: str, T: Floats, stop: str | None = None) -> dict[str, Floats]:
        """The poses of `link`, at T, and of all that it carries short of `stop`, with every joint at 0."""
        poses, todo = {}, [(link, T)]
        while todo:
            name, poses[name] = todo.pop()
            joints = (joint for joint in self._children.get(name, []) if joint.child != stop)
            todo += [(joint.child, poses[name] @ origin_of(joint, joint.name)) for joint in joints]
        return poses

    def masses(self, poses: dict[str, Floats]) -> list[Mass]:
        return [self._mass(name).moved(T) for name, T in poses.items() if self.links[name].inertial]

    def _mass(self, link: str) -> Mass:
        given = self.links[link].inertial
        six = [getattr(given.inertia, f"i{axes}", 0.0) for axes in ("xx", "yy", "zz", "xy", "xz", "yz")]
        check_numbers([given.mass, *six], link)
        if given.mass < 0:
            raise InputError(f"link {link!a} has a negative mass. Correct it.")
        # A body's second moments, half the trace less each principal inertia, cannot be negative.
        moments, axes = np.linalg.eigh(np.trace(tensor(six)) / 2 * np.eye(3) - tensor(six))
        if moments.sum() > given.mass * LARGEST_GYRATION_M**2:
            self.notes.append(
                f"Link {link!a} has far too much inertia for its mass. It was made a small ball."
            )
            moments[:] = given.mass * TYPICAL_GYRATION_M**2 / 2
        elif moments.min() < -1e-6 * abs(moments).max():
            self.notes.append(
                f"No body has the inertia of link {link!a}. The nearest possible one was taken."
            )
        moments = np.maximum(moments, 0.0)
        inertia = axes @ np.diag(moments.sum() - moments) @ axes.T
        return Mass(given.mass, np.zeros(3), inertia).moved(origin_of(given, link))


def origin_of(element: Any, name: str) -> Floats:
    if element.origin is None:
        return np.eye(4)
    check_numbers([*element.origin.xyz, *element.origin.rpy], name)
    return pose(element.origin.xyz, list(map(math.degrees, element.origin.rpy)))


def check_numbers(numbers: list[float], name: str) -> None:
    if not all(abs(number) <= LARGEST_NUMBER for number in numbers):
        raise InputError(f"{name!a} has a number that is not within ±{LARGEST_NUMBER:g}. Correct it.")


def _read_xml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{error.strerror}. Give a URDF file.") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"larger than {MAX_FILE_BYTES >> 20} MiB, the limit for a URDF file.")
    try:
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        return etree.fromstring(content.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"not valid XML: {error.msg}. Correct that line.") from None


def _parse(root: Any) -> Any:
    if etree.QName(root).localname != "robot":
        raise InputError("not a URDF file: its outer element must be <robot>.")
    for element in root.iter("{*}*"):
        is_macro = "xacro" in (etree.QName(element).namespace or "")
        if is_macro or any("${" in text for text in element.attrib.values()):
            raise InputError("this is a xacro file. Expand it first, with `xacro` or `xacrodoc`.")
        element.tag = etree.QName(element).localname
    # The parser is strict about looks and transmissions too, which do not matter here.
    root[:] = [part for part in root if part.tag in _READ]
    if len(root) > 2 * MAX_LINKS:
        raise InputError(f"it has more than {MAX_LINKS} links, the limit for a URDF file.")
    for part in root:
        part[:] = [element for element in part if element.tag in _READ[part.tag]]
    for limit in root.iter("limit"):
        limit.attrib.update({"effort": "0", "velocity": "0"} | dict(limit.attrib))
    etree.cleanup_namespaces(root)
    root.attrib.clear()
    root.set("name", "robot")
    core.on_error = lambda message: None  # It would print every attribute that it does not know.
    try:
        return urdf.Robot.from_xml_string(etree.tostring(root))
    except Exception as error:  # It raises nothing narrower.
        raise InputError(f"not valid URDF: {' '.join(str(error).split())[:300]}. Correct that.") from None
