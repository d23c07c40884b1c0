# ruff: noqa: RUF001
import pytest

from cl_bench.encoders.language import is_english

ENGLISH = ["Where is my card?", "I want to close the account", "It’s broken 🙁", "How do I pay?", "refund"]
GERMAN = ["Wo ist meine Karte?", "Ich will das Konto schliessen", "Was kostet das?"]


@pytest.mark.parametrize(
    ("texts", "english"),
    [
        (ENGLISH, True),
        (ENGLISH * 40 + ["At the café"], True),
        ([f"{thing} {end}" for thing in ("Rose", "Tyre", "Clutch") for end in ("repair guide", "care tips")], True),
        (["Stocks Slide Amid Rate Fears", "Printer jam", "VPN error", "Password reset"], True),
        (["Harga beras naik", "Cara merawat mobil", "Tips kebun mawar"], False),
        (["Rem kapot", "Tuin onderhoud tips", "Motor start niet"], False),
        (GERMAN, False),
        (ENGLISH + GERMAN, False),
        (ENGLISH * 9 + ["我的卡在哪里，请帮我查一下"], False),
        (["", "12345"], False),
        ([], False),
    ],
)
def test_only_text_that_is_all_english_counts_as_english(texts, english):
    assert is_english(texts) is english
