"""The real client, online, against a stand-in on loopback that fails."""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

RUN = {"id": "1", "name": "run", "project": {"id": "1", "name": "p", "entity": {"name": "e"}}}
ANSWER = {"data": {"upsertBucket": {"bucket": RUN, "inserted": True}, "viewer": {"entity": "e"}}}
COMMAND = (
    *("train", "experiment=toy2d_axes", "model.steps=40", "model.attempts=1", "explain.rows=0"),
    *("data.test_rows=200", "logger=wandb", "logger.timeout=3", "hydra.run.dir=r"),
)


@pytest.mark.parametrize("starts", [False, True], ids=["at the start", "in mid-run"])
def test_an_outage_leaves_the_results_and_a_whole_offline_run(tmp_path, starts):
    class StandIn(BaseHTTPRequestHandler):
        up = starts

        def do_POST(self):
            request = self.rfile.read(int(self.headers["Content-Length"] or 0))
            self.send_response(200 if self.up else 503)
            self.end_headers()
            self.wfile.write(json.dumps(ANSWER).encode())
            StandIn.up &= b"upsertBucket" not in request

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), StandIn) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {name: value for name, value in os.environ.items() if not name.startswith("WANDB_")}
        for name in ("NETRC", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
            env[name] = str(tmp_path / "home" / name)
        env["WANDB_BASE_URL"] = f"http://127.0.0.1:{server.server_port}"
        env["WANDB_API_KEY"] = "0" * 40

        def run(*words):
            options = {"cwd": tmp_path, "env": env, "capture_output": True, "text": True}
            return subprocess.run([sys.executable, "-m", *words], timeout=200, **options)

        done = run("rulesplit", *COMMAND)
        server.shutdown()
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    assert ("W&B run: " in done.stderr) == starts
    [folder] = re.findall(r"run: wandb sync (\S+)", done.stderr)
    [log] = Path(folder).glob("*.wandb")
    recorded = json.loads(run("wandb", "leet", "inspect", "--summary", "--json", log).stdout)
    result = json.loads((tmp_path / "r/metrics.json").read_text())
    assert recorded["summary"]["final/worst_rule"] == result["worst_rule"]
    assert {"results", "recovery/f1", "figures/curves"} <= recorded["summary"].keys()
