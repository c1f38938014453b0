description: "Paper 1, table 2: its three changes to YOLOv5m with CIoU, alone and together"
# Fewer mosaics, since a Mosaic-9 leaves hardly any object as large as those of `val`.
narrow: [size_px=224, width=0.25, schedule.epochs=8, augment.mosaic=0.5]
rows:
  YOLOv5m: {recipe: yolov5m, set: [loss.box=ciou], paper_map50: 0.874}
  Mosaic-9: {recipe: yolov5m, set: [loss.box=ciou, augment.mosaic_pictures=9], paper_map50: 0.882}
  Dynamic anchors:
    recipe: yolov5m
    set: [loss.box=ciou, head.clustering=k-means++, head.refine=true]
    paper_map50: 0.896
  Attention: {recipe: yolov5m, set: [loss.box=ciou, attention.scales=cbam], paper_map50: 0.898}
  Full: {recipe: yolov5m-smoke, paper_map50: 0.918}
