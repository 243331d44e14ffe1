"""The process that holds llama.cpp.

It gets its settings, starts the server, writes its address and key to a file that it keeps locked,
answers, and lives until its parent ends.
"""

from __future__ import annotations

import ctypes
import fcntl
import json
import os
import secrets
import sys
from pathlib import Path
from typing import Any

from ghost.base.in_child import Parent


def _threads(default: int) -> int:
    # More threads than this process may run at once slow llama.cpp down many times over.
    allowed = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        allowed = min(allowed, max(int(quota) // int(period), 1))
    except (OSError, ValueError):
        pass
    return allowed if allowed <= 4 else default


def _start(settings: dict[str, Any], key: str) -> Any:
    if settings["kernels"]:  # the first library to define a function supplies it to later ones
        ctypes.CDLL(settings["kernels"], ctypes.RTLD_GLOBAL)
    import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = settings["model"]
    params.chat_template = settings["template"]
    params.n_ctx = settings["context_window"]
    params.slot_save_path = settings["prefixes"] + os.sep
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [key]
    params.ui = False
    params.offline = True
    params.warmup = False
    # llama.cpp uses any GPU that its build supports. Fitting leaves out layers that have no room.
    has_gpu = any(device["type"].name.endswith("GPU") for device in xllamacpp.get_device_info())
    params.fit_params = has_gpu
    params.verbosity = 1  # errors only: other levels can quote the prompt
    params.n_parallel = 1
    params.n_batch = params.n_ubatch = 256  # a cancelled call stops between batches
    params.cache_ram_mib = settings["earlier_prompts_mib"]
    # Weights are rearranged for the processor as they load; a mapped file would count twice.
    params.load_mode = xllamacpp.llama_load_mode.LLAMA_LOAD_MODE_NONE
    # On a processor, flash attention writes more slowly at these lengths.
    if not has_gpu:
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    threads = _threads(params.cpuparams.n_threads)
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    return xllamacpp.Server(params)


def check(parent: Parent) -> None:
    import xllamacpp  # noqa: F401

    parent.answer("ready")


def main(parent: Parent) -> None:
    parent.follow()
    settings = parent.request()
    os.umask(0o077)
    with Path(settings["address_file"]).open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.truncate(0)
        key = secrets.token_urlsafe(32)
        server = _start(settings, key)
        json.dump({"url": server.listening_address, "key": key}, file)
        file.flush()
        parent.answer("ready")
        parent.receive()  # nothing more is sent, so this ends the process when the parent hangs up
