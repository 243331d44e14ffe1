"""Time `ghost hook` against a bare start of the same Python. The bound is 4 times.

    python bench/hook.py [--rounds 30]

Each round runs every case once, so that a busy machine slows all alike. Figures are medians.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BOUND = 4
CODE = "".join(f"    total_{n} = price.of(item_{n}) * 2\n" for n in range(30))
CASES = {
    "prompt": {"hook_event_name": "UserPromptSubmit", "prompt": "Add a total to the cart."},
    "read, 300 KB": {"tool_input": {"file_path": "cart.py"}, "tool_response": CODE * 270},
    "command": {"tool_input": {"command": "git checkout main && pytest -q"}},
    "edit": {"tool_input": {"file_path": "cart.py", "old_string": "pass", "new_string": CODE}},
    "command with a secret": {"tool_input": {"command": "API_TOKEN=a1b2c3d4e5 make deploy"}},
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=30)
    rounds = parser.parse_args().rounds
    hook = [str(Path(sys.executable).with_name("ghost")), "hook"]
    times: dict[str, list[float]] = {name: [] for name in ("bare Python", *CASES)}
    with tempfile.TemporaryDirectory() as home:
        env = {**os.environ, "XDG_STATE_HOME": home}
        env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled
        for _ in range(rounds):
            for name, taken in times.items():
                event = {"session_id": "a", "cwd": home, "hook_event_name": "PostToolUse"}
                sent = json.dumps(event | CASES.get(name, {})).encode()
                command = hook if name in CASES else [sys.executable, "-c", "pass"]
                start = time.perf_counter()
                done = subprocess.run(command, input=sent, env=env, capture_output=True, check=True)
                taken.append(time.perf_counter() - start)
                assert not done.stderr, done.stderr
    medians = {name: statistics.median(taken) for name, taken in times.items()}
    bare = medians["bare Python"]
    for name, seconds in medians.items():
        print(f"{name:24}{seconds * 1000:6.1f} ms {seconds / bare:5.1f}x")
    return int(max(medians.values()) > BOUND * bare)


if __name__ == "__main__":
    sys.exit(main())
