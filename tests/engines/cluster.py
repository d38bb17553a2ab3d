"""A real engine on loopback, with its Python workers in processes of their own. `engines/engine` installs them."""

import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.servers import free_ports, serving

ROOT = Path(__file__).parents[2]
ENGINE = ROOT / "engines/engine"
INSTALLED = ROOT / ".tools/engines"
NAMES = ["prism", "flink", "spark"]


@dataclass(frozen=True)
class Cluster:
    name: str
    port: int
    pool_port: int
    server: subprocess.Popen
    pool: subprocess.Popen

    @property
    def flags(self):
        return [
            "--runner=PortableRunner",
            f"--job_endpoint=localhost:{self.port}",
            "--environment_type=EXTERNAL",
            f"--environment_config=localhost:{self.pool_port}",
            "--sdk_location=container",
        ]

    def workers(self):
        """The processes that this cluster's pool has started."""
        return psutil.Process(self.pool.pid).children(recursive=True)

    def kill_workers(self):
        """Gives the number of those that were alive."""
        killed = 0
        for worker in self.workers():
            with suppress(psutil.NoSuchProcess):
                killed += worker.status() != psutil.STATUS_ZOMBIE
                worker.kill()
        return killed


@contextmanager
def cluster(name, folder, java_options=""):
    """The servers keep their files and their logs in the folder."""
    port, pool_port = free_ports(2)
    # The pool starts plain `python` from PATH. If that lacks Beam, a job waits without a word.
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    environment |= {"PYTHONPATH": str(ROOT)}
    environment |= {"JDK_JAVA_OPTIONS": java_options} if java_options else {}
    pool_command = [sys.executable, "-m", "apache_beam.runners.worker.worker_pool_main", f"--service_port={pool_port}"]
    server_command = [ENGINE, "start", name, str(port)]
    with (
        serving(server_command, port, Path(folder, f"{name}.log"), cwd=folder, env=environment) as server,
        serving(pool_command, pool_port, Path(folder, "workers.log"), cwd=folder, env=environment) as pool,
    ):
        yield Cluster(name, port, pool_port, server, pool)
