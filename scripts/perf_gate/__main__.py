import sys

from perf_gate.command import main

sys.exit(main(sys.argv[1:]))
