# A robot that finds its way by WiFi. Copy this file and edit it: the launch files take it as config:=, and
# `landmark2vec train` and `localize` as --config. For another sensor, take the source from sensors/;
# several_sensors.yaml has three at once.
# Values in comments are the defaults. Quote text that looks like a number, such as "007".

/**/wifi:                             # ros2 run landmark2vec_ros wifi_node --ros-args --params-file robot.yaml
  ros__parameters:
    period: 3.0                       # s between scans; each one interrupts the link
    # interface: ""                   # the first wireless one
    # command: iw                     # scanning needs privilege: sudo -n iw

/**/collector:
  ros__parameters:
    signal: rss                       # rss, range or size
    # survey: ""                      # database to append to; or give survey:= to the launch file
    # pose_frame: ""                  # map, if a finished SLAM map localizes the robot during the survey
    # odom_topic: ""                  # odometry comes from TF, unless this names a topic
    odom_frame_id: odom
    base_frame_id: base_link
    sources: [wifi]
    wifi:
      topic: wifi/scan                # relative, so it follows the namespace
      json: data                      # the message's text is JSON, and the paths below start inside it
      id: networks[].bssid
      value: networks[].rssi
      age: networks[].age_ms
      mount: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]  # the antenna in the base frame: x, y, z, roll, pitch, yaw

/**/trainer:                          # read by `landmark2vec train`
  ros__parameters:
    dim: 2                            # 3 if the robot leaves the plane

/**/mapper:
  ros__parameters:
    # landmark_map: ""                # map folder; or give landmark_map:= to the launch file
    method: auto                      # tracks, with or without odometry; wcl, trilateration and neural never do
    # odom_topic: ""                  # these three as for the collector
    odom_frame_id: odom
    base_frame_id: base_link
    # global_frame_id: ""             # the map's own frame; Nav2 expects map
    tf_broadcast: false               # true publishes map → odom, in AMCL's place
    transform_tolerance: 1.0          # s that the transform is dated ahead
