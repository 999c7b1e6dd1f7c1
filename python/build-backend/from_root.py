"""Hatchling, at work in the root of the checkout."""

import os
from pathlib import Path

from hatchling.build import *  # noqa: F403

os.chdir(Path(__file__).resolve().parents[2])
