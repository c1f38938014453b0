description: "Paper 3: SE with ratio 8 in the SPP, Mish, any bands"
base: yolov5s
activation: mish
attention: {spp: se, ratio: 8}
augment: {rotate_deg: 5, noise: 0.2, cutout: 0.2}
