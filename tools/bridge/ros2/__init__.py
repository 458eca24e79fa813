"""A ROS 2 node on the control socket. It needs only rclpy, on Python 3.10 or later."""
