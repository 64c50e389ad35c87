# A simulated robot with UWB, a camera for tags and WiFi: the site that `landmark2vec demo --mixed` maps.
/**/simulator:
  ros__parameters:
    mixed: true
    drive: 1
    scans: 18000                    # an hour, at 5 a second

/**/collector:
  ros__parameters:
    signal: range
    odom_topic: odom
    sources: [uwb, tags, wifi]
    uwb:
      topic: readings/uwb
      json: data
      id: ids[]
      value: values[]
      mount: [-0.2, 0.0, 0.6, 0.0, 0.0, 0.0]
    tags:
      topic: readings/tags
      json: data
      id: ids[]
      value: values[]
      bearing: bearings[]
      mount: [0.3, 0.0, 0.3, 0.0, 0.0, 0.0]
    wifi:
      signal: rss
      topic: readings/wifi
      json: data
      id: ids[]
      value: values[]

/**/mapper:
  ros__parameters:
    odom_topic: odom
    tf_broadcast: true              # nothing else localizes this robot
