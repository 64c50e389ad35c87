# Range and bearing to the centres of the boxes in vision_msgs/Detection3DArray, of any version.
# The class is the id, so each class must occur once on the site.
/**/collector:
  ros__parameters:
    signal: range
    sources: [objects]
    objects:
      topic: detections_3d
      id: detections[].results[max:hypothesis.score].hypothesis.class_id | detections[].results[max:score].id
      position: detections[].bbox.center.position
      where: detections[].results[max].hypothesis.score | detections[].results[max].score >= 0.5
