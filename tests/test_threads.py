import os
import subprocess
import sys

OUTLIVING = """
import threading
from imgclust.threads import thread_map

def work():
    threading.main_thread().join()
    print(thread_map(abs, [-1, -2, -3]))

thread_map(abs, [-1, -2])
threading.Thread(target=work).start()
"""


def test_a_thread_that_outlives_the_main_one_still_gets_its_results():
    environment = os.environ | {"IMGCLUST_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", OUTLIVING], env=environment, text=True) == "[1, 2, 3]\n"
