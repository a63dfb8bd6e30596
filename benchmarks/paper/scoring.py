"""The papers' metrics, one value a picture."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import torch
from PIL.Image import Image
from tqdm import tqdm

from .judges import Answerer, Captioner, Clip, Quality
from .prompts import Question, object_phrases, plain_text
from .store import Job
from .strict import StrictScorer

BATCH = 16


class Scorer(torch.nn.Module):
    """Scores pictures against their prompt, with the named CLIP, captioner and answerer."""

    def __init__(self, clip: str, captioner: str, answerer: str) -> None:
        super().__init__()
        self.names = [clip, captioner, answerer]
        self.clip = Clip(clip)
        self.quality = Quality(self.clip)
        self.captioner = Captioner(captioner)
        self.answerer = Answerer(answerer)

    @torch.inference_mode()
    def forward(
        self, pictures: Sequence[Image], prompt: str, questions: Sequence[Question]
    ) -> list[dict[str, Any]]:
        """A metric that does not apply to this prompt is left out."""
        text = plain_text(prompt)
        target, seen = self.clip.prompt(text), self.clip.pictures(pictures)
        captions, aspects = self.captioner(pictures), self.quality(pictures)
        columns = {
            "caption": captions,
            "text_text": (self.clip.texts(captions) @ target).tolist(),
            "full_prompt": (seen @ target).tolist(),
            "clip_iqa": torch.stack(list(aspects.values())).mean(dim=0).tolist(),
            "clip_iqa_real": aspects["real"].tolist(),
        }
        if phrases := object_phrases(text):
            objects = torch.stack([self.clip.prompt(phrase) for phrase in phrases])
            columns["minimum_object"] = (seen @ objects.T).amin(dim=1).tolist()
        if questions:
            replies = zip(*(self.answerer(pictures, q.text) for q in questions), strict=True)
            answers = [dict(zip((q.text for q in questions), r, strict=True)) for r in replies]
            columns["answers"] = answers
            columns["question_answering"] = [
                fmean(q.accepts(given[q.text]) for q in questions) for given in answers
            ]
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def score_missing(
    jobs: Sequence[Job], scorer: Scorer | StrictScorer, questions: Mapping[str, Sequence[Any]]
) -> None:
    """Score the pictures that these same models have not scored yet."""
    by_prompt = defaultdict(list)
    for job in jobs:
        if job.record().get("scored_by") != scorer.names:
            by_prompt[job.prompt].append(job)
    batches = [
        group[i : i + BATCH] for group in by_prompt.values() for i in range(0, len(group), BATCH)
    ]
    for batch in tqdm(batches, "Scoring"):
        prompt = batch[0].prompt
        scores = scorer([job.picture() for job in batch], prompt, questions[prompt])
        for job, score in zip(batch, scores, strict=True):
            job.add(score | {"scored_by": scorer.names})
