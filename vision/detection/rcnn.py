"""The defect detector (Zhong and Sun, eds., Attention Augmented Learning Machines, chapter 4)."""

import torch
from timm.models import ResNet
from torch import Tensor
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import MultiScaleRoIAlign

from vision.attention import BLOCKS
from vision.backbone import Backbone
from vision.detection.config import MAFRCNNConfig
from vision.detection.detector import LEAST_SCORE, MOST_BOXES, SAME_OBJECT, Boxes, Detector, Found

POOLED = 7  # the side of a region's features


class MAFRCNN(Detector):
    """torchvision's Faster R-CNN with a feature pyramid, on a ResNet that has attention in every block.

        block(X) = ReLU(X + attention(convolutions(X)))

    `backbone` is any of timm's ResNets. Its batch norms go on learning. Images are not resized.
    """

    mean: Tensor
    std: Tensor
    stages = tuple(f"rcnn.backbone.body.layer{number}" for number in range(1, 5))
    body = "rcnn.backbone.body"

    def __init__(self, backbone: Backbone, classes: int, config: MAFRCNNConfig | None = None) -> None:
        super().__init__()
        config, resnet = config or MAFRCNNConfig(), backbone.model
        if not isinstance(resnet, ResNet):
            raise ValueError(f"Got a {type(resnet).__name__} as the backbone. Name a ResNet.")
        stages = resnet.feature_info[1:]
        for stage in stages if config.attention != "none" else ():
            for block in resnet.get_submodule(stage["module"]):
                block.se = BLOCKS[config.attention](stage["num_chs"], config.reduction)
        used = [stage for stage in stages if stage["reduction"] >= config.finest]
        names = [stage["module"] for stage in used]
        widths = [stage["num_chs"] for stage in used]
        sizes = tuple((32 * 2**level,) for level in range(len(used) + 1))
        self.rcnn = FasterRCNN(
            BackboneWithFPN(resnet, {name: name for name in names}, widths, config.pyramid_width),
            rpn_anchor_generator=AnchorGenerator(sizes, ((0.5, 1.0, 2.0),) * len(sizes)),
            rpn_pre_nms_top_n_train=2 * config.proposals,
            rpn_post_nms_top_n_train=2 * config.proposals,
            rpn_pre_nms_top_n_test=config.proposals,
            rpn_post_nms_top_n_test=config.proposals,
            box_roi_pool=MultiScaleRoIAlign(names, POOLED, 2),
            box_head=TwoMLPHead(config.pyramid_width * POOLED**2, config.head_width),
            box_predictor=FastRCNNPredictor(config.head_width, classes + 1),
            box_batch_size_per_image=config.regions,
            box_score_thresh=LEAST_SCORE,
            box_nms_thresh=SAME_OBJECT,
            box_detections_per_img=MOST_BOXES,
        )
        self.register_buffer("mean", backbone.mean)
        self.register_buffer("std", backbone.std)

    def loss(self, images: Tensor, boxes: Boxes) -> Tensor:
        own = (boxes.where(boxes.images == place) for place in range(len(images)))
        targets = [{"boxes": one.corners, "labels": one.labels + 1} for one in own]  # 0 is the background
        return torch.stack(self._run(images, targets)[1]).sum()

    def forward(self, images: Tensor) -> list[Found]:
        return [Found(one["boxes"], one["labels"] - 1, one["scores"]) for one in self._run(images, None)[0]]

    def class_rows(self, label: int) -> dict[str, list[int]]:
        """The label -1 stands for the background."""
        rows = {"cls_score": [label + 1], "bbox_pred": [4 * (label + 1) + side for side in range(4)]}
        layers = "rcnn.roi_heads.box_predictor"
        return {f"{layers}.{name}.{part}": own for name, own in rows.items() for part in ("weight", "bias")}

    def _run(
        self, images: Tensor, targets: list[dict[str, Tensor]] | None
    ) -> tuple[list[dict[str, Tensor]], list[Tensor]]:
        for stage in (self.rcnn.rpn, self.rcnn.roi_heads):  # their mode alone decides what they return
            stage.train(targets is not None)
        maps = self.rcnn.backbone((images - self.mean) / self.std)
        sizes = [(images.shape[2], images.shape[3])] * len(images)
        with torch.autocast(images.device.type, enabled=False):  # bfloat16 is too coarse for coordinates
            maps = {name: one.float().contiguous() for name, one in maps.items()}
            proposals, first = self.rcnn.rpn(ImageList(images, sizes), maps, targets)
            found, second = self.rcnn.roi_heads(maps, proposals, sizes, targets)
        return found, [*first.values(), *second.values()]
