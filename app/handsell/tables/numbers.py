"""Numbers as people write them: 1,234.5 or 1.234,5 or 1 234,5, with a currency or in brackets."""

import re
import unicodedata

PLAIN = r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
CURRENCY = "USD|EUR|GBP|CAD|AUD|NZD|CHF|JPY|INR|SEK|NOK|DKK|PLN|BRL"

_SIGNED = re.compile(
    r"(?P<before>[-+(]?)(?P<digits>[\d., ']+?)(?P<power>[eE][-+]?\d+)?(?P<after>[-)]?)"
)
_FORMS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([, ']\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([. ']\d{3})+)(,\d*)?"),
}
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}


def readings(text: str) -> dict[str, float]:
    """The number under each decimal mark that makes it one."""
    text = re.sub(CURRENCY, "", unicodedata.normalize("NFKC", text)).replace("−", "-")
    bare = "".join(c for c in text if c != "%" and unicodedata.category(c) != "Sc")
    found = _SIGNED.fullmatch(bare.strip())
    if not found or (sign := _SIGNS.get(found["before"] + found["after"])) is None:
        return {}
    digits = found["digits"].strip()
    return {
        mark: float(
            sign + re.sub(rf"[^\d{mark}]", "", digits).replace(",", ".") + (found["power"] or "")
        )
        for mark, form in _FORMS.items()
        if form.fullmatch(digits) and digits.strip(".,")
    }
