"""What `wheel_search` found, by law and tuning. A shipped law's defaults are those for `real`."""

GAINS: dict[str, dict[str, dict[str, float]]] = {
    "pi-ff": {
        "faults": {
            "kp_v_s_rad": 5.16,
            "ki_v_rad": 168.0,
            "smoothing": 0.539,
            "alignment": 0.729,
            "speed_v_s_rad": 0.536,
            "acceleration_v_s2_rad": 0.277,
            "friction_v": 1.15,
        },
        "nominal": {
            "kp_v_s_rad": 2.67,
            "ki_v_rad": 60.1,
            "smoothing": 0.609,
            "alignment": 0.0644,
            "speed_v_s_rad": 0.384,
            "acceleration_v_s2_rad": 0.0689,
            "friction_v": 0.803,
        },
    },
    "pi": {"nominal": {"kp_v_s_rad": 3.99, "ki_v_rad": 94.9, "smoothing": 0.238, "alignment": 0.0562}},
    "rhonn": {
        "nominal": {
            "speed_gain_rad_s2_a": 15.0,
            "current_gain_a_s_v": 105.0,
            "current_kept": 0.029,
            "speed_error_kept": 0.495,
            "effort_price": 0.00369,
            "speed_drift": 0.000411,
            "current_drift": 0.000506,
            "prior_variance": 1.15,
            "slope": 0.00716,
        }
    },
    "super-twisting": {
        "nominal": {
            "root": 0.0117,
            "sign": 1.16,
            "kp": 4.18,
            "ki": 125.0,
            "speed": 1.33,
            "smoothing": 0.0202,
        },
        "paper": {"root": 0.0134, "sign": 0.245, "kp": 1.86, "ki": 46.2, "speed": 1.3, "smoothing": 0.0152},
        "real": {"root": 0.0584, "sign": 1.82, "kp": 2.45, "ki": 49.7, "speed": 0.959, "smoothing": 0.04},
    },
    "backstepping": {
        "nominal": {
            "speed_gain": 0.69,
            "current_gain": 0.568,
            "speed_rate": 13.0,
            "current_rate": 17.9,
            "leak": 0.104,
            "smoothing": 0.0413,
        },
        "paper": {
            "speed_gain": 0.67,
            "current_gain": 5.46,
            "speed_rate": 8.33,
            "current_rate": 18.7,
            "leak": 0.0903,
            "smoothing": 0.0123,
        },
        "real": {
            "speed_gain": 0.387,
            "current_gain": 0.815,
            "speed_rate": 5.64,
            "current_rate": 6.5,
            "leak": 0.145,
            "smoothing": 0.0279,
        },
    },
}
