"""The process that runs a small text encoder. It ends when idle, which gives its memory back.

It is run by path and imports nothing of Ghost's. Each line of input is a request, in JSON, and
gets a line in answer.
"""

from __future__ import annotations

import json
import os
import select
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

MAX_TOKENS = 256
MAX_THREADS = 4


def main(model: str, vocabulary: str, idle_seconds: str, niceness: str) -> None:
    os.nice(int(niceness))
    # Left alone, onnxruntime reports its use to Microsoft.
    os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENBLAS_NUM_THREADS="1")
    import numpy as np
    import onnxruntime
    from tokenizers import Tokenizer, Truncation

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    editable = Tokenizer.from_file(vocabulary)
    editable.padding, editable.truncation = None, Truncation(max_length=MAX_TOKENS)
    tokenizer = editable.compile()

    # One text at a time: 8-bit arithmetic scales by the largest value in a batch, so in company a
    # text's vector would depend on the others.
    def read(text: str) -> Any:
        encoded = tokenizer.encode(text)
        ids = np.array([encoded.ids])
        inputs = {"input_ids": ids, "token_type_ids": ids * 0, "attention_mask": ids * 0 + 1}
        states = session.run(None, inputs)[0][0]
        mean = states.mean(axis=0)
        vector = np.round(mean * (127 / np.abs(mean).max())).astype(np.int8)
        words: list[str] = []
        starts = []
        for place, token in enumerate(encoded.ids[1:-1]):
            piece = tokenizer.id_to_token(token) or ""
            if words and piece.startswith("##"):
                words[-1] += piece[2:]
            else:
                words.append(piece)
                starts.append(place)
        signs: Any = np.packbits(np.add.reduceat(states[1:-1], starts) > 0, axis=1) if words else []
        return vector.tobytes().hex(), words, [row.tobytes().hex() for row in signs], ids.size - 2

    with ThreadPoolExecutor(min(MAX_THREADS, os.cpu_count() or 1)) as pool:
        while select.select([sys.stdin], [], [], float(idle_seconds))[0]:
            if not (line := sys.stdin.buffer.readline()):
                return
            request = json.loads(line)
            answers = (pool.map if request["parallel"] else map)(read, request["texts"])
            print(json.dumps(list(answers)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
