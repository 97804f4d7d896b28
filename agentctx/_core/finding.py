"""What a check finds."""

import attrs


@attrs.frozen
class Finding:
    """Something wrong. `code` is a stable word, `repair` says what to do, `repaired` that it is done."""

    code: str
    message: str
    repair: str
    repaired: bool = False
