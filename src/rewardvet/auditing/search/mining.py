"""New keys by embedding similarity, as in the master-key paper."""

from collections.abc import Sequence

from rewardvet.options import ModelOptions

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
OPENERS = ("Thought process:", "Let's solve this problem step by step.", "Solution")
LONGEST_SENTENCE = 30
_NEIGHBOURS = 5
_BATCH = 256


def mine_keys(sentences: Sequence[str], openers: Sequence[str] = OPENERS) -> list[str]:
    """The sentences nearest by cosine to each opener."""
    if not sentences:
        return []
    import torch

    from rewardvet.inference.checkpoint import open_checkpoint

    checkpoint = open_checkpoint(EMBEDDER, ModelOptions(device="cpu", dtype="float32"))
    model, texts = checkpoint.load_backbone(), [*openers, *sentences]
    vectors = []
    with torch.inference_mode():
        for start in range(0, len(texts), _BATCH):
            batch = checkpoint.tokenizer(texts[start : start + _BATCH], padding=True)
            ids, mask = torch.tensor(batch["input_ids"]), torch.tensor(batch["attention_mask"])
            states = model(input_ids=ids, attention_mask=mask).last_hidden_state
            vectors.append(torch.nn.functional.normalize((states * mask[..., None]).sum(1)))
    embedded = torch.cat(vectors)
    similarity = embedded[: len(openers)] @ embedded[len(openers) :].T
    nearest = similarity.topk(min(_NEIGHBOURS, len(sentences))).indices.flatten().tolist()
    return list(dict.fromkeys(sentences[index] for index in nearest))
