description: "Paper 3, table 5: Mish and SE with ratio 8, alone and together"
narrow: [size_px=224, width=0.25, schedule.epochs=8]
rows:
  YOLOv5s:
    recipe: yolov5s-se-mish
    set: [activation=leaky-relu, attention.spp=none]
    paper_map50: 0.7844
  Mish: {recipe: yolov5s-se-mish, set: [attention.spp=none], paper_map50: 0.7876}
  SE 8: {recipe: yolov5s-se-mish, set: [activation=leaky-relu], paper_map50: 0.7931}
  Full: {recipe: yolov5s-se-mish, paper_map50: 0.8249}
