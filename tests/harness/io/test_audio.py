import numpy as np
import pytest

import cl_bench
from cl_bench.data import read_sounds
from cl_bench.encoders import spectrogram
from support.samples import write_tone


@pytest.mark.parametrize(
    "form",
    [
        {"rate": 48_000},
        {"rate": 44_100, "channels": 2},
        {"volume": 0.1, "subtype": "FLOAT"},
        {"subtype": "PCM_24"},
    ],
)
def test_rate_channels_and_volume_do_not_change_the_spectrogram(tmp_path, form):
    plain, other = read_sounds([write_tone(tmp_path / "a.wav", 1000), write_tone(tmp_path / "b.wav", 1000, **form)])
    assert other.shape == (1, 32, 32)
    assert np.abs(plain.astype(int) - other).mean() < 2


def test_rounding_errors_decide_no_pixel():
    # Tripling is exact here, and moves the errors of the later steps as another processor does.
    waves = np.random.default_rng(0).integers(-9000, 9000, (400, spectrogram.RATE)).astype(np.float32) / 2**15
    assert all(np.array_equal(spectrogram.spectrogram(wave), spectrogram.spectrogram(3 * wave)) for wave in waves)


def test_low_frequencies_are_at_the_bottom_and_padding_is_black(tmp_path):
    (image,) = read_sounds([write_tone(tmp_path / "a.wav", 1060)])[0]
    assert image[:, 8].argmax() == 31 - int(1060 / 4000 * 32)
    assert image[:, 20:].max() == 0


def test_only_the_first_second_counts_and_silence_is_black(tmp_path):
    files = [write_tone(tmp_path / f"{n}.wav", 500, seconds=n) for n in (1, 30)] + [write_tone(tmp_path / "0.wav", 0)]
    short, long, silent = read_sounds(files)
    assert np.array_equal(short, long)
    assert silent.max() == 0


@pytest.mark.parametrize("length", [0, 20, 44])
def test_an_unreadable_sound_is_named(tmp_path, length):
    path = write_tone(tmp_path / "cut short.wav", 500)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(cl_bench.UsageError, match=r"cut short\.wav"):
        read_sounds([path])


def test_spectrograms_are_cached_by_content(tmp_path, monkeypatch):
    path, reads, read = write_tone(tmp_path / "a.wav", 500), [], spectrogram.read_sound
    monkeypatch.setattr(spectrogram, "read_sound", lambda path, whole: reads.append(path) or read(path))
    first = read_sounds([path])
    assert np.array_equal(read_sounds([path]), first)
    assert len(reads) == 1
    assert not np.array_equal(read_sounds([write_tone(path, 900)]), first)
    for file in (tmp_path / "cache").rglob("*.npz"):
        file.write_bytes(b"damaged")
    assert np.array_equal(read_sounds([write_tone(path, 500)]), first)


def test_real_recordings_give_spectrograms_with_structure(real_data):
    x = read_sounds([real_data / "fsdd/9_theo_13.wav", real_data / "audiomnist-sample/26/4_26_0.wav"])
    assert x.shape == (2, 1, 32, 32)
    assert (x.std((1, 2, 3)) > 20).all()
