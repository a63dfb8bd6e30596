"""Loss, presence and weight through the steps: FRAP's figure 12."""

from __future__ import annotations

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from ...frap_core.trace import History, Trace
from .sheet import COLOURS, Note, batch, canvas, heading, message, plain, shorten, within_budget

WIDTH, HEIGHT = 900, 720
MARKERS = "os^DvPX"
MODIFIER_LINES = ("--", ":", "-.")


def curves(trace: Trace, note: Note) -> Tensor:
    """One sheet for each history and image."""
    if not trace.histories:
        return message("No curves: FRAP measured no step of this run.")
    sheets = [(history, image) for history in trace.histories for image in range(trace.images)]
    shown = within_budget(sheets, WIDTH * HEIGHT, "sheets of curves", note)
    return batch(_draw(history, image, heading(trace, image, history)) for history, image in shown)


def _draw(history: History, image: int, title: str) -> Figure:
    figure = canvas(WIDTH, HEIGHT)
    margins = {"left": 0.1, "right": 0.76, "bottom": 0.07, "top": 0.94, "hspace": 0.12}
    loss, presence, last = figure.subplots(3, sharex=True, gridspec_kw=margins)
    loss.set_title(title, loc="left", size=12, weight="bold", **plain())
    loss.plot(history.step, history.loss[:, image], color="black", marker=".")
    loss.set_ylabel("loss")
    styles = _styles(history)
    lines = {
        word: presence.plot(history.step, history.presence[:, image, word], **style)[0]
        for word, style in styles.items()
        if word < len(history.layout.subjects)
    }
    presence.set(ylabel="presence", ylim=(0, None))
    if history.method == "frap":
        handles = _weights(last, history, image, styles)
    else:
        handles = list(lines.values())
        last.bar(history.step, history.updates[:, image], color="grey")
        last.set_ylabel("moves of the latent")
    last.set_xlabel("step")
    last.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    _legend(figure, handles)
    return figure


def _styles(history: History) -> dict[int, dict[str, Any]]:
    """By index in `layout.words`. An object's words share a colour and a marker."""
    layout, styles = history.layout, {}
    for word in history.map_words.tolist():
        modifier = word - len(layout.subjects)
        owner = word if modifier < 0 else layout.owners[modifier]
        styles[word] = {
            "label": shorten(layout.words[word].text, 18),
            "color": COLOURS[owner % len(COLOURS)],
            "marker": MARKERS[owner % len(MARKERS)],
            "markersize": 5,
            "markevery": max(1, len(history.step) // 12),
        }
        if modifier >= 0:
            line = MODIFIER_LINES[(modifier - layout.owners.index(owner)) % len(MODIFIER_LINES)]
            styles[word] |= {"linestyle": line, "linewidth": 1, "markerfacecolor": "white"}
    return styles


def _weights(axes: Axes, history: History, image: int, styles: dict[int, Any]) -> list[Any]:
    layout, weights = history.layout, history.weights[:, image]
    words = {word: list(layout.words[word].positions) for word in styles}
    handles: list[Any] = [
        axes.plot(history.step, weights[:, positions].mean(axis=1), **styles[word])[0]
        for word, positions in words.items()
    ]
    drawn = {position for positions in words.values() for position in positions}
    if rest := [i for i, kind in enumerate(layout.kinds) if kind == "text" and i not in drawn]:
        low, high = weights[:, rest].min(axis=1), weights[:, rest].max(axis=1)
        handles.append(axes.fill_between(history.step, low, high, color="0.88", label="the rest"))
    axes.set_ylabel("weight")
    return handles


def _legend(figure: Figure, handles: list[Any]) -> None:
    """The words are set afterwards, because a legend hides labels that start with "_"."""
    legend = figure.legend(
        handles, ["-"] * len(handles), loc="upper left", bbox_to_anchor=(0.77, 0.95), fontsize=9
    )
    for text, handle in zip(legend.get_texts(), handles, strict=True):
        text.set(text=handle.get_label(), **plain())
