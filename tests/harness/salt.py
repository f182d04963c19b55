"""Salt as an oracle. Run as a script, in Salt's own environment, this file answers one call for each line."""

import json
import os
import subprocess
import sys
from pathlib import Path

OFFLINE = {
    "file_client": "local",
    "master_type": "disable",
    "enable_fqdns_grains": False,
    "enable_gpu_grains": False,
    "metadata_server_grains": False,
    "log_level": "quiet",
    "log_level_logfile": "quiet",
}


class Salt:
    def __init__(self, folder):
        from tests.harness.commands import peer

        self._process = subprocess.Popen(
            [peer("python", "salt"), "-P", __file__, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._process.communicate()

    def call(self, config_file, function, *arguments, **keywords):
        request = [json.loads(config_file.read_text()), function, arguments, keywords]
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())


def answer(path, config, function, arguments, keywords):
    import salt.client
    import salt.config

    path.parent.mkdir()
    config.pop("cachedir", None)
    path.write_text(json.dumps({**config, **OFFLINE, "root_dir": str(path.parent)}))
    try:
        caller = salt.client.Caller(mopts=salt.config.minion_config(str(path)))
        return json.dumps(caller.cmd(function, *arguments, **keywords), default=str)
    except BaseException as error:
        return json.dumps([repr(error)])


def answer_calls(folder):
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    answer(Path(folder, "imports/minion"), {"id": "imports"}, "state.single", ["test.nop", "a"], {})
    for number, line in enumerate(sys.stdin):
        # Salt keeps state in its modules and its cache, so each call has a process and a folder of its own.
        if os.fork() == 0:
            print(answer(Path(folder, str(number), "minion"), *json.loads(line)), file=answers, flush=True)
            os._exit(0)
        os.wait()


if __name__ == "__main__":
    answer_calls(sys.argv[1])
