"""How soon `handsell demo` answers: from a cold start, and on the next run.

    python scripts/bench_demo.py [GOODBOOKS_FOLDER]

The cold run has an empty home, and no compiled kernels or bytecode.
"""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx


def first_answer(folder: Path, arguments: list[str]) -> tuple[float, float]:
    """Seconds until the printed request is answered, and CPU seconds until the demo has ended."""
    places = {
        "HANDSELL_HOME": str(folder),
        "NUMBA_CACHE_DIR": str(folder / "kernels"),
        "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
    }
    command = [str(Path(sys.executable).with_name("handsell")), "demo", "--port=0", *arguments]
    began, cpu_before = time.monotonic(), sum(os.times()[2:4])
    with subprocess.Popen(command, env=os.environ | places, stdout=subprocess.PIPE) as demo:
        try:
            assert demo.stdout
            line = next(line.decode() for line in demo.stdout if b"curl" in line)
            url = re.findall(r'"(http\S+)"', line)[0]
            assert httpx.get(url, headers={"X-API-Key": "demo"}).json()["personalized"]
            seconds = time.monotonic() - began
        finally:
            demo.terminate()
    return seconds, sum(os.times()[2:4]) - cpu_before


def main() -> None:
    arguments = ["--goodbooks", sys.argv[1]] if sys.argv[1:] else []
    with TemporaryDirectory() as folder:
        runs = {name: first_answer(Path(folder), arguments) for name in ("cold", "next")}
    print(f"{'run':6}{'seconds':>9}{'CPU seconds':>13}")
    for name, (seconds, cpu) in runs.items():
        print(f"{name:6}{seconds:9.1f}{cpu:13.1f}")


if __name__ == "__main__":
    main()
