description: "YOLOv5 medium"
base: yolov5s
width: 0.75
depth: 0.67
