"""What Hugging Face's libraries make of the examples' inputs. peers.py calls these."""

import json
import sys


def tokenize(path, texts):
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_file(path)
    encodings = tokenizer.encode_batch(texts, add_special_tokens=False)
    return [[each.ids, tokenizer.decode(each.ids)] for each in encodings]


def prepare_embedding(texts, length):
    """MiniLM's file, and its inputs for the texts."""
    import transformers

    from tools.support.published import MODELS, obtain

    tokenizer = transformers.AutoTokenizer.from_pretrained(MODELS["minilm"].repository)
    inputs = tokenizer(texts, padding="max_length", max_length=length, truncation=True)
    return str(obtain("minilm")), dict(inputs)


def chat(messages, most_tokens):
    import transformers

    from tools.support.language_models import checkpoint, torch_model

    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint("smollm2"))
    model, history = torch_model("smollm2"), []
    for message in messages:
        history.append({"role": "user", "content": message})
        inputs = tokenizer.apply_chat_template(
            history, add_generation_prompt=True, return_tensors="pt"
        )
        [tokens] = model.generate(**inputs, do_sample=False, max_new_tokens=most_tokens)
        answer = tokenizer.decode(tokens[inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        history.append({"role": "assistant", "content": answer})
    return [entry["content"] for entry in history[1::2]]


def transcribe(samples):
    """The spectrogram and the text."""
    import transformers

    from tools.support.language_models import download
    from tools.support.whisper import REPOSITORY

    folder = download(REPOSITORY)
    processor = transformers.WhisperProcessor.from_pretrained(folder)
    features = processor(samples, sampling_rate=16000, return_tensors="pt").input_features
    [tokens] = transformers.WhisperForConditionalGeneration.from_pretrained(folder).generate(
        features
    )
    return features.flatten().tolist(), processor.decode(tokens, skip_special_tokens=True).strip()


if __name__ == "__main__":
    function, *arguments = json.load(sys.stdin)
    print(json.dumps(globals()[function](*arguments)))
