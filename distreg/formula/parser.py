"""R's grammar of expressions, by precedence climbing."""

from dataclasses import replace

from distreg.errors import DistregError, LimitError
from distreg.formula.expr import Binary, Call, Expr, Literal, Name, Span, Unary, error_at
from distreg.formula.tokens import BINARY, COMPARISONS, UNARY, Token, tokenize
from distreg.limits import MAX_NESTING


def parse_expression(text: str) -> Expr:
    """Read one R expression. Nothing in it is run.

    Examples
    --------
    >>> parse_expression("-x^2").op
    '-'
    """
    parser = _Parser(text)
    expr = parser.expression(0)
    if parser.next.kind != "end":
        raise parser.unexpected()
    return expr


class _Parser:
    def __init__(self, text: str) -> None:
        self.tokens = tokenize(text)
        self.text = text
        self.at = 0
        self.depth = 0

    @property
    def next(self) -> Token:
        return self.tokens[self.at]

    def take(self) -> Token:
        self.at += 1
        return self.tokens[self.at - 1]

    def since(self, first: Token) -> Span:
        return Span(self.text, first.span.start, self.tokens[self.at - 1].span.end)

    def expression(self, least: int) -> Expr:
        """Read operands joined by operators that bind at least as tightly as `least`."""
        first = self.next
        if self.depth > MAX_NESTING:
            message = f"The expression is nested more than {MAX_NESTING} levels deep, which is the limit."
            raise error_at(first.span, message, LimitError)
        self.depth += 1
        left, previous = self.operand(), ""
        while BINARY.get(op := self.next.kind, -1) >= least:
            if op in COMPARISONS and previous in COMPARISONS:
                raise error_at(self.next.span, "Comparisons cannot be chained: write a < x & x < b.")
            self.take()
            right = self.expression(BINARY[op] + (op != "^"))
            left, previous = Binary(op, left, right, span=self.since(first)), op
        self.depth -= 1
        return left

    def operand(self) -> Expr:
        token = self.next
        if token.kind not in ("literal", "name", "(", *UNARY):
            raise self.missing_operand()
        self.take()
        if token.kind == "literal":
            return Literal(token.value, span=token.span)
        if token.kind == "name":
            return self.call(token) if self.next.kind == "(" else Name(str(token.value), span=token.span)
        if token.kind == "(":
            inner = self.expression(0)
            self.close(token)
            return replace(inner, bracketed=True)
        operand = self.expression(UNARY[token.kind] + 1)
        return Unary(token.kind, operand, span=self.since(token))

    def call(self, name: Token) -> Call:
        opening = self.take()
        args: list[Expr] = []
        kwargs: dict[str, Expr] = {}
        while self.next.kind != ")" or args or kwargs:
            key = self.next
            if isinstance(key.value, str) and key.value and self.tokens[self.at + 1].kind == "=":
                if key.value in kwargs:
                    raise error_at(key.span, f"The argument {key.value!r} is given twice. Remove one.")
                self.at += 2
                kwargs[key.value] = self.expression(0)
            else:
                args.append(self.expression(0))
            if self.next.kind != ",":
                break
            self.take()
        self.close(opening)
        return Call(str(name.value), tuple(args), kwargs, span=self.since(name))

    def close(self, opening: Token) -> None:
        if self.next.kind == "end":
            raise error_at(opening.span, "This bracket is never closed. Add a ')'.")
        if self.next.kind != ")":
            raise self.unexpected()
        self.take()

    def missing_operand(self) -> DistregError:
        if self.next.kind != "end":
            found = _written(self.next)
            return error_at(self.next.span, f"Expected a name, a number or '(' before {found!r}.")
        if self.at == 0:
            return error_at(self.next.span, "The text is empty.")
        last = self.tokens[self.at - 1]
        remedy = "Write '~ 1' for an intercept alone." if last.kind == "~" else "Finish it, or remove that."
        return error_at(last.span, f"The text ends after {_written(last)!r}. {remedy}")

    def unexpected(self) -> DistregError:
        token, before = self.next, self.tokens[self.at - 1]
        match token.kind:
            case ")":
                remedy = "It closes no bracket: remove it, or add a '('."
            case ",":
                remedy = "Join terms with '+', and pass each formula to bf() as a string of its own."
            case "=":
                remedy = "Write '~' in a formula and '==' in a comparison."
            case "name" if before.kind in ("name", "literal"):
                both = self.text[before.span.start : token.span.end]
                remedy = "Put an operator such as '+' before it"
                plain = len(both) < 60 and both.isprintable() and not set(both) & set("`\"'")
                remedy += f", or write `{both}` if that is one name." if plain else "."
            case _:
                remedy = "Put an operator such as '+' before it."
        return error_at(token.span, f"Unexpected {_written(token)!r}. {remedy}")


def _written(token: Token) -> str:
    return token.span.source[token.span.start : token.span.end][:60]
