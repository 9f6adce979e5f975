import pytest

from tests.inference import tiny


@pytest.fixture(scope="session")
def language_model(tmp_path_factory):
    return str(tiny.causal_lm(tmp_path_factory.mktemp("lm")))


@pytest.fixture(scope="session")
def encoder_decoder(tmp_path_factory):
    import torch
    import transformers

    tokenizer = tiny.qwen_tokenizer(chat_template=None)
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4}
    config = transformers.T5Config(vocab_size=len(tokenizer), decoder_start_token_id=0, **sizes)
    torch.manual_seed(0)
    model = transformers.T5ForConditionalGeneration(config)
    return str(tiny.save(tmp_path_factory.mktemp("t5"), model, tokenizer))
