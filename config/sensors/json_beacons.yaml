# BLE beacons as JSON in a std_msgs/String: {"data": [{"id": "...", "rssi": -61}, ...]}
/**/collector:
  ros__parameters:
    signal: rss
    sources: [beacons]
    beacons:
      topic: beacons
      type: std_msgs/msg/String
      json: data                 # the message's field; the paths below start inside its JSON
      id: data[].id
      lowercase: true            # for drivers that spell one id in both cases
      value: data[].rssi
      where: data[].rssi > -100  # this driver's code for "unheard"
      # windowed: true           # if a message holds only the adverts since the last one
