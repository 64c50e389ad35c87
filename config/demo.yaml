# A simulated robot among 30 WiFi access points: the site that `landmark2vec demo` maps.
/**/simulator:
  ros__parameters:
    signal: rss                     # rss, range or size; the collector's must be the same
    seed: 0                         # another seed is another site, and needs another map
    drive: 1                        # another number is another route through the same site
    scans: 18000                    # an hour, at 5 a second

/**/collector:
  ros__parameters:
    signal: rss
    odom_topic: odom
    sources: [simulator]
    simulator:
      topic: readings
      type: std_msgs/msg/String
      json: data                    # the message's text is JSON, and the paths below start inside it
      id: ids[]
      value: values[]
      bearing: bearings[]

/**/mapper:
  ros__parameters:
    odom_topic: odom
    tf_broadcast: true              # nothing else localizes this robot
