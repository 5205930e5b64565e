"""Each program here prints one line of JSON: its results, the SMs that its kernels were seen on, and other facts."""

import json
import sys


def report(results, sms, **facts):
    print(json.dumps({"results": results, "sms": sms, **facts}), flush=True)
    sys.stdin.read()  # It stays for `smlease ps`.
