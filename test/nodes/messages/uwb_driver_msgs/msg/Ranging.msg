std_msgs/Header header
Anchor[] anchors
