description: "Paper 1: Mosaic-9, k-means++ and dynamic anchors, CBAM at three scales, CIoU"
base: yolov5m
attention: {scales: cbam}
head: {clustering: k-means++, refine: true}
loss: {box: ciou}
augment: {mosaic_pictures: 9}
