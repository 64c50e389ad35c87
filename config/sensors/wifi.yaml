# WiFi scans from this package's wifi_node, which publishes JSON with each entry's age.
/**/collector:
  ros__parameters:
    signal: rss
    sources: [wifi]
    wifi:
      topic: wifi/scan
      type: std_msgs/msg/String
      json: data
      id: networks[].bssid
      value: networks[].rssi
      age: networks[].age_ms  # dates each reading, and tells a fresh entry from a cached one
      max_age: 10.0           # s
