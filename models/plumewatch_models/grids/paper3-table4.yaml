description: "Paper 3, table 4: SE and CBAM in the SPP, at three ratios"
narrow: [size_px=224, width=0.25, schedule.epochs=8]
rows:
  No attention: {recipe: yolov5s-se-mish, set: [attention.spp=none], paper_map50: 0.7727}
  SE 8: {recipe: yolov5s-se-mish, set: [attention.spp=se, attention.ratio=8], paper_map50: 0.8071}
  SE 16:
    recipe: yolov5s-se-mish
    set: [attention.spp=se, attention.ratio=16]
    paper_map50: 0.7666
  SE 32:
    recipe: yolov5s-se-mish
    set: [attention.spp=se, attention.ratio=32]
    paper_map50: 0.7855
  CBAM 8:
    recipe: yolov5s-se-mish
    set: [attention.spp=cbam, attention.ratio=8]
    paper_map50: 0.6936
  CBAM 16:
    recipe: yolov5s-se-mish
    set: [attention.spp=cbam, attention.ratio=16]
    paper_map50: 0.6863
  CBAM 32:
    recipe: yolov5s-se-mish
    set: [attention.spp=cbam, attention.ratio=32]
    paper_map50: 0.6572
