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
except KeyError as error:
    sys.exit(f"smlease: {folder}: results.json lacks the field {error}")
except KeyboardInterrupt:
    sys.exit(130)
