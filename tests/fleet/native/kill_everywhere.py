"""Usage: kill_everywhere.py START RESULTS ARGUMENT...

Runs sign-update in copies of the folder START, named RESULTS/1, RESULTS/2 and so on, and kills the
Nth run at its Nth file operation, until one run finishes. Needs kill_switch preloaded.
"""

import ctypes
import importlib
import itertools
import os
import shutil
import signal
import sys

from sign_update.cli import main

start, results, *arguments = sys.argv[1:]
importlib.import_module(f"sign_update.cli.{arguments[0]}")
importlib.import_module("sign_update.fleet.site")

for number in itertools.count(1):
    folder = shutil.copytree(start, f"{results}/{number}")
    if (child := os.fork()) == 0:
        os.chdir(folder)
        ctypes.c_int.in_dll(ctypes.CDLL(None), "kill_switch_countdown").value = number
        main(arguments, standalone_mode=False)
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status != -signal.SIGKILL:
        sys.exit(status)
