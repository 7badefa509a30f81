"""From text in any script to words, without case or accents."""

import re
import unicodedata

MAX_CHARACTERS = 4000  # of one value; the rest adds cost and little meaning

_HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
# Thai, Lao, Myanmar, Khmer, kana, Hangul (whose words carry their particles) and Han.
_UNSPACED = f"\u0e00-\u0eff\u1000-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc\uac00-\ud7af{_HAN}"
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # whose vowel signs are not letters to `\w`

_MARKUP = re.compile(r"(?:https?://|www\.|data:\w+/)\S*|</?[a-z][^<>]{0,500}>|&#?\w{2,8};")
_FILE = re.compile(r"\S+\.(?:jpe?g|png|gif|webp|avif|svg|html?|pdf)(?:\?\S*)?|/\S+/\S*")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u064b-\u065f\u00ad]")
_BARRED_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_ASCII_WORD = re.compile(r"[a-z0-9]+(?:\+\+|#(?!\w))?")
_WORD = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W_{_UNSPACED}]|[{_INDIC}])+(?:\+\+|#(?!\w))?)")
_IDEOGRAPH = re.compile(f"[{_HAN}]")
_DIGIT = re.compile(r"\d")

_FUNCTION_WORDS = """
    a about after all also an and any are as at be been before but by can do does for from had has
    have he her him his how i if in into is it its me more my no not of on or our out over she so
    than that the their them then there these they this those through to up was we were what when
    where which while who whose why will with you your de del des du el en et la le les un une
    und der das ein eine"""
STOP_WORDS = frozenset(_FUNCTION_WORDS.split())


def words(text: str) -> list[str]:
    """A script with no spaces gives overlapping pairs of characters, and its ideographs singly."""
    text = text[:MAX_CHARACTERS].casefold()
    if _FILE.fullmatch(text):
        return []
    text = _MARKUP.sub(" ", text)
    if text.isascii():
        return _ASCII_WORD.findall(text)
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text.replace("™", " ")))
    found = []
    for run, word in _WORD.findall(
        unicodedata.normalize("NFC", bare).casefold().translate(_BARRED_LETTERS)
    ):
        if len(run) > 1:
            found += [run[start : start + 2] for start in range(len(run) - 1)]
            found += _IDEOGRAPH.findall(run)
        else:
            found.append(run or word)
    return found


def has_meaning(word: str) -> bool:
    """Numbers, codes, initials and function words can be searched for, but relate no items."""
    if word in STOP_WORDS or len(word) > 40:
        return False
    if len(word) == 1:
        return bool(_IDEOGRAPH.match(word))
    return word.isalpha() or not _DIGIT.search(word)
