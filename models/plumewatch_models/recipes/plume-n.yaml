description: "The shipped detector: MobileNetV4-small, a slim PAN, an anchor-free head"
backbone:
  name: mobilenetv4_conv_small.e2400_r224_in1k
  drop_last_stage: true
  frozen: [conv_stem, bn1, blocks.0]
