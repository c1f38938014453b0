description: "Paper 1, table 1: three sizes of YOLOv5 under three box losses"
narrow: [size_px=160, schedule.epochs=6]
rows:
  YOLOv5s GIoU: {recipe: yolov5s, set: [loss.box=giou], paper_map50: 0.8475}
  YOLOv5s DIoU: {recipe: yolov5s, set: [loss.box=diou], paper_map50: 0.7842}
  YOLOv5s CIoU: {recipe: yolov5s, set: [loss.box=ciou], paper_map50: 0.8503}
  YOLOv5m GIoU: {recipe: yolov5m, set: [loss.box=giou], paper_map50: 0.8433}
  YOLOv5m DIoU: {recipe: yolov5m, set: [loss.box=diou], paper_map50: 0.842}
  YOLOv5m CIoU: {recipe: yolov5m, set: [loss.box=ciou], paper_map50: 0.874}
  YOLOv5l GIoU: {recipe: yolov5l, set: [loss.box=giou], paper_map50: 0.8394}
  YOLOv5l DIoU: {recipe: yolov5l, set: [loss.box=diou], paper_map50: 0.7933}
  YOLOv5l CIoU: {recipe: yolov5l, set: [loss.box=ciou], paper_map50: 0.8588}
