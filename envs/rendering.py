"""Text and pictures of a trial. They are made from the observation, so they show nothing more."""

import colorsys
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from choicegym.envs.observation import LAST_REWARD, TIME_LEFT, Observation, read_offer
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


def render(mode: str, observation: Observation, largest_reward: float) -> Any:
    return _text(observation) if mode == "ansi" else _picture(observation, largest_reward)


def _last_choice(observation: Observation) -> int:
    n_stimuli = len(observation) // 3 - 1
    slots = observation[2 * n_stimuli : 3 * n_stimuli]
    return int(slots.argmax()) if slots.any() else NONE


def _name(stimulus: int) -> str:
    if stimulus == NONE:
        return " "
    return chr(ord("A") + stimulus) if stimulus < 26 else str(stimulus + 1)


def _text(observation: Observation) -> str:
    left, right, starts_block = read_offer(observation)
    lines = []
    if (chosen := _last_choice(observation)) != NONE:
        lines.append(f"Chose {_name(chosen)}, reward {observation[LAST_REWARD]:+g}")
    if starts_block:
        lines.append("New block")
    if left == right == NONE:
        lines.append("Finished")
    else:
        lines.append(f"[{_name(left)}]  +  [{_name(right)}]   {observation[TIME_LEFT]:.1%} to go")
    return "\n".join(lines) + "\n"


def _picture(observation: Observation, largest_reward: float) -> NDArray[np.uint8]:
    """The offer in the middle, progress on top, and the last choice with its reward below."""
    left, right, starts_block = read_offer(observation)
    image = np.full((HEIGHT, WIDTH, 3), _INK if starts_block else _BACKGROUND, np.uint8)
    image[3:-3, 3:-3] = _BACKGROUND
    image[10:16, 20:220] = _FAINT
    image[10:16, 20 : 20 + round(200 * (1 - float(observation[TIME_LEFT])))] = _INK
    image[69:71, 113:127] = image[63:77, 119:121] = _INK
    _draw_stimulus(image, left, 70, 60, 36)
    _draw_stimulus(image, right, 70, 180, 36)
    if (chosen := _last_choice(observation)) != NONE:
        _draw_stimulus(image, chosen, 135, 32, 12)
        length = round(60 * float(observation[LAST_REWARD]) / largest_reward)
        image[134:136, 60:180] = _FAINT
        image[129:141, 120 + min(length, 0) : 120 + max(length, 0)] = _GAIN if length > 0 else _LOSS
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
