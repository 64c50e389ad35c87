format_version: 1
signal: rss
dim: 2
frame_id: map
scale_known: true
handedness_known: true
model:
  noise: 0.9593695436445032
  noise_growth: 0.0
  skew: 1.0
  bearing_noise: 0.05
  depth: 0.0
  axis: 0.0
  correlation_length: 0.0
  correlated_share: 0.0
motion:
  scale: 1.0
  turn_scale: 1.0
  drift: 0.0
  drift_rate: 0.0
  slip: 0.0
  forward_noise: 0.05
  side_noise: 0.05
  yaw_noise: 0.03
  turn_noise: 0.05
  idle_noise: 0.002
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
  hidden: 16
quality:
  figures:
    scans: 300
    repeated_scans: 0
    fitted_scans: 300
    readings: 1500
    median_sigma: 0.6593815181478585
    radius: 3.5980619915475542
    median_residual: 0.7013003245813252
    explained: 0.9710047391261217
  left_out: {}
  suspect: {}
  warnings: []
  advice: []
files:
  arrays.npz: 92cad380ba804bb4488871c156a77bfa3108179a5d129c988e1bbca3a2cec6a9
  landmark2vec.onnx: 457b70072729db0b863fb89be5924d02210a9ed5866abb7d8f0be913d077474b
  landmarks.csv: 4b4554a256de2e6fe72fbdf98156e500ab43ec1a9e013f9ca2e6e4b4dcbfdf75
  localizer.onnx: 9149f12cd03b50cd3a572691f1d673fc56913b65857734e2561cd56f850d082d
  report.html: 1ca342c874853cafc615bdeed5b0a96d789cb1de8b3595f4492dda2435099202
landmark_count: 5
