"""Text and pictures of a trial. They are made from the observation, so they show nothing more."""

import colorsys
import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from choicegym.envs.observation import BLOCK_START, LAST_REWARD, TIME_LEFT, Layout, Observation
from choicegym.envs.schedules import NONE

RENDER_MODES = ("ansi", "rgb_array")
HEIGHT, WIDTH = 160, 240

_BACKGROUND, _INK, _FAINT = (245, 245, 245), (50, 50, 50), (205, 205, 205)
_GAIN, _LOSS = (0, 140, 70), (200, 30, 30)
# Okabe and Ito's colours, which people with colour blindness can tell apart.
_COLOURS = ((0, 114, 178), (230, 159, 0), (0, 158, 115), (204, 121, 167), (86, 180, 233))


def check_render_mode(render_mode: str | None) -> str | None:
    if render_mode is not None and render_mode not in RENDER_MODES:
        raise ValueError(f"render_mode must be 'ansi', 'rgb_array' or None, not {render_mode!r}.")
    return render_mode


def render(mode: str, observation: Observation, layout: Layout, largest_reward: float) -> Any:
    if mode == "ansi":
        return _text(observation, layout)
    return _picture(observation, layout, largest_reward)


def _unchosen(observation: Observation, layout: Layout) -> dict[int, float]:
    """By stimulus, the outcomes that the last trial showed beside the chosen one."""
    outcomes, chosen = layout.last_outcomes(observation).tolist(), layout.last_choice(observation)
    return {at: paid for at, paid in enumerate(outcomes) if at != chosen and not math.isnan(paid)}


def _name(stimulus: int) -> str:
    if stimulus == NONE:
        return " "
    return chr(ord("A") + stimulus) if stimulus < 26 else str(stimulus + 1)


def _text(observation: Observation, layout: Layout) -> str:
    offer, lines = layout.offer(observation), []
    if (chosen := layout.last_choice(observation)) != NONE:
        others = _unchosen(observation, layout).items()
        rest = "".join(f"; {_name(stimulus)} paid {paid:+g}" for stimulus, paid in others)
        lines.append(f"Chose {_name(chosen)}, reward {observation[LAST_REWARD]:+g}{rest}")
    if observation[BLOCK_START]:
        lines.append("New block")
    if max(offer) == NONE:
        return "\n".join([*lines, "Finished\n"])
    lines += [f"{name} {value:g}" for name, value in layout.read_inputs(observation).items()]
    inputs = layout.read_option_inputs(observation).items()
    boxes = [
        _name(stimulus) + "".join(f", {name} {at[place]:g}" for name, at in inputs if stimulus >= 0)
        for place, stimulus in enumerate(offer)
    ]
    lines.append(f"[{']  +  ['.join(boxes)}]   {observation[TIME_LEFT]:.1%} to go")
    return "\n".join(lines) + "\n"


def _picture(observation: Observation, layout: Layout, largest_reward: float) -> NDArray[np.uint8]:
    """The offer in the middle, progress on top, and the last trial's outcomes below.

    Under each option, a bar compares its first input with those of the others.
    """
    image = np.full((HEIGHT, WIDTH, 3), _INK if observation[BLOCK_START] else _BACKGROUND, np.uint8)
    image[3:-3, 3:-3] = _BACKGROUND
    image[10:16, 20:220] = _FAINT
    image[10:16, 20 : 20 + round(200 * (1 - float(observation[TIME_LEFT])))] = _INK
    if layout.n_positions == 2:
        image[69:71, 113:127] = image[63:77, 119:121] = _INK
    room = WIDTH // layout.n_positions
    radius = room * 3 // 10
    sizes = np.abs(next(iter(layout.read_option_inputs(observation).values()), 0))
    for place, stimulus in enumerate(layout.offer(observation)):
        middle = place * room + room // 2
        _draw_stimulus(image, stimulus, 70, middle, radius)
        if sizes.any():
            end = middle - radius + round(2 * radius * float(sizes[place] / sizes.max()))
            image[110:114, middle - radius : end] = _INK

    def draw_outcome(paid: float, top: int, bottom: int) -> None:
        length = round(60 * max(-1, min(1, paid / largest_reward)))
        colour = _GAIN if length > 0 else _LOSS
        image[top:bottom, 120 + min(length, 0) : 120 + max(length, 0)] = colour

    if (chosen := layout.last_choice(observation)) != NONE:
        _draw_stimulus(image, chosen, 135, 32, 12)
        image[134:136, 60:180] = _FAINT
        draw_outcome(float(observation[LAST_REWARD]), 129, 141)
        # Up to three unchosen outcomes fit beneath it.
        for row, (stimulus, paid) in zip(
            (145, 150, 155), _unchosen(observation, layout).items(), strict=False
        ):
            _draw_stimulus(image, stimulus, row, 54, 2)
            draw_outcome(paid, row - 1, row + 1)
        image[125:145, 119:121] = _INK
    return image


def _draw_stimulus(
    image: NDArray[np.uint8], stimulus: int, row: int, column: int, radius: int
) -> None:
    if stimulus == NONE:
        return
    if stimulus < len(_COLOURS):
        colour: tuple[int, ...] = _COLOURS[stimulus]
    else:
        # Steps of the golden ratio keep neighbouring hues apart.
        colour = tuple(round(255 * x) for x in colorsys.hsv_to_rgb(stimulus * 0.618 % 1, 0.8, 0.7))
    patch = image[row - radius : row + radius, column - radius : column + radius]
    patch[_shapes(radius)[stimulus % 5]] = colour


@cache
def _shapes(radius: int) -> tuple[NDArray[np.bool_], ...]:
    """A disc, a square, a triangle, a diamond and a ring."""
    y, x = (np.indices((2 * radius, 2 * radius)) + 0.5) / radius - 1
    distance = np.hypot(x, y)
    return (
        distance < 1,
        np.maximum(abs(x), abs(y)) < 0.85,
        (abs(x) < (y + 0.9) / 1.8) & (y < 0.9),
        abs(x) + abs(y) < 1,
        (distance > 0.55) & (distance < 1),
    )
