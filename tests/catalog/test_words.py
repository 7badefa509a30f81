import pytest

from handsell.catalog.words import has_meaning, words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Crème BRÛLÉE, l'Été", "creme brulee l ete"),
        ("Cre\u0300me", "creme"),
        ("Straße Łódź Søren İstanbul", "strasse lodz soren istanbul"),
        ("Ёлка ΟΔΌΣ", "елка οδοσ"),
        ("ＡＢＣ ﬁne Acme™", "abc fine acme"),
        ("हिन्दी किताब।", "हिन्दी किताब"),
        ("كِتَاب", "كتاب"),
        ("绿茶杯", "绿茶 茶杯 绿 茶 杯"),
        ("iPadケース", "ipad ケー ース"),
        ("ガム", "ガム"),
        ("แมว", "แม มว"),
        ("C++ and C# (Saga #2)", "c++ and c# saga 2"),
        ("see https://a.example/b-c?d=e <b>now</b>&nbsp;ok", "see now ok"),
        ("covers/red-fox.jpg", ""),
        ("\x00\ud800 ?!", ""),
    ],
    ids=ascii,
)
def test_words(text, expected):
    assert words(text) == expected.split()


def test_numbers_codes_initials_and_function_words_mean_nothing():
    assert list(filter(has_meaning, words("The 1984 X200 by J. Orwell 茶"))) == ["orwell", "茶"]
