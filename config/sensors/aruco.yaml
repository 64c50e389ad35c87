# Range and bearing from ArUco poses. The three common drivers are told apart by their fields:
# ros2_aruco_interfaces/ArucoMarkers, aruco_opencv_msgs/ArucoDetection and aruco_msgs/MarkerArray.
/**/collector:
  ros__parameters:
    signal: range
    sources: [markers]
    markers:
      topic: aruco_markers
      id: marker_ids[] | markers[].marker_id | markers[].id
      position: poses[].position | markers[].pose.position | markers[].pose.pose.position
      optical: true  # z ahead and y down, even if the frame_id is the camera's x-forward frame
      # mount: [0.2, 0.0, 0.5, 0.0, 0.0, 0.0]  # x, y, z, roll, pitch, yaw of the camera, in place of TF
