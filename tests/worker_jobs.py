"""Work for the tests of worker processes, which import this module by name."""

import os
import signal
import time

import cv2


def obey(order):
    if order == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if order == "raise":
        raise ZeroDivisionError("a bug")
    if order == "hang":
        time.sleep(600)
    return {"pid": os.getpid(), "threads": (cv2.getNumThreads(), os.environ["OPENBLAS_NUM_THREADS"])}
