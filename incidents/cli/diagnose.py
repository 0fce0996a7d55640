"""`sixlayer diagnose`: the engine alone, with no Django and no database."""

import argparse
import atexit
import gc
import sys
from collections.abc import Callable

from incidents.cli.redact import add_pattern_option
from incidents.cli.team_causes import add_causes_option, catalogue_from


def register(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    parser = add_parser("diagnose", help="print the six-layer table for some evidence")
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="files, folders or archives; - for stdin"
    )
    parser.add_argument("--symptom", default="", metavar="TEXT", help="what the reporter saw")
    parser.add_argument("--format", choices=("table", "markdown", "json", "brief"), default="table")
    parser.add_argument(
        "--second-opinion",
        metavar="URL",
        help="also send the brief to this OpenAI-compatible server; its key is SIXLAYER_MODEL_KEY",
    )
    parser.add_argument("--model", metavar="NAME", help="the model for --second-opinion")
    parser.add_argument(
        "--fail-on", choices=("supported",), help="exit with 1 when a cause is supported"
    )
    add_pattern_option(parser)
    add_causes_option(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    gc.set_threshold(2_000_000)  # Start-up and parsing make many objects, and no garbage.
    atexit.register(gc.freeze)  # A final garbage collection would only delay the exit.

    from diagnosis import Unreadable
    from diagnosis.opinion.kept_text import KeptInput
    from diagnosis.pipeline import diagnose_paths
    from diagnosis.render import RENDERERS
    from diagnosis.render.wording import CONTROL

    if bool(args.second_opinion) != bool(args.model):
        print("sixlayer: give --second-opinion and --model together.", file=sys.stderr)
        return 2
    if args.model and args.format == "brief":
        print("sixlayer: --format brief cannot go with --second-opinion.", file=sys.stderr)
        return 2
    kept = KeptInput() if args.model or args.format == "brief" else None
    try:
        catalogue = catalogue_from(args)
        diagnosis = diagnose_paths(args.paths, args.symptom, args.patterns, catalogue, keep=kept)
    except Unreadable as error:
        print(f"sixlayer: {error}", file=sys.stderr)
        return 2
    status = int(any(row.status == args.fail_on for row in diagnosis.rows))
    if kept:
        from diagnosis.catalogue import built_in
        from diagnosis.opinion.brief import brief_of_diagnosis

        brief = brief_of_diagnosis(diagnosis, kept, built_in())
        if args.format == "brief":
            sys.stdout.write(CONTROL.sub(" ", brief.text))
            return status
        from incidents.cli.second_opinion import add_second_opinion

        diagnosis = add_second_opinion(
            diagnosis, brief, built_in(), args.second_opinion, args.model
        )
    sys.stdout.write(RENDERERS[args.format](diagnosis))
    return status
