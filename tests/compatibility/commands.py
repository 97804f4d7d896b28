"""The commands and their flags, as one line for each promise."""

import argparse

from agentctx.cli.app import build_parser


class EveryWord(list):
    """The parser defines only the commands that the command line names."""

    def __contains__(self, word):
        return True


def promises():
    return set(describe("$ agentctx", build_parser(EveryWord())))


def describe(command, parser):
    required, position = [], 0
    for action in parser._actions:
        if isinstance(action, argparse._HelpAction):
            continue
        if isinstance(action, argparse._SubParsersAction):
            required += ["COMMAND"] * action.required
            for name, child in action.choices.items():
                yield from describe(f"{command} {name}", child)
            continue
        if action.option_strings:
            names, is_required = action.option_strings, action.required
        else:  # Pythons disagree about `required` here.
            position += 1
            names, is_required = [f"<{position}>"], action.nargs not in ("?", "*", argparse.REMAINDER)
        required += names[:1] * is_required
        for name in names:
            yield f"{command} {name} {takes(action)}"
            yield from (f"{command} {name} may be {choice}" for choice in action.choices or ())
    yield f"{command} needs {' '.join(required) or 'nothing'}"


def takes(action):
    text = f"takes {1 if action.nargs is None else action.nargs}"
    if isinstance(action, argparse._AppendAction):
        text += ", repeats"
    if action.nargs != 0 and action.default not in (None, argparse.SUPPRESS):
        text += f", default {action.default!r}"
    return text
