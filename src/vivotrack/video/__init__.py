"""Read frames lazily from whatever a lab has saved, and write them as MP4."""

from vivotrack.video.clip import Clip, open_video
from vivotrack.video.display import display_range, display_range_of, to_uint8
from vivotrack.video.options import VideoOptions
from vivotrack.video.writing import write_video

__all__ = ["Clip", "VideoOptions", "display_range", "display_range_of", "open_video", "to_uint8", "write_video"]
