"""What may be one person's own, and so is never stored in a model."""

import re

CROWD = 5  # people; what fewer have in common could single one of them out
# An e-mail address, or seven digits or more, as a telephone, card or account has.
PERSONAL = re.compile(r"[^\s@]{1,64}@[\w-]+\.[\w.-]+|(?<![\d.])\d(?:[ ()-]{0,2}\d){6,}")
RANGE_OR_DAY = re.compile(r"\d*00 ?- ?\d*(00|99)|(19|20)\d\d-(\d\d-\d\d( \d\d)?|(19|20)\d\d)")
PERSON = "subject|patient|participant|user|customer|client|person|employee|student|member"
NAMES_PEOPLE = re.compile(
    rf"(?i)(({PERSON})[\W_]?(id|no|nr|number|code|name)?|(first|last|full|sur)?[\W_]?name)"
)


def redacted(text: str) -> str:
    """The text without its e-mail addresses and long numbers.

    >>> redacted("card 4111 1111 1111 1111, since 2024-01-31, ann@mail.example")
    'card …, since 2024-01-31, …'
    """
    return PERSONAL.sub(lambda found: found[0] if RANGE_OR_DAY.fullmatch(found[0]) else "…", text)


def is_personal(text: str) -> bool:
    return redacted(text) != text
