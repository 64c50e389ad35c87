# Range and bearing from the corners in apriltag_msgs/AprilTagDetectionArray.
# The camera's place on the robot comes from TF, by the detections' frame_id.
/**/collector:
  ros__parameters:
    signal: range
    sources: [tags]
    tags:
      topic: detections
      id: "{detections[].family}:{detections[].id}"
      corners: detections[].corners
      tag_size: 0.16  # m, the side of the square that the corners span. MEASURE YOURS: it sets the map's scale
      camera_info: camera_info
      rectified: true  # false if the detector reads the raw image
      where: detections[].hamming <= 1
      # In place of camera_info:
      # intrinsics: [600.0, 600.0, 320.0, 240.0]  # fx, fy, cx, cy
      # distortion_model: plumb_bob
      # distortion: [-0.1, 0.02, 0.0, 0.0, 0.0]
      # In place of TF, for a camera that looks ahead:
      # mount: [0.2, 0.0, 0.5, 0.0, 0.0, 0.0]     # x, y, z, roll, pitch, yaw
