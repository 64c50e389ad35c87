# AprilTags of unknown size, or an uncalibrated camera: only their apparent size is read.
# The map has no scale unless odometry or known points give it one.
/**/collector:
  ros__parameters:
    signal: size
    sources: [tags]
    tags:
      topic: detections
      id: "{detections[].family}:{detections[].id}"
      corners: detections[].corners
      where: detections[].hamming <= 1
      # camera_info: camera_info  # adds bearings
