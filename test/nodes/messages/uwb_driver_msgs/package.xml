<?xml version="1.0"?>
<package format="3">
  <name>uwb_driver_msgs</name>
  <version>0.0.0</version>
  <description>A made-up driver's own types, for tests of the collector.</description>
  <maintainer email="maintainers@users.noreply.landmark2vecros.example">Landmark2vecros maintainers</maintainer>
  <license>Apache-2.0</license>
  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>
  <depend>std_msgs</depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
</package>
