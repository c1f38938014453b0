description: "The shipped detector: MobileNetV4-small, a slim PAN, an anchor-free head"
backbone:
  kind: timm
  name: mobilenetv4_conv_small.e2400_r224_in1k
  drop_last_stage: true
  frozen: [conv_stem, bn1, blocks.0]
# Cameras see fires smaller, darker, paler and more compressed than photographers do.
augment:
  scale: [0.6, 1.35]
  mosaic_scale: [0.3, 0.9]
  shift: 0.05
  brightness: 0.35
  contrast: 0.45
  saturation: 0.55
  grey: 0.03
  noise: 0.06
  night: 0.06
  infrared: 0.08
  h264: 0.12
schedule:
  hold: 0.4
  ema_decay: 0.999
