description: "YOLOv5 small: Focus, CSPDarknet, SPP, FPN + PAN, nine anchors, GIoU, Mosaic-4"
size_px: 640
width: 0.5
depth: 0.33
activation: leaky-relu
nms: weighted
backbone: {kind: csp}
neck: {kind: pan, block: csp, widths: [256, 512, 1024]}
head: {kind: anchors, clustering: k-means}
loss: {box: giou}
augment: {mosaic: 0.8, shift: 0.1}
schedule: {epochs: 100, learning_rate: 0.002, backbone_rate: 1, warmup_steps: 200}
