"""Making this process ready to run TFX by itself: offline, and without the libraries' logs."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator

_log = logging.getLogger(__name__)


@contextlib.contextmanager
def local_tfx(verbose: bool) -> Iterator[None]:
    """Import TFX and run a pipeline inside this. Unless `verbose`, only the notes of tfmodels itself are printed."""
    _log.info("Loading TFX.")
    os.environ.setdefault("NO_GCE_CHECK", "true")  # or Google's libraries would look for a cloud's metadata server
    if not verbose:
        os.environ["GLOG_minloglevel"] = "3"  # noqa: SIM112
    # TFX and Beam parse sys.argv for flags of their own.
    arguments, sys.argv = sys.argv, sys.argv[:1]
    # With a handler on the root logger, no library adds one that prints.
    handler = logging.StreamHandler() if verbose else logging.NullHandler()
    logging.root.addHandler(handler)
    # The command has read the data once, and has made its notes on it.
    data_log = logging.getLogger("tfmodels.data")
    data_log.setLevel(logging.WARNING)
    try:
        yield
    finally:
        data_log.setLevel(logging.NOTSET)
        logging.root.removeHandler(handler)
        sys.argv = arguments
