"""Putting markup, style, script and data into one file."""

import base64
import hashlib
import json
from importlib.resources import files
from string import Template

MARK = b'<meta name="generator" content="agentctx">'


def render(content: object) -> bytes:
    """The page. Stored text is only in a block of JSON, which the script shows as text nodes."""
    page, style, script = (
        files("agentctx.export").joinpath(f"page.{suffix}").read_text("utf-8")
        for suffix in ("html", "css", "js")
    )
    policy = (
        f"default-src 'none'; style-src {_source(style)}; script-src {_source(script)}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    # With no "<", nothing can end the block or open a comment in it.
    data = json.dumps(content, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    whole = Template(page).substitute(
        mark=MARK.decode(), policy=policy, style=style, script=script, data=data
    )
    return whole.encode(errors="backslashreplace")  # A lone surrogate becomes its JSON escape.


def _source(code: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"
