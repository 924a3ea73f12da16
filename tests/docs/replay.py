"""Replays the `console` blocks of Markdown pages, each page against a new server, and checks their links."""

import difflib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

BINARY = Path(os.environ["RINGWAY_BIN"])
BLOCK = re.compile(r"(?<=```console\n).*?(?=```)", re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)
# Times, digests, cursors and ages differ from run to run.
VARYING = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z|\b[0-9a-f]{16}\b|(?<=\"next\":\")[\w-]+|\d+(?= s old)")
SEPARATOR = "\x1e"
PRELUDE = """
curl() { command curl -s "$@"; }
trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
"""


def outputs_of(commands, folder):
    """Runs the commands in one shell, as a reader would, but on a free port. `$server` is the server's process id."""
    environment = {"HOME": folder, "PATH": f"{BINARY.parent}:{os.environ['PATH']}", "RINGWAY_LISTEN": "127.0.0.1:0"}
    with subprocess.Popen(
        [BINARY, "serve"], env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        try:
            address = server.stdout.readline().decode().strip().rpartition("/")[2]
            script = "".join(f"{command}\nprintf '{SEPARATOR}'\n" for command in commands)
            script = PRELUDE + script.replace("localhost:7464", address)
            environment |= {"RINGWAY_URL": address, "server": str(server.pid)}
            printed = subprocess.check_output(
                ["bash", "-c", f"exec 2>&1\n{script}"], env=environment, cwd=folder, text=True, timeout=60
            )
        finally:
            server.kill()
    return [output and output.rstrip("\n") + "\n" for output in printed.split(SEPARATOR)]


def replayed(page):
    commands = [command for block in BLOCK.findall(page) for command in COMMAND.findall(block)]
    with tempfile.TemporaryDirectory() as folder:
        outputs = iter(outputs_of(commands, folder))
    page = BLOCK.sub(lambda block: "".join(f"$ {line}\n{next(outputs)}" for line in COMMAND.findall(block[0])), page)
    return page, len(commands)


def broken_links(path, page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page):
        file = path.parent / target if target else path
        headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE) if anchor and file.exists() else []
        anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
        if not file.exists() or (anchor and anchor not in anchors):
            yield f"{path}: the link to {target}#{anchor} is broken"


def main():
    faults, total = [], 0
    for path in [Path(argument) for argument in sys.argv[1:] if argument != "--update"]:
        written = path.read_text()
        actual, count = replayed(written)
        total += count
        faults += broken_links(path, written)
        if "--update" in sys.argv:
            path.write_text(actual)
        else:
            sides = [VARYING.sub("…", page).splitlines() for page in (written, actual)]
            faults += difflib.unified_diff(*sides, str(path), "what was printed", lineterm="")
    print(*faults, f"Replayed {total} commands.", sep="\n")
    sys.exit(1 if faults or not total else 0)


main()
