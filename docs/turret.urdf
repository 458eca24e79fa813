<?xml version="1.0"?>
<!-- A small pan-tilt head, for docs/guide.md. -->
<robot name="turret">
  <link name="base_link"/>
  <joint name="pan" type="revolute">
    <parent link="base_link"/>
    <child link="yoke"/>
    <origin xyz="0 0 0.3"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.8" upper="2.8" effort="2" velocity="5"/>
  </joint>
  <link name="yoke">
    <inertial>
      <origin xyz="0 0 0.04"/>
      <mass value="0.6"/>
      <inertia ixx="0.002" iyy="0.001" izz="0.002" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="tilt" type="revolute">
    <parent link="yoke"/>
    <child link="bracket"/>
    <origin xyz="0 0 0.08"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.1" upper="1.1" effort="2" velocity="5"/>
  </joint>
  <link name="bracket">
    <inertial>
      <origin xyz="0.01 0 0"/>
      <mass value="0.2"/>
      <inertia ixx="0.0003" iyy="0.0003" izz="0.0003" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
  <joint name="camera_mount" type="fixed">
    <parent link="bracket"/>
    <child link="camera_link"/>
    <origin xyz="0.04 0 0"/>
  </joint>
  <link name="camera_link">
    <inertial>
      <mass value="0.5"/>
      <inertia ixx="0.001" iyy="0.001" izz="0.001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </link>
</robot>
