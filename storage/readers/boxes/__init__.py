"""Images with the boxes of their objects: Pascal VOC, YOLO and COCO."""
