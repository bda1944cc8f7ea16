"""Flags that several commands share."""

from trainer.config.commands import USE_SETTINGS
from trainer.config.kinds import BOOLEAN, PATH
from trainer.config.settings import SETTINGS, Setting

CONFIG = {"config": Setting(None, PATH, "A YAML file of settings. Flags override it.")}
LOGDIR = {"logdir": Setting(None, PATH, "The run's folder.")}
JSON = {"json": Setting(False, BOOLEAN, "Print JSON alone.")}
OVERWRITE = {"overwrite": Setting(False, BOOLEAN, "Replace what is at --output.")}
USE = {name: SETTINGS[name] for name in USE_SETTINGS} | {
    "model": Setting(None, SETTINGS["model"].kind, "FILE.py:function again, for a run of your own model.")
}


def data(help: str) -> dict[str, Setting]:
    return {"data": Setting(None, SETTINGS["data"].kind, help)}
