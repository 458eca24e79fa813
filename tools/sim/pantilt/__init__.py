"""A simulated pan-tilt on a moving body, with emulators of its motors and its IMU."""
