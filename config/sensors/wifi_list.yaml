# WiFi scans from a driver with a message of its own. These paths fit wifi_interface/WifiList.
#
#   oasis_msgs/WiFiScanData      id: stations[].mac_address   value: stations[].dbm   age: stations[].age_ms
#   wifi_localization/WifiState  id: macs[]                   value: strengths[]      age: ms[]
#   wifi_scan/Fingerprint        id: list[].address           value: list[].rssi
#   rss/RssData                  id: mac_address[]            value: data[].rss[mean] stamp: time_start_ns
#
# Those four give dBm, so leave out `unit` for them, and `stamp` unless it is shown.
/**/collector:
  ros__parameters:
    signal: rss
    sources: [wifi]
    wifi:
      topic: wifi
      id: measurements[].bssid
      value: measurements[].rssi
      unit: percent                       # a link quality of 0 to 100, taken as percent / 2 - 100 dBm
      stamp: measurements[].header.stamp  # the driver repeats an entry for a while, with its old stamp
