"""Random heads, each with a MuJoCo model that is built from the same numbers by other means."""

import mujoco
import numpy as np

from gazed.config.load import load_rig, to_document, validate


def head_rig(mechanism, preset="pantilt"):
    """The preset's rig with another mechanism; keys that are not given repeat those of its pan."""
    document, joints = to_document(load_rig(preset)), len(mechanism["dh_a_m"])
    per_joint = ("mass_kg", "centre_of_mass_m", "ids", "direction", "gear_ratio", "counts_per_turn")
    for section in (document["mechanism"], document["devices"]["joints"]):
        for key, value in section.items():
            if key in per_joint or (isinstance(value, list) and len(value) == 2):
                section[key] = value[:1] * joints
    document["devices"]["joints"]["ids"] = list(range(joints))
    document["mechanism"] |= {"head_axes": joints} | mechanism
    return validate(document, "a test's head")


def random_mechanism(seed):
    """Half are square, as most real heads are; some of those cannot aim."""
    random = np.random.default_rng([seed, 7])
    joints, is_square = 1 + seed % 3, random.random() < 0.5

    def angles(count):
        return (
            90.0 * random.integers(-2, 3, count) if is_square else random.uniform(-180, 180, count)
        ).tolist()

    low, high = -random.uniform(0.5, 3.5, joints), random.uniform(0.5, 3.5, joints)
    if random.random() < 0.2:
        low[0], high[0] = -np.inf, np.inf
    return {
        "dh_a_m": random.uniform(-0.08, 0.08, joints).tolist(),
        "dh_d_m": random.uniform(-0.08, 0.08, joints).tolist(),
        "dh_alpha_deg": angles(joints),
        "dh_theta_deg": angles(joints),
        "base_position_m": random.uniform(-0.3, 0.3, 3).tolist(),
        "base_rpy_deg": angles(3),
        "camera_position_m": random.uniform(-0.06, 0.06, 3).tolist(),
        "camera_rpy_deg": angles(3),
        "mass_kg": random.uniform(0.1, 1, joints).tolist(),
        "centre_of_mass_m": random.uniform(-0.04, 0.04, (joints, 3)).tolist(),
        "payload_kg": random.uniform(0, 1),
        "payload_centre_m": random.uniform(-0.04, 0.04, 3).tolist(),
        "position_min_rad": low.tolist(),
        "position_max_rad": high.tolist(),
    }


def _words(values):
    return " ".join(map(str, values))


class Oracle:
    """A mechanism's dictionary in MuJoCo, in the body's frame."""

    def __init__(self, m):
        def mass(kg, centre_m):
            return f'<inertial mass="{kg}" pos="{_words(centre_m)}" diaginertia="1e-3 1e-3 1e-3"/>'

        xml = f'<body pos="{_words(m["base_position_m"])}" euler="{_words(m["base_rpy_deg"])}">'
        for j, a_m in enumerate(m["dh_a_m"]):
            xml += f"""<body euler="0 0 {m["dh_theta_deg"][j]}"><joint axis="0 0 1"/>
                <body pos="{a_m} 0 {m["dh_d_m"][j]}" euler="{m["dh_alpha_deg"][j]} 0 0">
                {mass(m["mass_kg"][j], m["centre_of_mass_m"][j])}"""
        xml += f"""<site pos="{_words(m["camera_position_m"])}" euler="{_words(m["camera_rpy_deg"])}"/>
            <body>{mass(m["payload_kg"], m["payload_centre_m"])}</body>"""
        xml += "</body>" * (2 * len(m["dh_a_m"]) + 1)
        options = '<compiler eulerseq="XYZ"/><option gravity="0 0 -9.805"/>'
        self.model = mujoco.MjModel.from_xml_string(f"<mujoco>{options}<worldbody>{xml}</worldbody></mujoco>")
        self.data = mujoco.MjData(self.model)

    def camera(self, q):
        self.data.qpos[:] = q[: self.model.nq]
        mujoco.mj_kinematics(self.model, self.data)
        return self.data.site_xpos[0].copy(), self.data.site_xmat[0].reshape(3, 3).copy()

    def gravity_nm(self, q):
        self.data.qpos[:] = q[: self.model.nq]
        mujoco.mj_forward(self.model, self.data)
        return self.data.qfrc_bias.copy()

    def miss_rad(self, q, target_m):
        p, R = self.camera(q)
        x, y, z = (target_m - p) @ R
        return np.arctan2(np.hypot(x, y), z)

    def freedoms(self, q):
        """In how many directions the joints can move the camera's axis."""
        ahead = self.camera(q)[1][:, 2]
        return np.linalg.matrix_rank(np.cross(self.data.xaxis, ahead), tol=0.07)
