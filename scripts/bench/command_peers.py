"""Optuna and OpenTuner on a command. Each starts from the default, and is told of the limit."""

import logging
import math
import random
import time

import opentuner
import optuna
from command_job import Job, Setting
from opentuner.api import TuningRunManager
from opentuner.measurement.inputmanager import FixedInputManager
from opentuner.measurement.interface import DefaultMeasurementInterface
from opentuner.search.manipulator import ConfigurationManipulator, EnumParameter, IntegerParameter
from opentuner.search.objective import MinimizeTime, ThresholdAccuracyMinimizeTime

optuna.logging.set_verbosity(optuna.logging.ERROR)
opentuner.tuningrunmain.init_logging = lambda: logging.getLogger("opentuner").setLevel("ERROR")


# Both are given positions in a knob's sorted values, so that steps and powers of two stay ordered.
def positions(job: Job, setting: Setting) -> dict[str, int]:
    return {knob: values.index(setting[knob]) for knob, values in job.knobs.items()}


def setting_at(job: Job, point: dict[str, int]) -> Setting:
    return {knob: values[point[knob]] for knob, values in job.knobs.items()}


def run_optuna(sampler: str, job: Job, seconds: float, seed: int) -> None:
    def objective(trial: optuna.Trial) -> float:
        point = {
            knob: trial.suggest_int(knob, 0, len(values) - 1)
            if job.is_ordered(knob)
            else trial.suggest_categorical(knob, range(len(values)))
            for knob, values in job.knobs.items()
        }
        result = job.measure(setting_at(job, point))
        if job.limits:
            trial.set_constraint("limit", result.excess)
        return math.log(result.seconds)

    study = optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed))
    study.enqueue_trial(positions(job, job.default))
    study.optimize(objective, timeout=seconds)


def run_opentuner(job: Job, seconds: float, seed: int) -> None:
    end = time.monotonic() + seconds
    random.seed(seed)
    options = opentuner.default_argparser().parse_args(["--quiet", "--database=sqlite://"])
    parameters = [
        IntegerParameter(knob, 0, len(values) - 1)
        if job.is_ordered(knob)
        else EnumParameter(knob, list(range(len(values))))
        for knob, values in job.knobs.items()
    ]
    interface = DefaultMeasurementInterface(
        args=options,
        manipulator=ConfigurationManipulator(parameters),
        objective=ThresholdAccuracyMinimizeTime(0) if job.limits else MinimizeTime(),
        input_manager=FixedInputManager(),
        project_name="hone",
        program_name=job.script.stem,
        program_version=str(seed),
    )
    interface.seed_configurations = lambda: [positions(job, job.default)]
    manager = TuningRunManager(interface, options)
    while time.monotonic() < end:
        if wish := manager.get_next_desired_result():
            result = job.measure(setting_at(job, wish.configuration.data))
            manager.report_result(
                wish, opentuner.Result(time=result.seconds, accuracy=-result.excess)
            )
    manager.finish()
