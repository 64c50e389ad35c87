format_version: 2
signal: rss
dim: 2
frame_id: map
scale_known: true
handedness_known: true
scale_sigma: 0.0002699621477655591
sensors:
- name: ''
  signal: rss
  mount:
  - 0.0
  - 0.0
  - 0.0
  - 0.0
  - 0.0
  - 0.0
  model:
    noise: 1.6928242364957276
    noise_growth: 0.0
    skew: 1.0
    bearing_noise: 0.05
    depth: 0.0
    axis: 0.0
    correlation_length: 0.0
    correlated_share: 0.0
    gain_sigma: 0.0
    slope_sigma: 0.0
    noise_sigma: 0.0
motion:
  scale: 1.0
  turn_scale: 1.0
  drift: 0.0
  drift_rate: 0.0
  slip: 0.0
  delay: 0.0
  forward_noise: 0.05
  side_noise: 0.05
  yaw_noise: 0.03
  turn_noise: 0.05
  idle_noise: 0.002
  climb_noise: 0.1
  acceleration: 0.5
settings:
  method: auto
  dim: 2
  seed: 0
  frame_id: ''
  landmark_height: .nan
  metric: auto
  gain: .nan
  exponent: .nan
  noise: .nan
  n: 4
  tau: 0.025
  validation_share: 0.2
  neural: false
  hidden: 16
quality:
  figures:
    scans: 150
    repeated_scans: 0
    fitted_scans: 150
    median_anchor_residual: 0.040769089887238576
    readings: 750
    median_sigma: 0.01
    radius: 3.5980619915475542
    shadowed_share: -0.005375997752290181
    median_residual: 1.2526899350068383
    explained: 0.909553375122958
  left_out: {}
  suspect: {}
  warnings: []
  advice: []
files:
  arrays.npz: 738ed323394602428e22922ff41b90b8794b19817c8bd00be773dc612be428a4
  landmark2vec.onnx: 1cc08d34afc40db792857a8340a2eaf1068e07897b0c45d37bb2a969b66c08ba
  landmarks.csv: 2c6e93483b11cd9fcbf75105d45e1875bfcd721ba5440cd610caaeb9bfc088f3
  localizer.onnx: 644c8f28b86e29e4a4da6696286beef4fb7f5bc916c95070d62ea6b910686278
  trajectory.csv: c9fcb31ea93921c68a5bbf0b36e0fa58af620de9b77ae0389f6ead167c45381a
landmark_count: 5
