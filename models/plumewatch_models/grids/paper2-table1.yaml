description: "Paper 2, table 1: three sizes of YOLOv5 against the ViT backbone"
narrow: [size_px=160, schedule.epochs=8]
rows:
  YOLOv5n: {recipe: yolov5n, set: [loss.box=ciou, augment.rotate_deg=5], paper_map50: 0.419}
  YOLOv5s: {recipe: yolov5s, set: [loss.box=ciou, augment.rotate_deg=5], paper_map50: 0.617}
  YOLOv5m: {recipe: yolov5m, set: [loss.box=ciou, augment.rotate_deg=5], paper_map50: 0.635}
  Full: {recipe: yolov5s-vit, paper_map50: 0.664}
