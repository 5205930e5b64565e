"""python -m smlease.report FOLDER"""

import argparse
import sys

from smlease.report import write_report

parser = argparse.ArgumentParser(prog="python -m smlease.report", description="Draws a folder of results.")
parser.add_argument("folder")
folder = parser.parse_args().folder
try:
    write_report(folder)
except (OSError, ValueError) as error:
    sys.exit(f"smlease: {folder}: {error}")
except (LookupError, TypeError, AttributeError) as error:
    sys.exit(f"smlease: {folder}: results.json is damaged: {error!r}")
except KeyboardInterrupt:
    sys.exit(130)
