"""A slow API on loopback, which keeps one caller waiting."""

import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

BAD_ORDER = 3
USUAL_SECONDS = 0.4
# A real one may never answer. This one does at last, so that the example ends.
HANG_SECONDS = 20


class Prices(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        hangs = self.path == f"/orders/{BAD_ORDER}"
        if hangs:
            print(f"API: not answering {self.path}, from {time.time():.3f}", file=sys.stderr, flush=True)
        time.sleep(HANG_SECONDS if hangs else USUAL_SECONDS)
        try:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"9.99")
        except ConnectionError:
            pass  # The caller has timed out.

    def log_message(self, format: str, *args: object) -> None:
        """Requests would clutter the driver's log."""


def serve() -> str:
    """Returns its URL."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Prices)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"
