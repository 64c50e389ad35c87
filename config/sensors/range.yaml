# sensor_msgs/Range, with the beacon named by the header's frame_id.
# With a topic for each beacon instead, write `topic: beacons/*/range` and leave out `id`.
/**/collector:
  ros__parameters:
    signal: range
    sources: [beacons]
    beacons:
      topic: range
      type: sensor_msgs/msg/Range
      id: header.frame_id
      value: range
      where: range >= min_range and range <= max_range
      # frame: uwb_link  # the TF frame of the antenna on the robot
