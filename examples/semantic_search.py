"""Embed sentences with MiniLM, store them in Parquet, drop near-duplicates, and search the rest.

It downloads the ONNX export of sentence-transformers/all-MiniLM-L6-v2 from huggingface.co.
"""

import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import arrowtensor as at

MODEL = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "Knead the dough, then let it rise for an hour.",
    "The night train to Vienna leaves from platform nine.",
    "Restart the router if the connection keeps dropping.",
    "Knead the dough and then let it rise for one hour.",
    "Tomatoes need full sun and steady watering.",
    "The central bank left interest rates unchanged.",
    "If the connection keeps dropping, restart the router.",
    "A sprained ankle heals faster with rest and ice.",
]


def load_embedder():
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))

    def embed(texts):
        encoded = tokenizer.encode_batch(list(texts))  # padded to one length
        ids = np.array([each.ids for each in encoded], np.int64)
        mask = np.array([each.attention_mask for each in encoded], np.int64)
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        tokens = model.run(None, inputs)[0]
        return np.sum(tokens, axis=1, where=mask[:, :, None] > 0)

    return embed


def main(folder):
    embed = load_embedder()
    texts = at.Table({"text": SENTENCES}).lazy()
    vectors = at.map_batches(embed, texts["text"], dtype=at.float32, shape=(384,), batch_size=4)
    at.write_parquet(texts.with_columns(embedding=at.normalize(vectors)), folder / "docs.parquet")

    docs = at.scan_parquet(folder / "docs.parquet")
    x = docs["embedding"]
    # A row is a near-duplicate if it is very like an earlier one. This compares every pair.
    repeats = at.any(at.tril(x @ x.T, k=-1) > 0.9, axis=1).collect()
    print("Dropped:", *docs.filter(repeats)["text"].tolist(), sep="\n  ")
    docs = docs.filter(~repeats)

    for question in ("my internet is not working", "how do I bake bread?"):
        query = at.normalize(embed([question]))[0]
        best = at.top_k(docs["embedding"] @ query, 1)
        text, score = at.collect(docs["text"][best.indices], best.values)
        print(f"{question} -> {text[0].item()} ({score[0]:.2f})")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
