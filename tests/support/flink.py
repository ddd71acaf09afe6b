"""Real Apache Flink for tests: its own jars, running the project's job in one process."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from string import Template

from support import needs
from support.broker import wait_until

VERSION, CONNECTOR = "2.2.1", "5.0.0-2.2"
HOME = needs.CHECKOUT / ".broker" / f"flink-{VERSION}"
JOB = needs.CHECKOUT / "deploy" / "flink" / "sum_pairs.sql"
_OPENS = "java.base/java.util", "java.base/java.lang", "java.base/java.util.concurrent.atomic"


def _fetch():
    """The Flink project publishes its distribution's jars as a wheel."""
    if not HOME.exists():
        HOME.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=HOME.parent) as folder:
            download = ["pip", "download", "--quiet", "--no-deps", f"apache-flink-libraries=={VERSION}"]
            subprocess.run([sys.executable, "-m", *download], check=True, cwd=folder)
            with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
                wheel.extractall(folder)
            maven = [needs.program("mvn"), "--quiet", "--batch-mode", f"-DoutputDirectory={folder}/pyflink/lib"]
            for name in (f"flink-sql-connector-kafka:{CONNECTOR}", f"flink-sql-gateway:{VERSION}"):
                subprocess.run(
                    [*maven, "dependency:copy", f"-Dartifact=org.apache.flink:{name}"], check=True, cwd=folder
                )
            Path(folder, "pyflink").rename(HOME)
    return HOME


class Job:
    """It goes on from the newest checkpoint in `folder`, if there is one."""

    def __init__(self, folder, parallelism=2, quick_start=True, **values):
        home, self._checkpoints, self._log = _fetch(), folder / "checkpoints", folder / "flink.log"
        settings = {
            "execution.target": "local",
            "parallelism.default": parallelism,
            "rest.bind-address": "127.0.0.1",
            "jobmanager.bind-host": "127.0.0.1",
            "taskmanager.bind-host": "127.0.0.1",
            "io.tmp.dirs": folder,
            "table.dml-sync": "true",
            "execution.checkpointing.dir": self._checkpoints.as_uri(),
        }
        if restored := self.checkpoints():
            settings["execution.state-recovery.path"] = restored[-1].parent.as_uri()
        (folder / "config.yaml").write_text("".join(f"{name}: {value}\n" for name, value in settings.items()))
        (script := folder / "job.sql").write_text(Template(JOB.read_text()).safe_substitute(values))
        jars = f"{home}/lib/*:{home}/opt/*"
        java = [needs.program("java"), "-Xmx2g", "-XX:+UseSerialGC", f"-Duser.home={folder}", "-cp", jars]
        java += [f"--add-opens={each}=ALL-UNNAMED" for each in _OPENS] + ["-XX:TieredStopAtLevel=1"] * quick_start
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*java, "org.apache.flink.table.client.SqlClient", "embedded", "--file", script],
                env={"FLINK_CONF_DIR": str(folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def checkpoints(self):
        """Oldest first."""
        return sorted(self._checkpoints.glob("*/chk-*/_metadata"), key=lambda path: int(path.parent.name[4:]))

    def until(self, condition, seconds=240):
        def holds():
            assert self.process.poll() is None, self._log.read_text()
            return condition()

        return wait_until(holds, seconds, self._log.read_text, pause=0.2)

    def close(self):
        self.process.kill()
        self.process.wait()
