"""`logger=wandb`: a W&B run that an outage can neither stall nor lose.

Lightning's WandbLogger calls the client from the training thread, where `init` and a table wait
for the service. Here training only queues its values.
"""

import os
import shlex
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import wandb
from pytorch_lightning.loggers import Logger

from rulesplit.errors import RuleSplitError, require_choice, require_number, require_text

STEP = "step"  # the x axis of every curve
Event = Callable[[wandb.Run], object]


class QueuedWandbLogger(Logger):
    """`mode=auto` is online only where a login exists.

    If the service is silent for `timeout` seconds, the whole run is recorded offline instead.
    """

    def __init__(
        self,
        save_dir: str,
        sweep: str | None = None,
        project: str = "rulesplit",
        entity: str | None = None,
        group: str | None = None,
        mode: str = "auto",
        timeout: float = 20,
    ) -> None:
        super().__init__()
        self._folder = Path(save_dir)
        self._names: dict[str, Any] = {"project": project, "entity": entity}
        self._names["group"] = group or sweep or self._folder.name
        for key, value in self._names.items():
            if value is not None:
                require_text(f"logger.{key}", value)
        require_choice("logger.mode", mode, ("auto", "online", "offline"))
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        self.mode, self.timeout = _settled(mode), require_number("logger.timeout", timeout, True)
        self._events: list[Event] = []
        self._queue: SimpleQueue[Event | None] = SimpleQueue()
        self._sender = threading.Thread(target=self._send, daemon=True)
        self._started, self._sent = threading.Event(), False
        self._run: wandb.Run | None = None

    @property
    def name(self) -> str:
        return self._folder.name

    @property
    def version(self) -> str:
        return ""

    @property
    def experiment(self) -> wandb.Run | None:
        self._started.wait()
        return self._run

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        self._config = params
        self._sender.start()

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        if step is None:
            self._add(lambda run: run.summary.update(dict(metrics)))
        else:
            self._add(lambda run: run.log({STEP: step, **metrics}))

    def log_image(self, key: str, images: list[str], step: int | None = None) -> None:
        place = {} if step is None else {STEP: step}
        self._add(lambda run: run.log({**place, key: wandb.Image(images[0])}))

    def log_table(self, key: str, columns: list[Any], data: list[Any]) -> None:
        self._add(lambda run: run.log({key: wandb.Table(columns, data=data)}))

    def finalize(self, status: str) -> None:
        """Finish the W&B run. Its exit code tells success, failure, SIGTERM and Ctrl-C apart."""
        code = int(status != "success")
        if isinstance(sys.exception(), SystemExit):  # SIGTERM, or a requeue: the job has not failed
            self._add(lambda run: run.mark_preempting())
            code = 128 + signal.SIGTERM
        elif isinstance(sys.exception(), KeyboardInterrupt):
            code = 255  # which W&B shows as killed
        self._queue.put(None)
        self._started.wait()
        self._sender.join(self.timeout if self._run and not self._run.offline else None)
        try:
            if self._run:
                self._run.finish(exit_code=code)
        except (TimeoutError, wandb.Error):
            self._sent = False
        if not self._sent:
            print("W&B did not get the whole run.", file=sys.stderr)
            _play(self._events, run := self._start("offline"))
            run.finish(exit_code=code)

    def _add(self, event: Event) -> None:
        self._events.append(event)
        self._queue.put(event)

    def _send(self) -> None:
        try:
            try:
                self._run = self._start(self.mode)
            except wandb.Error as error:
                print(f"W&B failed: {str(error).splitlines()[0]}", file=sys.stderr)
                self._run = self._start("offline")
        finally:
            self._started.set()
        try:
            _play(iter(self._queue.get, None), self._run)
            self._sent = True
        except wandb.Error:
            pass  # `finalize` records it all again

    def _start(self, mode: Any) -> wandb.Run:
        run = wandb.init(
            **self._names,
            name=self.name,
            job_type=self._config["name"],
            dir=self._folder,
            config=self._config,
            mode=mode,
            reinit="create_new",
            settings=wandb.Settings(
                init_timeout=self.timeout if mode == "online" else 90,
                finish_timeout=self.timeout if mode == "online" else 0,
                finish_timeout_raises=True,
                # Results only: no code, git state, console output, command line or package list.
                console="off",
                disable_git=True,
                x_disable_meta=True,
                save_code=False,
                x_save_requirements=False,
                silent=True,
            ),
        )
        run.define_metric(STEP, hidden=True)
        run.define_metric("*", step_metric=STEP)
        if run.offline:
            command = f"wandb sync {shlex.quote(str(Path(run.dir).parent))}"
            print(
                f"W&B is recording offline. To upload, log in and run: {command}", file=sys.stderr
            )
        elif run.url:
            print(f"W&B run: {run.url}", file=sys.stderr)
        return run


def _play(events: Iterable[Event], run: wandb.Run) -> None:
    for event in events:
        event(run)


def _settled(mode: str) -> str:
    if mode == "offline":
        return mode
    configured = wandb.setup().settings.mode  # by WANDB_MODE, or by `wandb offline`
    if configured in ("offline", "dryrun", "disabled"):
        if mode == "online":
            raise RuleSplitError(f"logger.mode is online, but W&B's own mode is {configured}")
        return configured
    if wandb.login(prompt=False, verify=False):
        return "online"
    if mode == "online":
        raise RuleSplitError("logger.mode is online, but there is no login; run `wandb login`")
    return "offline"
