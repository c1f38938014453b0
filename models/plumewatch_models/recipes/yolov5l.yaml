description: "YOLOv5 large"
base: yolov5s
width: 1.0
depth: 1.0
