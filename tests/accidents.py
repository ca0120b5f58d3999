"""What befalls a recording of one venule. Each changes its frames, and leaves the true numbers as they were."""

import cv2
import numpy as np


def _grey(light):
    return np.clip(light, 0, 255).astype(np.uint8)


def _inserted(frames, others):
    return np.concatenate([frames[: len(frames) // 2], others, frames[len(frames) // 2 :]])


def nothing(frames):
    return frames


def lamp_goes_off(frames):
    return np.concatenate([frames, 0 * frames])


def lamp_comes_on_late(frames):
    return np.concatenate([_grey(np.random.default_rng(0).normal(3, 1, frames[:90].shape)), frames])


def lamp_is_turned_down(frames):
    return _grey(frames * np.where(np.arange(len(frames)) < len(frames) // 2, 1, 0.45)[:, None, None])


def light_fades(frames):
    return _grey(frames * np.geomspace(1, 0.2, len(frames))[:, None, None])


def flash(frames):
    return _inserted(frames, np.full_like(frames[:6], 255))


def capture_freezes(frames):
    return np.pad(frames, ((0, len(frames)), (0, 0), (0, 0)), "edge")


def focus_is_lost_at_the_end(frames):
    noise = np.random.default_rng(0).normal(0, 3, frames[:150].shape)
    return np.concatenate([frames, _grey(cv2.GaussianBlur(frames[-1], (0, 0), 12) + noise)])


def clock_over_the_lumen(frames):
    frames = frames.copy()
    for number, frame in enumerate(frames):
        cv2.putText(frame, f"09:41:{number // 30:02}:{number % 30:02}", (30, 84), cv2.FONT_HERSHEY_DUPLEX, 0.5, 255)
    return frames


def title_card(frames):
    card = cv2.putText(np.zeros_like(frames[0]), "Mouse 3, TNF", (20, 80), cv2.FONT_HERSHEY_DUPLEX, 0.9, 255, 2)
    return np.concatenate([np.repeat(card[None], 60, axis=0), frames])


def black_borders(frames):
    return np.pad(frames, ((0, 0), (20, 20), (50, 50)))


def shadow_passes(frames):
    """As of a bubble in the superfusate."""
    y, x = np.indices(frames.shape[1:])
    centres_x = np.interp(np.arange(len(frames)), (100, 220), (-150, frames.shape[2] + 150))
    return _grey(
        [
            frame * (1 - 0.5 * np.exp(-((x - at) ** 2 + (y - 60) ** 2) / 60**2))
            for frame, at in zip(frames, centres_x, strict=True)
        ]
    )


def stage_is_nudged(frames):
    shift, size = np.array([[1.0, 0, 9], [0, 1, -22]]), frames.shape[:0:-1]
    later = [cv2.warpAffine(frame, shift, size, borderMode=cv2.BORDER_REFLECT) for frame in frames[len(frames) // 2 :]]
    return np.concatenate([frames[: len(frames) // 2], later])


def mains_flicker(frames):
    """Bands of light that roll down the picture, as a lamp gives with a rolling shutter."""
    phases = np.arange(frames.shape[1]) / 9 + 2.1 * np.arange(len(frames))[:, None]
    return _grey(frames * (1 + 0.06 * np.sin(phases))[..., None])


ALL = [
    nothing,
    lamp_goes_off,
    lamp_comes_on_late,
    lamp_is_turned_down,
    light_fades,
    flash,
    capture_freezes,
    focus_is_lost_at_the_end,
    clock_over_the_lumen,
    title_card,
    black_borders,
    shadow_passes,
    stage_is_nudged,
    mains_flicker,
]
