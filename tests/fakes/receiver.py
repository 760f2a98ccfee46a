"""Appends each body that is posted to it to a file, as a line: receiver.py PORT FILE"""

import sys
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        with open(sys.argv[2], "ab") as file:
            file.write(self.rfile.read(int(self.headers["Content-Length"])) + b"\n")
        self.send_response(204)
        self.end_headers()


if __name__ == "__main__":
    ThreadingTCPServer(("", int(sys.argv[1])), Receiver).serve_forever()
