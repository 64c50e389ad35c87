# Apparent size from the height of the boxes in vision_msgs/Detection2DArray, of any version.
# The class is the id, so each class must occur once on the site.
/**/collector:
  ros__parameters:
    signal: size
    sources: [objects]
    objects:
      topic: detections
      id: detections[].results[max:hypothesis.score].hypothesis.class_id | detections[].results[max:score].id
      box: detections[].bbox
      where: detections[].results[max].hypothesis.score | detections[].results[max].score >= 0.5
      # camera_info: camera_info  # adds bearings
