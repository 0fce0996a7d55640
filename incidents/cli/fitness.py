"""`sixlayer fitness`: whether a node may return to service. It needs no Django and no database."""

import argparse
import json
import sys
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime

from incidents.cli.redact import add_pattern_option
from incidents.cli.team_causes import add_causes_option, catalogue_from


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser(
        "fitness",
        help="say whether a node is fit to return to service",
        epilog="Exits with 0 if every node is fit, 1 if one is not, and 2 on an error.",
    )
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="files, folders or archives; - for stdin"
    )
    parser.add_argument("--format", choices=("table", "json"), default="table")
    parser.add_argument("--node", metavar="NAME", help="judge only this node")
    parser.add_argument(
        "--since",
        type=_time,
        metavar="TIME",
        help="when the repair ended, as the node's logs would show it; default: its last restart",
    )
    parser.add_argument("--require", metavar="FILE", help="your team's requirements, in TOML")
    add_pattern_option(parser)
    add_causes_option(parser)
    parser.set_defaults(run=run)


def _time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.strip().replace(" UTC", "Z"))
    except ValueError:
        message = "give a time such as 2026-01-05T10:00, or with a zone 2026-01-05T10:00+01:00"
        raise argparse.ArgumentTypeError(message) from None


def run(args: argparse.Namespace) -> int:
    from diagnosis import Unreadable
    from diagnosis.catalogue import built_in
    from diagnosis.facts.moment import Moment
    from diagnosis.fitness.judging import Circumstances, fitness_of
    from diagnosis.fitness.requirements import BadRequirements, Requirements, read_requirements
    from diagnosis.fitness.verdict import Verdict
    from diagnosis.pipeline import read_sources
    from diagnosis.render.fitness import fitness_as_table

    catalogue = catalogue_from(args) or built_in()
    try:
        requirements = read_requirements(args.require) if args.require else Requirements()
        sources, unread = read_sources(args.paths, args.patterns, catalogue)
    except (BadRequirements, Unreadable) as error:
        print(f"sixlayer: {error}", file=sys.stderr)
        return 2
    repair = [Moment.of(args.since)] if args.since else []
    stated = Circumstances(requirements, {None: repair}, node=args.node)
    fitness = fitness_of(sources, catalogue, stated)
    fitness = replace(fitness, incomplete=(*unread, *fitness.incomplete))
    if args.format == "json":
        print(json.dumps(fitness.to_json(), indent=2))
    else:
        sys.stdout.write(fitness_as_table(fitness))
    return 0 if fitness.verdict == Verdict.FIT else 1
