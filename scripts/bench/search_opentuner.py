"""OpenTuner's default ensemble on a measured table."""

import logging
import math

import opentuner
from opentuner.api import TuningRunManager
from opentuner.measurement.interface import DefaultMeasurementInterface
from opentuner.search.manipulator import ConfigurationManipulator, IntegerParameter
from search_peer import Trials

ATTEMPTS_PER_TRIAL = 20

# It would log to the terminal, and to a file in the current folder.
opentuner.tuningrunmain.init_logging = lambda: logging.getLogger("opentuner").setLevel("ERROR")


def bandit(trials: Trials, seed: int) -> None:
    """It draws from Python's and NumPy's generators, which are seeded already."""
    options = opentuner.default_argparser().parse_args(["--quiet", "--database=sqlite://"])
    knobs = zip(trials.knobs, trials.sizes, strict=True)
    interface = DefaultMeasurementInterface(
        args=options,
        manipulator=ConfigurationManipulator([IntegerParameter(k, 0, n - 1) for k, n in knobs]),
        project_name="hone",
        program_name="table",
        program_version=str(seed),
    )
    manager = TuningRunManager(interface, options)
    for _ in range(ATTEMPTS_PER_TRIAL * trials.budget // options.parallelism):
        for wish in manager.get_desired_results():
            cost = trials.measure(tuple(wish.configuration.data[knob] for knob in trials.knobs))
            state = "OK" if math.isfinite(cost) else "ERROR"
            manager.report_result(wish, opentuner.Result(time=cost, state=state))
        if trials.spent():
            break
    manager.finish()
