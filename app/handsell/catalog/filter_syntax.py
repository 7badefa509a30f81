"""From a filter's text to a tree. Nothing here depends on a catalogue."""

import math
import re
from datetime import datetime
from functools import cache, lru_cache
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from handsell.errors import BadInput
from handsell.items import composed

MAX_LENGTH = 2000
MAX_DEPTH = 20
SECONDS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_557_600}

GRAMMAR = r"""
?either: both ("or"i both)*
?both: unit ("and"i unit)*
?unit: "not"i unit                          -> negated
     | "(" either ")"
     | field                                -> flag
     | field OPERATOR value                 -> compared
     | field OPERATOR DURATION              -> aged
     | field "(" field ")" OPERATOR DURATION -> aged_by
     | field "in"i values                   -> among
     | field "not"i "in"i values            -> not_among
     | field "has"i value                   -> has
     | field "has"i "any"i values           -> has_any
     | field "has"i "all"i values           -> has_all
     | field "is"i _missing                 -> missing
     | field "is"i "not"i _missing          -> present
_missing: "missing"i | "null"i

values: "(" value ("," value)* ")" | "[" value ("," value)* "]" | context
?value: TEXT                                -> text
      | [SIGN] NUMBER                       -> number
      | (TRUE | FALSE)                      -> boolean
      | DATE                                -> date
      | NOW [SIGN DURATION]                 -> now
      | (field | context) ["*" NUMBER] [SIGN (NUMBER | DURATION)] -> reckoned
context: ITEM field
field: NAME | QUOTED_NAME

OPERATOR: "==" | "!=" | "<=" | ">=" | "<" | ">" | "="
SIGN: "+" | "-"
TRUE: "true"i
FALSE: "false"i
NOW: "now"i
ITEM.1: "item."
DATE.2: /\d{4}-\d\d-\d\d(T[\d:.]+(Z|[+-][\d:]+)?)?/
DURATION.1: /\d+(\.\d+)?\s*(minutes?|hours?|days?|weeks?|years?|[mhdwy])\b/
NUMBER: /(\d+\.?\d*|\.\d+)(e[+-]?\d+)?/i
NAME: /[^\W\d][\w\u0300-\u036f\u3099\u309a]*/
QUOTED_NAME: /`[^`]+`/
TEXT: /"(\\.|[^"\\])*"|'(\\.|[^'\\])*'/s
%ignore /\s+/
"""


class Field(NamedTuple):
    """Stands for field × factor + offset, of each item or else of the context's items."""

    name: str
    position: int
    of_context: bool = False
    factor: float = 1
    offset: float = 0


class Literal(NamedTuple):
    value: str | float | bool
    position: int


class Now(NamedTuple):
    offset: float
    position: int


Value = Field | Literal | Now


class Test(NamedTuple):
    """Holds if the field relates so to any of the values."""

    field: Field
    relation: str  # ==, <, <=, >, >=, has or missing
    values: tuple[Value, ...] = ()


class Joined(NamedTuple):
    needs_all: bool
    parts: "tuple[Node, ...]"


class Negated(NamedTuple):
    part: "Node"


Node = Test | Joined | Negated


class Filter(NamedTuple):
    tree: Node
    context_fields: tuple[str, ...]


def mistake(message: str, position: int) -> BadInput:
    return BadInput(f"{message} (at character {position + 1})", field="filter", position=position)


@lru_cache(1024)
def parse(text: str) -> Filter:
    if len(text) > MAX_LENGTH:
        raise mistake(f"A filter has at most {MAX_LENGTH:,} characters.", MAX_LENGTH)
    if odd := re.search("[\x00\ud800-\udfff]", text):
        raise mistake("A filter cannot hold this character.", odd.start())
    parser = _parser().parse_interactive(text)
    brackets = negations = 0
    try:
        for token in parser.iter_parse():
            brackets += (token.type == "LPAR") - (token.type == "RPAR")
            negations = negations + 1 if token.type == "NOT" else 0
            if max(brackets, negations) > MAX_DEPTH:
                raise mistake(f"A filter has at most {MAX_DEPTH} levels.", _place(token))
        tree: Any = parser.feed_eof()
    except UnexpectedCharacters as error:
        place = error.pos_in_stream or 0
        problem = _STRAYS.get(text[place], f"`{text[place]}` has no meaning here.")
        raise mistake(problem, place) from None
    except UnexpectedToken as error:
        ended = error.token.type == "$END"
        found = "the filter ends" if ended else f"found `{error.token}`"
        place = len(text) if ended else _place(error.token)
        raise mistake(f"Expected {_described(parser.accepts())}, but {found}.", place) from None
    return Filter(tree, tuple(sorted(_context_fields(tree))))


_STRAYS = dict.fromkeys("\"'`", "This quote is never closed.") | {
    "&": "Write `and` for `&`.",
    "|": "Write `or` for `|`.",
    "!": "Write `not` for `!`.",
}
_EXPECTED = {
    "TEXT": "a value",
    "NAME": "a field",
    "OPERATOR": "a comparison, `in`, `has` or `is`",
    "AND": "`and` or `or`",
    "IN": "`in`",
    "LSQB": "a list in brackets",
    "MISSING": "`missing`",
    "NUMBER": "a number",
    "DURATION": "a duration such as `30 days`",
}


def _described(accepted: set[str]) -> str:
    wanted = [words for name, words in _EXPECTED.items() if name in accepted][:1]
    closers = [sign for name, sign in [("RPAR", "`)`"), ("RSQB", "`]`")] if name in accepted]
    return ", or ".join(wanted + closers) or _EXPECTED["AND"]


def _context_fields(node: Node) -> set[str]:
    match node:
        case Negated(part):
            return _context_fields(part)
        case Joined(_, parts):
            return set().union(*map(_context_fields, parts))
    return {value.name for value in node.values if isinstance(value, Field) and value.of_context}


@cache
def _parser() -> Lark:
    return Lark(GRAMMAR, start="either", parser="lalr", transformer=_Builder())


def _place(token: Token) -> int:
    return token.start_pos or 0


def _amount(sign: Token | None, token: Token | None) -> float:
    if token is None:
        return 0
    if token.type == "DURATION":
        number, unit = re.findall(r"([\d.]+)\s*(\w)", token)[0]
        amount = float(number) * SECONDS[unit]
    else:
        amount = float(token)
    if not math.isfinite(amount):
        raise mistake("This number is too large.", _place(token))
    return -amount if sign == "-" else amount


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    """A method for each rule of the grammar."""

    def either(self, *parts: Node) -> Node:
        return Joined(False, parts)

    def both(self, *parts: Node) -> Node:
        return Joined(True, parts)

    def negated(self, part: Node) -> Node:
        return part.part if isinstance(part, Negated) else Negated(part)

    def flag(self, field: Field) -> Node:
        return Test(field, "==", (Literal(True, field.position),))

    def compared(self, field: Field, operator: str, value: Value) -> Node:
        test = Test(field, "==" if operator in ("=", "!=") else str(operator), (value,))
        return Negated(test) if operator == "!=" else test

    def aged(self, word: Field, operator: Token, duration: Token) -> Node:
        return self.aged_by(word, Field("published_at", word.position), operator, duration)

    def aged_by(self, word: Field, field: Field, operator: Token, duration: Token) -> Node:
        if word.name.lower() != "age":
            example = "`age < 30 days` or `age(restocked_at) < 2 weeks`"
            raise mistake(f"A duration is compared with an age, as in {example}.", word.position)
        mirrored = operator.translate(str.maketrans("<>", "><"))
        return self.compared(field, mirrored, Now(-_amount(None, duration), _place(duration)))

    def among(self, field: Field, values: tuple[Value, ...]) -> Node:
        return Test(field, "==", values)

    def not_among(self, field: Field, values: tuple[Value, ...]) -> Node:
        return Negated(self.among(field, values))

    def has(self, field: Field, value: Value) -> Node:
        return self.has_any(field, (value,))

    def has_any(self, field: Field, values: tuple[Value, ...]) -> Node:
        return Test(field, "has", values)

    def has_all(self, field: Field, values: tuple[Value, ...]) -> Node:
        for value in values:
            if isinstance(value, Field):
                raise mistake("`has all` takes a list of texts.", value.position)
        return self.both(*(self.has(field, value) for value in values))

    def missing(self, field: Field) -> Node:
        return Test(field, "missing")

    def present(self, field: Field) -> Node:
        return Negated(self.missing(field))

    def values(self, *values: Value) -> tuple[Value, ...]:
        return values

    def text(self, token: Token) -> Value:
        return Literal(re.sub(r"\\(.)", r"\1", token[1:-1], flags=re.DOTALL), _place(token))

    def number(self, sign: Token | None, token: Token) -> Value:
        return Literal(_amount(sign, token), _place(sign or token))

    def boolean(self, token: Token) -> Value:
        return Literal(token.type == "TRUE", _place(token))

    def date(self, token: Token) -> Value:
        try:
            datetime.fromisoformat(token)
        except ValueError:
            raise mistake(f"There is no such date as {token}.", _place(token)) from None
        return Literal(str(token), _place(token))

    def now(self, token: Token, sign: Token | None, duration: Token | None) -> Value:
        return Now(_amount(sign, duration), _place(token))

    def reckoned(self, field: Field, factor: Token | None, sign: Token, offset: Token) -> Value:
        return field._replace(
            factor=_amount(None, factor) if factor else 1, offset=_amount(sign, offset)
        )

    def context(self, _: Token, field: Field) -> Field:
        return field._replace(of_context=True)

    def field(self, token: Token) -> Field:
        return Field(composed(token.strip("`")), _place(token))
