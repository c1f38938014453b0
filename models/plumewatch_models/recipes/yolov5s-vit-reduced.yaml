description: "Paper 2, reduced: the first 6 layers of the 3-head ViT-Tiny, from ImageNet"
base: yolov5s-vit
backbone: {layers: 6, dim: 192, heads: 3}
