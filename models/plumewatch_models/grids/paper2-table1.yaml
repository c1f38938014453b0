description: "Paper 2, table 1: three sizes of YOLOv5 against the ViT backbone"
narrow: [size_px=224, schedule.epochs=8]
rows:
  YOLOv5n:
    recipe: yolov5n
    set: [loss.box=ciou, augment.rotate_deg=5]
    narrow: [width=0.125]
    paper_map50: 0.419
  YOLOv5s:
    recipe: yolov5s
    set: [loss.box=ciou, augment.rotate_deg=5]
    narrow: [width=0.25]
    paper_map50: 0.617
  YOLOv5m:
    recipe: yolov5m
    set: [loss.box=ciou, augment.rotate_deg=5]
    narrow: [width=0.375]
    paper_map50: 0.635
  Full: {recipe: yolov5s-vit, narrow: [width=0.25, backbone.dim=120], paper_map50: 0.664}
