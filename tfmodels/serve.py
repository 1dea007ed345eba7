"""Serves a model with TF Serving, or with the built-in development server where that cannot run."""

import argparse
import logging

from tfmodels.commandline import console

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
    help="TF Serving in Docker, or else the built-in server (the default, for this machine only); "
    "path runs TF Serving from PATH, which listens on every network interface",
)


def _serve(flags: argparse.Namespace) -> None:
    from tfmodels.serving.launch import serve

    serve(flags.model, port=flags.port, name=flags.name, server=flags.server, verbose=flags.verbose, on_ready=_announce)


def _announce(urls: list[str]) -> None:
    print("\n".join(urls), flush=True)
    request = '{"instances": ["where is my card?"]}'
    logging.getLogger("tfmodels").info("Ready; Ctrl-C stops it. Try: curl -d '%s' %s:predict", request, urls[0])


main = console.command(parser, _serve)

if __name__ == "__main__":
    raise SystemExit(main())
