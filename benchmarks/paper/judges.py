"""The pretrained models that look at the pictures."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from open_clip import OPENAI_IMAGENET_TEMPLATES
from PIL.Image import Image
from torch import Tensor
from torch.nn.functional import normalize
from torchmetrics.multimodal import CLIPImageQualityAssessment
from torchvision.transforms.functional import pil_to_tensor

from frap_core.errors import FrapError

DETECTOR, ANSWERER = "facebook/detr-resnet-50", "Salesforce/blip-vqa-base"
CONFIDENCE = 0.9
"""What a detection needs to count, as on GenEval's counting prompts."""
IQA_ASPECTS = ("quality", "noisiness", "natural", "real")
CAPTION_START = "a picture of"  # what the COCO captioner was trained to continue

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""


class Judge(torch.nn.Module):
    """A transformers model and its processor, by name on huggingface.co or from a folder."""

    def __init__(self, model_class: Any, name: str) -> None:
        super().__init__()
        try:
            self.model = model_class.from_pretrained(name)
            self.processor = transformers.AutoProcessor.from_pretrained(name)
        except (OSError, ValueError) as error:
            raise FrapError(
                f"The scoring model {name} could not be loaded. Check the name and the connection, "
                f"or give a folder that holds it (see --help).\n{error}"
            ) from error

    def prepare(self, **inputs: Any) -> Any:
        batch = self.processor(**inputs, return_tensors="pt", padding=True, truncation=True)
        return batch.to(self.model.device)


class Clip(Judge):
    """Unit-length embeddings of texts and pictures."""

    def __init__(self, name: str) -> None:
        super().__init__(transformers.CLIPModel, name)

    # torchmetrics calls these two and expects tensors, which transformers 5 no longer returns.
    def get_text_features(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return self.model.get_text_features(input_ids, attention_mask).pooler_output

    def get_image_features(self, pixel_values: Tensor) -> Tensor:
        return self.model.get_image_features(pixel_values).pooler_output

    def texts(self, texts: Sequence[str]) -> Tensor:
        return normalize(self.get_text_features(**self.prepare(text=list(texts))))

    def pictures(self, pictures: Sequence[Image]) -> Tensor:
        return normalize(self.get_image_features(**self.prepare(images=list(pictures))))

    def prompt(self, text: str) -> Tensor:
        """The mean direction of a prompt in CLIP's 80 ImageNet templates."""
        filled = [template(text) for template in OPENAI_IMAGENET_TEMPLATES]
        return normalize(self.texts(filled).mean(dim=0), dim=0)


class Quality(torch.nn.Module):
    """CLIP-IQA: for each aspect, the probability of its good description against its bad one."""

    def __init__(self, clip: Clip) -> None:
        super().__init__()
        self.metric = CLIPImageQualityAssessment(
            lambda: (clip, clip.processor), prompts=IQA_ASPECTS
        )

    def forward(self, pictures: Sequence[Image]) -> dict[str, Tensor]:
        # The processor divides by 255 itself, so the metric's data_range must not do so too.
        self.metric.reset()
        self.metric.update(torch.stack([pil_to_tensor(picture) for picture in pictures]))
        return {name: torch.atleast_1d(values) for name, values in self.metric.compute().items()}


class Captioner(Judge):
    def __init__(self, name: str) -> None:
        super().__init__(transformers.BlipForConditionalGeneration, name)

    def forward(self, pictures: Sequence[Image]) -> list[str]:
        inputs = self.prepare(images=list(pictures), text=[CAPTION_START] * len(pictures))
        tokens = self.model.generate(**inputs, num_beams=3, min_length=10, max_length=30)
        captions = self.processor.batch_decode(tokens, skip_special_tokens=True)
        return [caption.removeprefix(CAPTION_START).strip() for caption in captions]


class Answerer(Judge):
    def __init__(self, name: str) -> None:
        super().__init__(transformers.BlipForQuestionAnswering, name)

    def forward(self, pictures: Sequence[Image], question: str) -> list[str]:
        """One question a batch: BLIP's decoder would attend to a shorter question's padding."""
        inputs = self.prepare(images=list(pictures), text=[question] * len(pictures))
        tokens = self.model.generate(**inputs, max_new_tokens=8)
        return self.processor.batch_decode(tokens, skip_special_tokens=True)


class Detector(Judge):
    """A detector of COCO's 80 classes."""

    def __init__(self, name: str) -> None:
        super().__init__(transformers.AutoModelForObjectDetection, name)

    def forward(self, picture: Image) -> dict[str, list[Box]]:
        """Each class's boxes, the surest first."""
        inputs = self.processor(images=picture, return_tensors="pt").to(self.model.device)
        (found,) = self.processor.post_process_object_detection(
            self.model(**inputs), CONFIDENCE, [(picture.height, picture.width)]
        )
        boxes: dict[str, list[Box]] = {}
        for index in found["scores"].argsort(descending=True):
            left, top, right, bottom = found["boxes"][index].tolist()
            box = math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)
            boxes.setdefault(self.model.config.id2label[int(found["labels"][index])], []).append(
                box
            )
        return boxes
