# UWB ranges, one to a message. These paths fit gtec_msgs/Ranging.
#
#   marvelmind_ros2_msgs/BeaconDistance   id: address_beacon   value: distance_m   where: address_hedge == 5
#   std_msgs/Float64, a topic per anchor  topic: /dwm1001/tag/mine/to/anchor/*/distance   value: data   (no id)
/**/collector:
  ros__parameters:
    signal: range
    window: 0.5  # s over which readings are gathered into a scan; each keeps its own time
    sources: [uwb]
    uwb:
      topic: uwb/ranging
      id: anchorId
      value: range
      unit: mm
      where: tagId == 0  # the tag on this robot
