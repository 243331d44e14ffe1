"""mem0's side of recall.py, run in an environment of its own: its task is on stdin.

It stores the raw messages (`infer=False`, so no language model is called) in its default local
Qdrant, and embeds with all-MiniLM-L6-v2, in its own process.
"""

import json
import os
import sys
import tempfile
import time

MODEL = "Xenova/all-MiniLM-L6-v2"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder, ORT_DISABLE_TELEMETRY="1")
        print(json.dumps(measure(folder, *json.load(sys.stdin))))


def measure(folder: str, texts: dict[str, str], queries: list[str], limit: int) -> list[object]:
    import numpy as np
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from mem0 import Memory
    from mem0.embeddings.base import EmbeddingBase
    from tokenizers import Tokenizer, Truncation

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    graph = hf_hub_download(MODEL, "onnx/model_quantized.onnx")
    session = onnxruntime.InferenceSession(graph, options)
    editable = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    editable.padding, editable.truncation = None, Truncation(max_length=256)
    tokenizer = editable.compile()

    class MiniLM(EmbeddingBase):
        def embed(self, text: str, memory_action: object = None) -> list[float]:
            ids = np.array([tokenizer.encode(text).ids])
            inputs = {"input_ids": ids, "token_type_ids": ids * 0, "attention_mask": ids * 0 + 1}
            mean = session.run(None, inputs)[0][0].mean(axis=0)
            return (mean / np.linalg.norm(mean)).tolist()

    unused = {"provider": "openai", "config": {"api_key": "unused"}}
    store = {"path": f"{folder}/qdrant", "embedding_model_dims": 384}
    memory = Memory.from_config(
        {"llm": unused, "embedder": unused, "vector_store": {"provider": "qdrant", "config": store}}
    )
    memory.embedding_model = MiniLM()
    for id, text in texts.items():
        memory.add(text, user_id="user", infer=False, metadata={"message": id})
    results = []
    for query in [queries[0], *queries]:
        start = time.perf_counter()
        found = memory.search(query, top_k=limit, filters={"user_id": "user"})["results"]
        results.append(([hit["metadata"]["message"] for hit in found], time.perf_counter() - start))
    return results[1:]


if __name__ == "__main__":
    main()
