# Receivers that stand at known positions, each publishing on its own topic what it hears of one vehicle:
# receivers/north/rssi, receivers/gate/rssi and so on. The receivers are then the landmarks, named by the part of
# the topic that * stands for. Give their positions to `train --anchors` under those names.
/**/collector:
  ros__parameters:
    signal: rss
    window: 1.0  # s; long enough for every receiver to report once
    sources: [receivers]
    receivers:
      topic: receivers/*/rssi
      value: data  # of a std_msgs/Float32, Float64 or Int32, in dBm
      # If a receiver lists everything that it hears, pick out the vehicle:
      # value: devices[].rssi
      # where: devices[].address == 'c4:7c:8d:6a:10:2e'
