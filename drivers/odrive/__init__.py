"""ODrive motor controllers over CANSimple, in torque mode."""
