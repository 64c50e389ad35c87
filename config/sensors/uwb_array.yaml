# UWB ranges, all anchors in one message. These paths fit dwm1001_ros_interfaces/UWBMeas.
#
#   mrpt_msgs/ObservationRangeBeacon  id: sensed_data[].id                   value: sensed_data[].range
#   nlink_parser/LinktrackNodeframe2  id: "{nodes[].role}-{nodes[].id}"      value: nodes[].dis
#   nlink_parser/LinktrackTagframe0   id: $index                             value: dis_arr[]
/**/collector:
  ros__parameters:
    signal: range
    sources: [uwb]
    uwb:
      topic: uwb/ranges
      id: measurements[].id
      value: measurements[].dist
      # mount: [0.2, 0.0, 0.5, 0.0, 0.0, 0.0]  # the antenna on the robot, if the messages name no TF frame
