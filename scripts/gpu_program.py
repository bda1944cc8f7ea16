"""Checks and times the compiled training loop on a GPU machine that has JAX but no TensorFlow.

    python -m scripts.gpu_program write FOLDER    # where trainer is installed
    python -m scripts.gpu_program run FOLDER      # on the GPU machine

This runs the XLA program, not TensorFlow's GPU runtime.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

CHECKED_STEPS, TIMED_STEPS = 10, 500


def write(folder):
    """For each model: its loop as StableHLO, the arguments, and the variables after some steps on the CPU."""
    from trainer.engine import runtime

    runtime.load()
    import tensorflow as tf

    from trainer.config.defaults import derive
    from trainer.config.request import config_from
    from trainer.data import dataset, readers, shape
    from trainer.data.batches import Examples
    from trainer.data.schema import Schema
    from trainer.engine import plan
    from trainer.engine.step import Stepper
    from trainer.models.network import Network
    from trainer.tasks import task_of

    folder.mkdir(exist_ok=True)
    for model in ("mlp", "cnn"):
        config = config_from({"model": model, "task": "classification"})
        data = dataset.load(config, readers.read("mnist", dataset.read_options(config)))
        config = plan.choose(derive(config, shape.of(config, data)), plan.Machine(2, False, gpus=1))
        task = task_of(config)(config, Schema.fit(config, data), task_of(config).fit_target(config, data))
        examples = Examples(task.examples(data.splits)["train"].take(np.arange(4096)), np.arange(4096))
        stepper, on_cpu = (
            Stepper(c, Network(task.build, c.seed), task, examples) for c in (config, replace(config, xla=False))
        )
        arguments = stepper.arguments(0, TIMED_STEPS)
        (folder / f"{model}.mlir").write_text(stepper.loop.experimental_get_compiler_ir(*arguments)(stage="stablehlo"))
        names = {variable.handle.ref(): name for name, variable in stepper.variables.items()}
        captured = [names[handle.ref()] for handle in stepper.loop.get_concrete_function(*arguments).captured_inputs]
        on_cpu.run(0, CHECKED_STEPS)
        inputs = [*tf.nest.flatten(arguments), *(stepper.variables[name] for name in captured)]
        expected = {name: on_cpu.variables[name].numpy() for name in captured if name.endswith(("kernel", "bias"))}
        np.savez_compressed(folder / f"{model}.npz", *(x.numpy() for x in inputs), captured=captured, **expected)


def check(path):
    import jax
    from jax.extend.backend import get_backend

    saved, device = np.load(path.with_suffix(".npz")), jax.devices()[0]
    captured = saved["captured"].tolist()
    inputs = [saved[f"arr_{n}"] for n in range(sum(name.startswith("arr_") for name in saved))]
    program = get_backend().compile_and_load(path.read_text(), [device])

    def call(steps):
        inputs[-len(captured) - 1] = np.int32(steps)
        with jax.enable_x64(True):
            arguments = jax.block_until_ready([jax.device_put(x) for x in inputs])
        started = time.perf_counter()
        outputs = jax.block_until_ready(program.execute(arguments))
        seconds = time.perf_counter() - started
        return list(map(np.asarray, outputs)), seconds

    after = dict(zip(captured, call(CHECKED_STEPS)[0][1:], strict=True))
    before = dict(zip(captured, inputs[-len(captured) :], strict=True))
    weights = [name for name in captured if name in saved]
    error, moved = (np.sqrt(sum(((x[n] - saved[n]) ** 2).sum() for n in weights)) for x in (after, before))
    (curves, *_), seconds = min((call(TIMED_STEPS) for _ in range(3)), key=lambda result: result[1])
    print(
        f"{path.stem} on {device.device_kind}: {seconds / TIMED_STEPS * 1000:.3f} ms per step; after "
        f"{CHECKED_STEPS} steps the weights differ from the CPU's by {error / moved:.2%} of their movement; "
        f"loss {curves[0, 0]:.3f} -> {curves[TIMED_STEPS - 1, 0]:.3f}"
    )


def run(folder):
    for path in sorted(folder.glob("*.mlir")):
        check(path)


if __name__ == "__main__":
    {"write": write, "run": run}[sys.argv[1]](Path(sys.argv[2]))
