"""completion_server.py PORT: streams completions as OpenAI's API does, at the pace that each request names."""

import json
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    loading = 2  # Requests that it turns away first.

    def begin(self, status, kind):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()

    def event(self, **data):
        self.wfile.write(f"data: {json.dumps(data)}\n\n".encode())

    def do_GET(self):
        self.begin(200 if self.path == "/" else 404, "text/plain")
        self.wfile.write(b"no such page")

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if Handler.loading > 0:
            Handler.loading -= 1
            return self.begin(503, "text/plain")
        print("got", json.dumps(body), flush=True)
        self.begin(200, "text/event-stream; charset=utf-8")
        self.event(choices=[{"delta": {"role": "assistant", "content": None}}])
        time.sleep(0.03)
        for token in range(body["max_tokens"]):
            self.event(choices=[{"text": "a"} if token % 2 else {"delta": {"content": "a"}}])
            time.sleep(0.01)
        if body.get("flaw") == "error":
            self.event(error={"message": "out of cache"})
        if body.get("flaw") != "cut":
            self.event(choices=[{"text": "", "finish_reason": "length"}])
            self.event(choices=[], usage={})
            self.wfile.write(b"data: [DONE]\n\n")
        return None


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
