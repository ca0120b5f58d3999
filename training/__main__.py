"""Train one of the models and write it into the package."""

import argparse
from importlib import import_module
from pathlib import Path

import cv2
import torch

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", nargs="?", default="cells", choices=("cells", "teacher", "instruments", "visibility"))
parser.add_argument("--steps", type=int)
parser.add_argument("--output", type=Path)
parser.add_argument("--checkpoint", type=Path, help="keep the state in this file, and go on from it if it exists")
arguments = parser.parse_args()
cv2.setNumThreads(1)
torch.set_flush_denormal(True)  # a dead channel's momentum decays into numbers that are very slow to work with
torch.set_num_threads(1)  # the weights then do not depend on the number of cores
torch.manual_seed(0)
recipe = import_module(f"training.{arguments.model}.recipe")
recipe.make(arguments.steps or recipe.STEPS, arguments.output or recipe.MODEL_FILE, arguments.checkpoint)
