# A robot with UWB in the hall, tags at the docks and WiFi everywhere: one survey, one map and one pose.
# Each source is a sensor with a model of its own. sensors/ has sources for other drivers.
/**/collector:
  ros__parameters:
    # survey: ""                      # database to append to; or give survey:= to the launch file
    # odom_topic: ""                  # odometry comes from TF, unless this names a topic
    # odom_frame_id: ""               # for a robot with no odometry; give the mapper the same
    # imu_topic: imu/data             # an orientation gives tilt and heading
    sources: [uwb, tags, wifi]
    uwb:
      signal: range
      topic: uwb/ranges
      id: measurements[].id
      value: measurements[].dist
      mount: [-0.2, 0.0, 0.6, 0.0, 0.0, 0.0]  # x, y, z, roll, pitch, yaw; leave out to take it from TF
      # sensor: $frame                # if several antennas publish here, each in its own frame
    tags:
      signal: range
      topic: aruco_markers
      id: "tag{markers[].id}"         # all sensors share the ids, so keep tag 3 apart from anchor 3
      position: markers[].pose.pose.position | markers[].pose.position
      optical: true
      mount: [0.3, 0.0, 0.3, 0.0, 0.0, 0.0]
    wifi:
      signal: rss
      topic: wifi/scan
      json: data
      id: networks[].bssid
      value: networks[].rssi
      age: networks[].age_ms

/**/mapper:
  ros__parameters:
    # landmark_map: ""                # map folder; or give landmark_map:= to the launch file
    tf_broadcast: false               # true publishes map → odom, in AMCL's place
