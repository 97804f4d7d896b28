"""`check`."""

from argparse import Namespace

import attrs

from agentctx.cli import output
from agentctx.cli.parsing import Parser, store_of


def define_check(parser: Parser) -> None:
    parser.add_argument("--repair", action="store_true", help="make the repairs that need no decision")
    parser.set_defaults(run=_check)


def _check(arguments: Namespace) -> int:
    with store_of(arguments) as store:
        findings = store.check(repair=arguments.repair)
    if arguments.json:
        output.emit([attrs.asdict(finding) for finding in findings])
    else:
        for finding in findings:
            advice = "Repaired." if finding.repaired else finding.repair
            output.say(f"{finding.code}: {finding.message}\n    {advice}")
        if not findings:
            output.say(f"The store at {store.path} is sound.")
    return int(not all(finding.repaired for finding in findings))
