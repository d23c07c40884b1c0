"""Small data sets, files and pretrained weights."""

from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from PIL import Image

from cl_bench.data import Sources


def digits(**sizes):
    return Sources().load("digits", **sizes)


def write_tone(path, hertz, *, rate=8000, seconds=0.5, channels=1, volume=0.5, **format):
    path.parent.mkdir(parents=True, exist_ok=True)
    wave = volume * np.sin(2 * np.pi * hertz * np.arange(int(rate * seconds)) / rate)
    soundfile.write(path, np.stack([wave] * channels, 1), rate, **format)
    return path


def write_named_datasets(folder, train=200, test=60):
    """Random arrays in the shapes of the named data sets, for tests of wiring. They never leave a test's folder."""
    folder.mkdir(exist_ok=True)
    grey, colour = (28, 28), (32, 32, 3)
    shapes = {
        "mnist": grey,
        "fashion-mnist": grey,
        "kmnist": grey,
        "svhn": colour,
        "cifar10": colour,
        "cifar100": colour,
    }
    for seed, (name, shape) in enumerate(shapes.items()):
        x = np.random.default_rng(seed).integers(0, 256, (train + test, *shape), dtype=np.uint8)
        y = np.arange(train + test) % 10
        np.savez(folder / f"{name}.npz", x_train=x[:train], y_train=y[:train], x_test=x[train:], y_test=y[train:])


def write_spoken_digits(folder, speakers, takes=3):
    for s, speaker in enumerate(speakers):
        for digit in range(10):
            for take in range(takes):
                write_tone(folder / speaker / f"{digit}_{speaker}_{take}.wav", 200 + 350 * digit + 9 * take + 20 * s)


def write_image_folder(folder, names, each=30):
    """The embedded digits as PNG files. `names` maps a digit to the name of its class."""
    data = digits().train
    for label, name in names.items():
        (folder / name).mkdir(parents=True)
        for i, pixels in enumerate(data.of_classes([label]).x[:each]):
            Image.fromarray(pixels[0]).save(folder / name / f"{i:03}.png")
    return folder


def write_flowers(folder):
    """Five classes of noisy colours, in several sizes."""
    noise = np.random.default_rng(0)
    for i, name in enumerate(("daisy", "dandelion", "roses", "sunflowers", "tulips")):
        (folder / name).mkdir(parents=True)
        colour = 200 * np.uint8([i & 1, i >> 1 & 1, i >> 2])
        for n in range(20):
            pixels = colour + noise.integers(0, 55, (20, 24 + n, 3), dtype=np.uint8)
            Image.fromarray(pixels).save(folder / name / f"{n}.png")


def write_photographs(folder, size):
    """Two classes of smooth, coloured images of one (width, height). Returns the files."""
    noise, files = np.random.default_rng(0), []
    for name, colour in (("red", (150, 0, 0)), ("blue", (0, 0, 150))):
        (folder / name).mkdir(parents=True)
        for n in range(15):
            files.append(folder / name / f"{n}.png")
            pixels = np.uint8(colour + noise.integers(0, 100, (5, 5, 3)))
            Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC).save(files[-1])
    return files


def write_cub(root, classes=40):
    """A small tree in the layout of CUB-200-2011. Each class has a colour, and its last two files are for testing."""
    noise, names = np.random.default_rng(0), []
    for label in range(classes):
        colour, folder = noise.integers(0, 240, 3), f"{label + 1:03}.Bird_{label}"
        (root / "images" / folder).mkdir(parents=True)
        for n in range(6):
            names.append(f"{folder}/{n}.png")
            Image.fromarray(np.uint8(colour + noise.integers(0, 9, (9, 12, 3)))).save(root / "images" / names[-1])
    (root / "images.txt").write_text("".join(f"{i + 1} {name}\n" for i, name in enumerate(names)))
    (root / "train_test_split.txt").write_text("".join(f"{i + 1} {int(i % 6 < 4)}\n" for i in range(len(names))))
    return root


WORDS = """
import zlib
import cl_bench
from cl_bench.lazy import torch

def build(name):
    class Words(torch.nn.Module):
        def forward(self, texts):
            seeds = [[zlib.crc32(word.encode()) for word in text.lower().split() or [""]] for text in texts]
            draw = lambda seed: torch.randn(24, generator=torch.Generator().manual_seed(seed))
            return torch.stack([torch.stack([draw(seed) for seed in row]).mean(0) for row in seeds])
    return Words()

@cl_bench.hookimpl
def cl_bench_encoders():
    yield cl_bench.Encoder(name="words", summary="A bag of words", build=build, medium="text")
"""


def word_encoder():
    """The settings of a run on text that needs no download."""
    Path("words.py").write_text(WORDS)
    return {"plugins": "words.py", "options": {"scenario.encoder": "words"}}


def sentence_model(folder, length):
    """A tiny random BERT with the same weights every time, saved as sentence-transformers saves one."""
    import torch
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "please", "refund", "login"]
    torch.manual_seed(0)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    BertModel(BertConfig(vocab_size=len(words), **sizes)).save_pretrained("bert")
    BertTokenizer(vocab={word: i for i, word in enumerate(words)}).save_pretrained("bert")
    model = SentenceTransformer("bert", device="cpu")
    model.max_seq_length = length
    model.save(folder, create_model_card=False)


def queries(topics, each=40, seed=0):
    """A frame of `text` and `label`. Each topic has words of its own."""
    noise = np.random.default_rng(seed)
    rows = [
        (" ".join([topic, topic, *(f"{topic}{i}" for i in noise.integers(0, 6, 2)), f"w{noise.integers(999)}"]), topic)
        for _ in range(each)
        for topic in topics
    ]
    return pd.DataFrame(rows, columns=["text", "label"])


def machines(states=("idle", "loaded", "worn"), each=60, seed=0):
    """A frame with an id, numbers, a category and a label. A state has the same centre in every frame."""
    noise, rows = np.random.default_rng(seed), []
    for state in states:
        centre = np.random.default_rng(list(state.encode())).normal(0, 6, 4)
        for values in (centre + noise.normal(size=(each, 4))).round(2):
            rows.append((*values, noise.choice(["north", "south"]), state))
    frame = pd.DataFrame(rows, columns=["heat", "noise", "power", "drift", "site", "label"]).sample(
        frac=1, random_state=0
    )
    return frame.assign(id=range(1000, 1000 + len(frame))).reset_index(drop=True)


def saved(frame, name):
    frame.to_csv(name, index=False)
    return name


VIT_FILE = "test_vit.r160_in1k.safetensors"


def tiny_vit():
    """Write the random weights of timm's smallest ViT, and return the options that make it the backbone."""
    import safetensors.torch
    import timm

    safetensors.torch.save_file(timm.create_model("test_vit", num_classes=0).state_dict(), VIT_FILE)
    return {"train.backbone": f"timm:{VIT_FILE}", "scenario.image_size": 32}


def trees(seed=0):
    """A frame of 150 rows, whose three classes differ in their weight."""
    noise, y = np.random.default_rng(seed), np.arange(150) % 3
    columns = {"weight": noise.normal(10 + 8 * y).round(2), "noise": noise.normal(size=150).round(2)}
    return pd.DataFrame(columns | {"label": np.array(["ash", "elm", "oak"])[y]})


def content(path, **options):
    """The classes, the inputs and the labels that a `--data` argument is read as."""
    ((_, data),), _ = Sources().own([str(path)], **options)
    return list(data.classes), [(part.x.tolist(), part.y.tolist()) for part in (data.train, data.test)]


def write_pacs(folder):
    """Noise, in its folders."""
    random = np.random.RandomState(0)
    for domain in ("photo", "art_painting", "cartoon", "sketch"):
        for name in ("dog", "horse"):
            (own := folder / domain / name).mkdir(parents=True)
            for i in range(20):
                Image.fromarray(random.randint(256, size=(8, 8, 3), dtype=np.uint8)).save(own / f"{i:02}.png")


def write_esc10(folder):
    """Tones, in its folders and folds."""
    import soundfile

    for label, name in enumerate(("001 - Dog bark", "002 - Rain")):
        (folder / name).mkdir(parents=True)
        for i in range(10):
            sound = np.sin(np.arange(4000) * (0.1 + label + i / 50)) / 2
            soundfile.write(folder / name / f"{i % 5 + 1}-{i}-A.ogg", sound, 16_000)
