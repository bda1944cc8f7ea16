"""Which inputs get a pretrained model by default."""

import pytest

from trainer.data.pretrained.suitability import are_photos, is_english, is_language

ENGLISH = [
    "I lost my card, and the new one has not come yet.",
    "Great food!",
    "How long will this refund take to arrive?",
]
OTHERS = {
    "German": [
        "Das Essen war kalt, und der Kellner war in Eile.",
        "Was für ein schöner Abend in diesem kleinen Lokal!",
    ],
    "Dutch": ["Het eten was koud en de bediening is in de war of moe.", "We komen zeker terug, want het was heerlijk."],
    "Spanish": ["He llegado a casa y la comida no estaba caliente.", "Volveremos a comer en este sitio muy pronto."],
    "Chinese": ["送餐很快，味道也不错", "等了两个小时，菜都凉了"],
    "Russian": ["Еда была холодная, официант очень спешил."],
}


def test_english_is_told_from_other_languages():
    assert is_language(ENGLISH, alone=False)
    assert is_english(ENGLISH)
    for texts in OTHERS.values():
        assert is_language(texts, alone=True)
        assert not is_english(texts)
    assert not is_english(ENGLISH * 3 + OTHERS["Chinese"])
    assert not is_english(ENGLISH + OTHERS["German"] + OTHERS["Spanish"]), "mixed texts need a multilingual model"


@pytest.mark.parametrize(
    "texts",
    [
        [],
        ["ACGTTGCAAGGCTTAACG", "TTGACCGTAGGCATCAAT"],
        ["M K T A Y I A K Q R Q I S F V K"],
        ["E102 E771 E013 E102 E544"],
        ["https://example.org/shop/item?id=7"],
        ["ACGTTG CGTTGC GTTGCA TTGCAA"],
        ["Ala Gly Ser Leu Val Thr Pro Lys"] * 100,
        ["page_view add_to_cart begin_checkout purchase"],
        ["Smith", "van Dijk"],
    ],
)
def test_codes_and_names_are_no_language(texts):
    assert not is_language(texts, alone=True)


def test_short_labels_count_only_where_they_are_all_there_is():
    names = ["Braund, Mr. Owen Harris", "Heikkinen, Miss. Laina"]
    assert is_language(names, alone=True)
    assert not is_language(names, alone=False)


def test_digits_and_glyphs_are_no_photos():
    shapes = [(28, 28, 1), (64, 64, 1), (16, 16, 3), (32, 32, 3), (224, 224, 1)]
    assert list(map(are_photos, shapes)) == [False, False, False, True, True]
