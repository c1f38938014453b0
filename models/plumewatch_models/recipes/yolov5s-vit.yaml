description: "Paper 2: a 12-layer, 12-head ViT under YOLOv5s's neck and head"
base: yolov5s
backbone: {kind: vit, layers: 12, dim: 240, heads: 12}
loss: {box: ciou}
augment: {rotate_deg: 5}
schedule: {learning_rate: 0.0015, backbone_rate: 0.25}
