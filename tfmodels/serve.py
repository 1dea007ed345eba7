"""Serves a model with TF Serving, or with the built-in development server where that cannot run."""

import argparse
import logging
import sys
from collections.abc import Sequence

from tfmodels.commandline import console


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command and returns its exit status."""
    parser = console.make_parser("serve", __doc__)
    parser.add_argument("model", metavar="MODEL", help="an export folder (new versions are picked up) or one version")
    parser.add_argument(
        "--port", type=int, default=8501, metavar="N", help="REST port (default 8501; 0 for any); gRPC takes N-1"
    )
    parser.add_argument("--name", help="the model's name in URLs (default: its export folder's)")
    parser.add_argument(
        "--server",
        choices=("auto", "path", "docker", "development"),
        default="auto",
        help="TF Serving from PATH or in Docker, or the built-in server (default: the first of these that can run)",
    )
    return console.run(_serve, parser.parse_args(argv))


def _serve(flags: argparse.Namespace) -> None:
    from tfmodels.serving.server.launch import serve

    serve(flags.model, port=flags.port, name=flags.name, server=flags.server, verbose=flags.verbose, on_ready=_announce)


def _announce(urls: list[str]) -> None:
    print("\n".join(urls), flush=True)
    request = '{"instances": ["where is my card?"]}'
    logging.getLogger("tfmodels").info("Ready; Ctrl-C stops it. Try: curl -d '%s' %s:predict", request, urls[0])


if __name__ == "__main__":
    sys.exit(main())
