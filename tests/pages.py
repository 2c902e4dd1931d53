"""Running the Python blocks of a Markdown page."""

import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def run_blocks(page, capsys, *, with_ecosystem=False):
    """A `print(...)  # text` line must print that text, after the lines before it.

    A block that opens with "python ecosystem" needs the libraries of `make ecosystem`.
    """
    opening = "python(?: ecosystem)?" if with_ecosystem else "python"
    code = "\n".join(re.findall(rf"```{opening}\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    exec(compile(code, str(page), "exec"), {"__name__": "__main__"})
    printed = iter(capsys.readouterr().out.splitlines())
    for promised in re.findall(r"^print\(.*\)  # (.*)$", code, re.MULTILINE):
        assert promised in printed
