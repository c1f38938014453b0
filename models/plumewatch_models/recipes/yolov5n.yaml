description: "YOLOv5 nano"
base: yolov5s
width: 0.25
