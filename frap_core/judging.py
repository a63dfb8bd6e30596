from .maps import smooth
from .objective import Contrast, Measurement


class Judge:
    def __init__(self, words, settings):
        self.words = words
        self.c = Contrast(words)

    def __call__(self, maps):
        m = maps.mean(0)
        n = m.shape[:2]
        raw = smooth(m.flatten(0, 1))
        peak = raw.amax(dim=(-2, -1), keepdim=True).clamp_min(1e-12)
        loss = -self.words.nouns(peak).log().flatten(1).mean(1)
        if len(self.words.owners):
            loss = loss - self.c(raw).mean(1)
        shown = (
            ((raw - raw.mean(dim=(-2, -1), keepdim=True)) / peak)
            .clamp_min(0)
            .unflatten(0, n)[:, n[1] // 2]
        )
        return Measurement(loss.view(n).mean(1), self.words.nouns(shown).amax(dim=(-2, -1)), shown)


def standing_out(raw):
    return (
        (raw - raw.mean(dim=(-2, -1), keepdim=True))
        / raw.amax(dim=(-2, -1), keepdim=True).clamp_min(1e-12)
    ).clamp_min(0)
