"""Someone who follows docs/recipes.md: its blocks of code, and a shell to paste them into."""

import asyncio
import json
import os
import re
import shlex
import subprocess
import sys

from tests.generated_docs import DOCS
from tests.processes import ROOT


def blocks(heading):
    """The code under one heading, in order."""
    section = (DOCS / "recipes.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"(?ms)^```\w+\n(.*?)^```", section)


def swapped(text, old, new):
    """With one of the page's placeholders filled in."""
    assert text.count(old) == 1, old
    return text.replace(old, new)


class Shell:
    """`/bin/sh` in a home folder of its own, with no variable but those given."""

    def __init__(self, home):
        self.home, self.bin = home, home / "bin"
        self.bin.mkdir(parents=True)
        self.variables = {"PATH": f"{self.bin}:{os.environ['PATH']}"}

    def install(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def beside(self, site, database_url):
        """As the README leaves it."""
        cache = ["-X", f"pycache_prefix={sys.pycache_prefix}"] if sys.pycache_prefix else ["-B"]
        python = shlex.join(["env", f"PYTHONPATH={ROOT}", sys.executable, *cache, "-m", "gateway"])
        self.install("station-gateway", f'exec {python} "$@"')
        settings = {"database": database_url, "state_dir": str(self.home)}
        lines = [f"{name} = {json.dumps(value)}\n" for name, value in settings.items()]
        (self.home / "gateway.toml").write_text("".join(lines))
        self.variables |= {"STATION_GATEWAY_URL": site.url, "STATION_GATEWAY_TOKEN": site.tokens["operator"]}
        return self

    async def run(self, script, variables=None):
        env = {"HOME": str(self.home), "LANG": "C.UTF-8", **(variables or self.variables)}
        return await asyncio.to_thread(
            subprocess.run, ["/bin/sh", "-c", script], cwd=self.home, env=env, capture_output=True, text=True
        )

    async def output(self, script):
        done = await self.run(script)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()
