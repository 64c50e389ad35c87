# Range and bearing from cartographer_ros_msgs/LandmarkList, whose list has two spellings.
/**/collector:
  ros__parameters:
    signal: range
    sources: [landmarks]
    landmarks:
      topic: landmark
      id: landmarks[].id | landmark[].id
      position: >-
        landmarks[].tracking_from_landmark_transform.position |
        landmark[].tracking_from_landmark_transform.position
