"""Measures a served classifier over loopback REST: requests a second, and p50 and p99, at 1 and 32 clients.

Each client keeps its connection, and sends one text as soon as it has its last answer. The clients share the machine
with the server. The status route, which runs no model, shows what the HTTP stack alone allows.
Run it on a quiet machine: python -m tools.benchmarks.server savedmodels/trec-topcnn
"""

import argparse
import asyncio
import itertools
import json
import re
import subprocess
import sys
import time
import urllib.parse
from collections.abc import Iterator

import numpy as np

from tfmodels.data.loading import load_corpus
from tfmodels.data.source import Source

STATUS = "status route, no model"
CASES = ("serving_default", "label", STATUS)


def make_requests(path: str, signature: str, texts: list[str]) -> Iterator[bytes]:
    """Returns an endless round of HTTP requests, one for each text."""
    if signature == STATUS:
        return itertools.repeat(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    bodies = [json.dumps({"signature_name": signature, "instances": [text]}) for text in texts]
    head = f"POST {path}:predict HTTP/1.1\r\nHost: localhost\r\nContent-Length:"
    return itertools.cycle([f"{head} {len(body)}\r\n\r\n{body}".encode() for body in bodies])


async def keep_asking(port: int, requests: Iterator[bytes], until: float) -> list[tuple[float, int]]:
    """Returns the seconds and bytes of each answer. Raw sockets leave most of the processor to the server."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    answers = []
    while (sent := time.perf_counter()) < until:
        writer.write(next(requests))
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.search(rb"(?i)content-length: *(\d+)", head)[1]))
        if head.split()[1] != b"200":
            raise RuntimeError(body.decode())
        answers.append((time.perf_counter() - sent, len(body)))
    writer.close()
    return answers


async def measure(port: int, requests: Iterator[bytes], clients: int, seconds: float) -> list[float]:
    """Returns requests a second, p50 and p99 in milliseconds, and the mean bytes of an answer."""
    started = time.perf_counter()
    each = await asyncio.gather(*(keep_asking(port, requests, started + seconds) for _ in range(clients)))
    waits, sizes = np.array([*itertools.chain(*each)]).T
    return [len(waits) / (time.perf_counter() - started), *1e3 * np.percentile(waits, [50, 99]), sizes.mean()]


def main() -> None:
    """Starts `serve`, alternates the cases, and prints their medians."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a classifier's export")
    parser.add_argument("--dataset", default="trec", help="whose texts to send")
    parser.add_argument("--server", default="development", choices=("development", "path", "docker"))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1.5, help="for each case in each round")
    flags = parser.parse_args()

    texts = list(load_corpus(Source(dataset=flags.dataset)).train.texts[:2000])
    results: dict[tuple[str, int], list] = {case: [] for case in itertools.product(CASES, (1, 32))}
    command = [sys.executable, "-m", "tfmodels.serve", flags.model, "--port", "0", "--server", flags.server]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = urllib.parse.urlsplit(server.stdout.readline().strip())
            asyncio.run(measure(url.port, make_requests(url.path, CASES[0], texts), 32, 0.5))  # warms it up
            for _, (signature, clients) in itertools.product(range(flags.rounds), results):
                requests = make_requests(url.path, signature, texts)
                results[signature, clients].append(asyncio.run(measure(url.port, requests, clients, flags.seconds)))
        finally:
            server.terminate()

    print("| Request | Clients | Requests a second (range) | p50 | p99 | Answer |\n|---|---|---|---|---|---|")
    for (signature, clients), rounds in results.items():
        (rate, p50, p99, size), rates = np.median(rounds, axis=0), np.array(rounds)[:, 0]
        name, spread = signature if signature == STATUS else f"`{signature}`", f"{rates.min():,.0f}-{rates.max():,.0f}"
        print(f"| {name} | {clients} | {rate:,.0f} ({spread}) | {p50:.2f} ms | {p99:.2f} ms | {size:,.0f} bytes |")


if __name__ == "__main__":
    main()
